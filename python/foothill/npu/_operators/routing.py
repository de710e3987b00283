"""torch_npu's pair of operators that sends tokens to their experts and brings them back."""

from typing import Any

import torch
from torch import Tensor

import foothill
from foothill.npu._operators.caution import warn_dropped, warn_refused
from foothill.npu._operators.dtype_codes import OWN_CODES, require_own_dtype
from foothill.npu._operators.matmul import GROUP_LIST_TYPES
from foothill.npu._operators.poison import wipe
from foothill.npu._operators.translation import choose, lacking, on_chip, operator, refusal
from foothill.npu._settings import settings

_ROUTING = "npu_moe_init_routing_v2"
_MX_MODES = {2: "mxfp8_e5m2", 3: "mxfp8_e4m3fn", 9: "mxfp4"}
_QUANT_MODES: dict[int, Any] = {-1: "none", 0: "static", 1: "dynamic", **_MX_MODES, 13: "int4"}
_FLOAT8 = torch.float8_e4m3fn, torch.float8_e5m2
_ROW_IDX_TYPES: dict[int, Any] = {0: "gather", 1: "scatter"}


@operator(
    """npu::npu_moe_init_routing_v2(Tensor x, Tensor expert_idx, *, Tensor? scale=None,
    Tensor? offset=None, int active_num=-1, int expert_capacity=-1, int expert_num=-1,
    int drop_pad_mode=0, int expert_tokens_num_type=0, bool expert_tokens_num_flag=False,
    int quant_mode=-1, int[2] active_expert_range=[], int row_idx_type=0, int? x_dtype=None)
    -> (Tensor, Tensor, Tensor, Tensor)"""
)
def init_routing(
    x: Tensor,
    expert_idx: Tensor,
    scale: Tensor | None,
    offset: Tensor | None,
    active_num: int,
    expert_capacity: int,  # has a meaning only with drop_pad_mode, which is refused
    expert_num: int,
    expert_tokens_num_type: int,
    expert_tokens_num_flag: bool,
    quant_mode: int,
    active_expert_range: list[int],
    row_idx_type: int,
    x_dtype: int | None,
) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    if quant_mode > 1 and quant_mode not in _QUANT_MODES:
        raise lacking(f"{quant_mode=}")
    if quant_mode > 1 and settings.soc != "ascend950":
        raise refusal("quant_mode", f"must be -1, 0 or 1 on {settings.soc}, got {quant_mode}")
    _check_tokens(x, x_dtype, quant_mode)
    mx_scale = _mx_scale(x, x_dtype, scale) if quant_mode == -1 else None
    if quant_mode in _MX_MODES:  # which do not smooth
        scale = None
    if active_expert_range and not (
        len(active_expert_range) == 2
        and 0 <= active_expert_range[0] < active_expert_range[1] <= expert_num
    ):
        raise refusal(
            "active_expert_range",
            f"must be [start, end] within {expert_num=}, got {active_expert_range}",
        )
    start, end = active_expert_range or (0, expert_num)
    if x.shape[:1] == (0,):  # torch_npu returns zero counts before anything looks at these
        scale, offset, expert_tokens_num_flag = None, None, True
    on_310p = settings.soc == "ascend310p"
    if on_310p:  # an older kernel, which has none of these options
        _warn_of_310p(x, quant_mode, is_partial=(start, end) != (0, expert_num))
        unused = quant_mode == -1
        warn_dropped(
            _ROUTING,
            scale=unused and scale is not None,
            offset=unused and offset is not None,
            expert_tokens_num_type=expert_tokens_num_type != 0,
            row_idx_type=row_idx_type != 0,
        )
        scale, offset = (None, None) if unused else (scale, offset)
        expert_tokens_num_flag, expert_tokens_num_type, row_idx_type = True, 0, 0

    y, row_idx, counts, y_scale = on_chip(foothill.moe_init_routing)(
        x.view(torch.uint8) if x.dtype == torch.float4_e2m1fn_x2 else x,
        expert_idx,
        scale=scale if mx_scale is None else mx_scale,
        offset=offset,
        expert_num=expert_num,
        expert_start=start,
        expert_end=end,
        active_num=active_num,
        quant_mode=choose("quant_mode", quant_mode, _QUANT_MODES),
        group_list_type=choose("expert_tokens_num_type", expert_tokens_num_type, GROUP_LIST_TYPES),
        row_idx_type=choose("row_idx_type", row_idx_type, _ROW_IDX_TYPES),
    )
    if quant_mode == -1:
        y = y.view(x.dtype)
    elif y.dtype in _FLOAT8:
        y_scale = y_scale.flatten(1).view(torch.float8_e8m0fnu)
    if on_310p:
        counts = counts.int()
        if quant_mode == -1:  # in the scale's place, the counts before capacity, never asked for
            y_scale = wipe(counts.new_empty(expert_num))
    return y, row_idx, counts if expert_tokens_num_flag else wipe(counts), y_scale


def _holds_float4(x: Tensor, x_dtype: int | None) -> bool:
    is_tagged = x_dtype == OWN_CODES["float4_e2m1fn_x2"] and x.dtype in (torch.uint8, torch.int8)
    return is_tagged or x.dtype == torch.float4_e2m1fn_x2


def _check_tokens(x: Tensor, x_dtype: int | None, quant_mode: int) -> None:
    """x_dtype tags rows that are only copied. Otherwise torch_npu heeds just its 4-bit types."""
    if quant_mode == 1 and x_dtype == OWN_CODES["int4"]:
        raise refusal("x_dtype", "must not be int4 with quant_mode=1. For int4, use quant_mode=13")
    if quant_mode == 13 and x_dtype not in (None, OWN_CODES["int4"]):
        raise refusal("x_dtype", f"must be torch_npu.int4 or None with {quant_mode=}")
    if _holds_float4(x, x_dtype):
        if settings.soc != "ascend950":
            raise refusal("x_dtype", f"must not be float4 on {settings.soc}")
        return
    is_hifloat8 = (x_dtype, x.dtype) == (OWN_CODES["hifloat8"], torch.uint8)
    if (quant_mode == -1 and not is_hifloat8) or x_dtype == OWN_CODES["float4_e2m1fn_x2"]:
        require_own_dtype("x_dtype", x_dtype, x)


def _mx_scale(x: Tensor, x_dtype: int | None, scale: Tensor | None) -> Tensor | None:
    """Returns the scale of rows that are copied as uint8, if it holds E8M0 bytes."""
    if scale is None:
        return None
    is_float4, is_bytes = _holds_float4(x, x_dtype), scale.element_size() == 1
    if is_bytes and (is_float4 or x.dtype in _FLOAT8):
        return scale.view(torch.uint8)
    if is_bytes or is_float4:
        wanted = "E8M0 bytes for float4" if is_float4 else f"float32 for x of {x.dtype}"
        raise refusal("scale", f"must be {wanted}, got {scale.dtype}")
    if x.dtype in _FLOAT8 and settings.soc == "ascend950":  # which reads any scale as E8M0
        warn_refused(_ROUTING, f"scale of float32 for x of {x.dtype}")
    return None


def _warn_of_310p(x: Tensor, quant_mode: int, is_partial: bool) -> None:
    if x.dtype not in (torch.float16, torch.float32):
        warn_refused(_ROUTING, f"x of {x.dtype}")
    if quant_mode != -1:
        warn_refused(_ROUTING, f"{quant_mode=}")
    if is_partial:
        warn_refused(_ROUTING, "active_expert_range short of all the experts")


def _without_dropped(row_idx: Tensor, rows: torch.Size) -> Tensor:
    """Gives -1 to the pairs whose rows npu_moe_token_permute's `num_out_tokens` cut off."""
    if not rows or rows[0] >= row_idx.numel():
        return row_idx
    return row_idx.masked_fill((row_idx >= rows[0]) & (row_idx < row_idx.numel()), -1)


def _spread_over_rows(qualified: str, library: torch.library.Library) -> None:
    """A row's gradient is its token's times its weight, and a weight's is the dot product of its
    token's with its row. Both are found in float32, and a pair without a row has neither."""

    def save(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
        rows, row_idx, probs = inputs[:3]
        ctx.shape = rows.shape
        ctx.save_for_backward(rows if probs is not None else None, row_idx, probs)

    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        rows, row_idx, probs = ctx.saved_tensors
        grads: list[Tensor | None] = [None] * len(ctx.needs_input_grad)
        count, width = ctx.shape
        places = row_idx.long().masked_fill(row_idx < 0, count).clamp(max=count)  # a spare row
        terms = grad.float()[:, None]
        if probs is not None and ctx.needs_input_grad[2]:
            padded = torch.cat([rows, rows.new_zeros(1, width)])
            grads[2] = (padded[places.view(probs.shape)] * terms).sum(-1).to(probs.dtype)
        if ctx.needs_input_grad[0]:
            terms = terms if probs is None else terms * probs[..., None]
            sums = terms.new_zeros(count + 1, width).index_add(0, places, terms.flatten(0, 1))
            grads[0] = sums[:count].to(grad.dtype)
        return tuple(grads)

    torch.library.register_autograd(qualified, backward, setup_context=save, lib=library)


@operator(
    """npu::npu_moe_token_unpermute(Tensor permuted_tokens, Tensor sorted_indices,
    Tensor? probs=None, bool padded_mode=False, int[]? restore_shape=None) -> Tensor""",
    names={"x": "permuted_tokens", "row_idx": "sorted_indices"},
    gradient=_spread_over_rows,
)
def token_unpermute(
    permuted_tokens: Tensor,
    sorted_indices: Tensor,
    probs: Tensor | None,
    restore_shape: list[int] | None,  # has a meaning only with padded_mode, which is refused
) -> Tensor:
    row_idx = _without_dropped(sorted_indices, permuted_tokens.shape)
    return on_chip(foothill.moe_token_unpermute)(permuted_tokens, row_idx, probs)
