"""The operators that vllm-ascend and MindIE-SD build for themselves."""

from typing import Any

import torch
from torch import Tensor

import foothill
from foothill.npu._operators.activation import QUANT_MODES
from foothill.npu._operators.experts import per_expert
from foothill.npu._operators.low_bit_operands import packed_axis
from foothill.npu._operators.norm import gemma_rms_norm, refuse_norm_backward
from foothill.npu._operators.poison import wipe
from foothill.npu._operators.translation import choose, lacking, on_chip, operator, refusal, renamed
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


_FUSED_NAMES = {
    "activation_scale": "x_scale",
    "pertoken_scale": "x_scale",
    "scale": "weight_scale",
    "clamp_limit": "swiglu_limit",
}


def _fused_schema(suffix: str, weights: str) -> str:
    return f"""_C_ascend::grouped_matmul_swiglu_quant{suffix}(Tensor x, {weights} weight,
    {weights} weight_scale, Tensor x_scale, Tensor group_list, *, Tensor? bias=None,
    Tensor? offset=None, float swiglu_limit=0.0)
    -> (Tensor output, Tensor output_scale, Tensor output_offset)"""


@operator(_fused_schema("", "Tensor"), names=_FUSED_NAMES | {"offset": "bias"})
@operator(_fused_schema("_weight_nz", "Tensor"), names=_FUSED_NAMES | {"offset": "bias"})
def grouped_matmul_swiglu_quant(
    x: Tensor,
    weight: Tensor,
    weight_scale: Tensor,
    x_scale: Tensor,
    group_list: Tensor,
    bias: Tensor | None,
    swiglu_limit: float,
) -> tuple[Tensor, Tensor, Tensor]:
    y, scale = _gated_experts(x, [weight], weight_scale, x_scale, group_list, bias, swiglu_limit)
    return y, scale, wipe(scale.new_empty(()))


@operator(
    _fused_schema("_weight_nz_tensor_list", "Tensor[]"), names=_FUSED_NAMES | {"offset": "bias"}
)
def grouped_matmul_swiglu_quant_of_lists(
    x: Tensor,
    weight: list[Tensor],
    weight_scale: list[Tensor],
    x_scale: Tensor,
    group_list: Tensor,
    bias: Tensor | None,
    swiglu_limit: float,
) -> tuple[Tensor, Tensor, Tensor]:
    scales = _stacked_scales(weight, weight_scale)
    y, scale = _gated_experts(x, weight, scales, x_scale, group_list, bias, swiglu_limit)
    return y, scale, wipe(torch.empty_like(scale))


@operator(
    """_C_ascend::grouped_matmul_swiglu_quant_v2(Tensor x, Tensor[] weight, Tensor[] weight_scale,
    Tensor x_scale, Tensor group_list, Tensor? smooth_scale=None,
    Tensor[]? weight_assist_matrix=None, Tensor? bias=None, int? dequant_mode=0,
    int? dequant_dtype=0, int? quant_mode=0, int? quant_dtype=0, bool transpose_weight=False,
    int group_list_type=0, int[2] tuning_config=[], float swiglu_limit=0.0)
    -> (Tensor output, Tensor output_scale)""",
    names=_FUSED_NAMES | {"offset": "weight_assist_matrix"},
)
def grouped_matmul_swiglu_quant_v2(
    x: Tensor,
    weight: list[Tensor],
    weight_scale: list[Tensor],
    x_scale: Tensor,
    group_list: Tensor,
    weight_assist_matrix: list[Tensor] | None,
    dequant_mode: int | None,
    group_list_type: int,
    tuning_config: list[int],  # a hint about speed
    swiglu_limit: float,
) -> tuple[Tensor, Tensor]:
    scales = _stacked_scales(weight, weight_scale)
    rank = choose("dequant_mode", dequant_mode or 0, {0: 2, 1: 3})  # by channel, or by group
    if scales.ndim != rank:
        reason = f"must have rank {rank} for {dequant_mode=}"
        raise refusal("weight_scale", f"{reason}, got shape {list(scales.shape)}")
    if choose("group_list_type", group_list_type, {0: False, 1: True}):
        group_list = group_list.cumsum(0)
    shift = per_expert("weight_assist_matrix", weight_assist_matrix, weight)
    return _gated_experts(x, weight, scales, x_scale, group_list, shift, swiglu_limit)


def _stacked_scales(weight: list[Tensor], weight_scale: list[Tensor]) -> Tensor:
    scales = per_expert("weight_scale", weight_scale, weight) if weight else None
    if scales is None:
        raise refusal("weight_scale" if weight else "weight", "must not be an empty list")
    return scales


def _gated_experts(
    x: Tensor,
    weight: list[Tensor],
    weight_scale: Tensor,
    x_scale: Tensor,
    totals: Tensor,
    shift: Tensor | None,
    limit: float,
) -> tuple[Tensor, Tensor]:
    """Returns the SwiGLU of a grouped product, as int8 with a scale for each row."""
    if x.dtype != torch.int8:
        raise lacking(f"x of {x.dtype} rather than int8")
    if weight[0].dtype == torch.int32:
        return _gated_int4_experts(x, weight, weight_scale, x_scale, totals, shift, limit)
    if shift is not None:
        raise lacking("bias or weight_assist_matrix with a weight of int8")
    if weight[0].ndim > 0 and weight[0].shape[-1] % 2 != 0:
        raise refusal("weight", f"must have an even number of columns, got {weight[0].shape}")
    return dequant_swiglu_quant(
        x=on_chip(foothill.grouped_matmul)(x, weight, totals),
        weight_scale=weight_scale,
        activation_scale=x_scale,
        group_index=totals.diff(prepend=totals.new_zeros(1)),  # totals into counts
        activate_left=True,
        quant_mode=1,
        swiglu_mode=1,
        clamp_limit=limit,
        glu_alpha=1.0,
        glu_bias=0.0,
    )


def _gated_int4_experts(
    x: Tensor,
    weight: list[Tensor],
    weight_scale: Tensor,
    x_scale: Tensor,
    totals: Tensor,
    shift: Tensor | None,
    limit: float,
) -> tuple[Tensor, Tensor]:
    """A chip multiplies x - 8, which `shift` makes up for. All stays in float32 until the codes."""
    if weight_scale.dtype != torch.int64:
        raise refusal("weight_scale", f"must be int64 for int4, got {weight_scale.dtype}")
    if not limit >= 0:
        raise refusal("swiglu_limit", f"must not be negative, got {limit}")
    product = on_chip(foothill.quant_matmul_int4)(
        x,
        weight,
        weight_scale,
        group_list=totals,
        offset=shift,
        pertoken_scale=x_scale,
        output_dtype="float32",
        zero_point=8,
        packed_axis=packed_axis("weight", weight, "int4"),
        soc=None,  # as no chip writes this product in float32
    )
    if product.shape[1] == 0:
        raise refusal("weight", "must have columns")
    if limit:
        product.clamp_(max=limit)[:, product.shape[1] // 2 :].clamp_(min=-limit)
    gated = foothill.swiglu(product)
    scale = gated.abs().amax(-1) / 127
    codes = gated.div_(scale[:, None]).nan_to_num_(0).round_().clamp_(-128, 127)
    return codes.to(torch.int8), scale
