"""The operators that vllm-ascend and MindIE-SD build for themselves."""

from typing import Any

import torch
from torch import Tensor

import foothill
from foothill.npu._operators.activation import QUANT_MODES
from foothill.npu._operators.matmul import per_expert, require_int8
from foothill.npu._operators.norm import gemma_rms_norm, refuse_norm_backward
from foothill.npu._operators.poison import wipe
from foothill.npu._operators.translation import choose, on_chip, operator, refusal, renamed
from foothill.npu._settings import settings

_NO_LIMIT = torch.finfo(torch.float32).max


renamed(
    """mindiesd::la_preprocess(Tensor query, Tensor key, Tensor value, int align_len=256)
    -> (Tensor, Tensor, Tensor)""",
    foothill.la_preprocess,
)

renamed(
    """_C_ascend::npu_add_rms_norm_bias(Tensor x1, Tensor x2, Tensor gamma, Tensor? beta=None,
    float epsilon=1e-6) -> (Tensor y, Tensor rstd, Tensor x)""",
    foothill.add_rms_norm,
    gradient=refuse_norm_backward,
)

operator(
    """_C_ascend::npu_gemma_rms_norm(Tensor x, Tensor gamma, float epsilon=1e-6)
    -> (Tensor y, Tensor rstd)""",
    gradient=refuse_norm_backward,
)(gemma_rms_norm)


@operator(
    """_C_ascend::npu_dequant_swiglu_quant(Tensor x, *, Tensor? weight_scale=None,
    Tensor? activation_scale=None, Tensor? bias=None, Tensor? quant_scale=None,
    Tensor? quant_offset=None, Tensor? group_index=None, bool activate_left=True, int quant_mode=0,
    int swiglu_mode=0, float clamp_limit=0.0, float glu_alpha=1.0, float glu_bias=0.0)
    -> (Tensor y, Tensor scale)"""
)
def dequant_swiglu_quant(
    group_index: Tensor | None, quant_mode: int, swiglu_mode: int, clamp_limit: float, **same: Any
) -> tuple[Tensor, Tensor]:
    """Not the official operator: mode 1 splits into halves, and a limit of 0 means none.

    It is not CANN's kernel either, so the chip's profile, which refuses such calls, is not used.
    """
    if not settings.soc.startswith("ascend9"):
        raise refusal("soc", f"{settings.soc} does not have this operator")
    if group_index is not None and group_index.dtype != torch.int64:
        raise refusal("group_index", f"must be int64, got {group_index.dtype}")
    return on_chip(foothill.dequant_swiglu_quant)(
        quant_mode=choose("quant_mode", quant_mode, QUANT_MODES),
        group_index=group_index,
        swiglu_mode=choose("swiglu_mode", swiglu_mode, {0: 0, 1: 2}),
        clamp_limit=clamp_limit or _NO_LIMIT,
        soc=None,
        **same,
    )


_FUSED_NAMES = {"activation_scale": "x_scale", "clamp_limit": "swiglu_limit"}


def _fused_schema(suffix: str, weights: str) -> str:
    return f"""_C_ascend::grouped_matmul_swiglu_quant{suffix}(Tensor x, {weights} weight,
    {weights} weight_scale, Tensor x_scale, Tensor group_list, *, Tensor? bias=None,
    Tensor? offset=None, float swiglu_limit=0.0)
    -> (Tensor output, Tensor output_scale, Tensor output_offset)"""


@operator(_fused_schema("", "Tensor"), names=_FUSED_NAMES)
@operator(_fused_schema("_weight_nz", "Tensor"), names=_FUSED_NAMES)
def grouped_matmul_swiglu_quant(
    x: Tensor,
    weight: Tensor | list[Tensor],
    weight_scale: Tensor | None,
    x_scale: Tensor,
    group_list: Tensor,
    swiglu_limit: float,
) -> tuple[Tensor, Tensor, Tensor]:
    first = weight if isinstance(weight, Tensor) else weight[0]
    require_int8(x=x, weight=first)
    if first.ndim > 0 and first.shape[-1] % 2 != 0:
        raise refusal("weight", f"must have an even number of columns, got {first.shape}")
    y, scale = dequant_swiglu_quant(
        x=on_chip(foothill.grouped_matmul)(x, weight, group_list),
        weight_scale=weight_scale,
        activation_scale=x_scale,
        group_index=group_list.diff(prepend=group_list.new_zeros(1)),  # totals into counts
        activate_left=True,
        quant_mode=1,
        swiglu_mode=1,
        clamp_limit=swiglu_limit,
        glu_alpha=1.0,
        glu_bias=0.0,
    )
    return y, scale, wipe(scale.new_empty(()))


@operator(_fused_schema("_weight_nz_tensor_list", "Tensor[]"), names=_FUSED_NAMES)
def grouped_matmul_swiglu_quant_of_lists(
    x: Tensor,
    weight: list[Tensor],
    weight_scale: list[Tensor],
    x_scale: Tensor,
    group_list: Tensor,
    swiglu_limit: float,
) -> tuple[Tensor, Tensor, Tensor]:
    if not weight or not weight_scale:
        raise refusal("weight_scale" if weight else "weight", "must not be an empty list")
    scales = per_expert("weight_scale", weight_scale, weight)
    y, scale, _ = grouped_matmul_swiglu_quant(x, weight, scales, x_scale, group_list, swiglu_limit)
    return y, scale, wipe(torch.empty_like(scale))
