"""The SwiGLUs of float8 and MX experts, as compositions of a product, swiglu and a quantizer."""

import functools
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

import foothill
from foothill.npu._operators.block_quant import MX_TYPES
from foothill.npu._operators.dtype_codes import OWN_CODES, dtype_name
from foothill.npu._operators.poison import wipe
from foothill.npu._operators.translation import (
    choose,
    lacking,
    on_chip,
    operator,
    refusal,
    translation_of,
)
from foothill.npu._settings import settings

_LARGEST = {"int8": 127, "float8_e4m3fn": 448, "float8_e5m2": 57344, "hifloat8": 32768}
_MX_MODE = 2


def _to_mx(v: Tensor, dst_type: Any) -> tuple[Tensor, Tensor]:
    y, scale = foothill.dynamic_mx_quant(v, dst_type=dst_type)
    return y, scale.view(torch.float8_e8m0fnu)


@operator(
    """_C_ascend::npu_swiglu_group_quant(Tensor x, Tensor? topk_weight, Tensor? group_index,
    ScalarType dst_type=39, int quant_mode=1, int group_size=128, bool round_scale=False,
    bool ue8m0_scale=False, bool output_origin=False, int group_list_type=0, float clamp_value=0.0)
    -> (Tensor y, Tensor scale, Tensor y_origin)"""
)
def swiglu_group_quant(
    x: Tensor,
    topk_weight: Tensor | None,
    dst_type: torch.dtype | int,
    quant_mode: int,
    output_origin: bool,
    clamp_value: float,
) -> tuple[Tensor, Tensor, Tensor]:
    if settings.soc != "ascend950":
        raise refusal("soc", f"{settings.soc} does not have this operator")
    if quant_mode == 3:
        raise lacking(f"{quant_mode=}")
    step = choose("quant_mode", quant_mode, {1: 256, _MX_MODE: 128})
    if x.dtype not in (torch.float16, torch.bfloat16) or x.ndim == 0 or x.shape[-1] % step != 0:
        wanted = f"float16 or bfloat16 with a multiple of {step} columns"
        raise refusal("x", f"must be {wanted}, got {x.dtype} of {x.shape}")
    if dst_type in (torch.int8, torch.float16, torch.bfloat16, torch.float4_e2m1fn_x2):
        raise lacking(f"{dst_type=}")
    if not clamp_value >= 0:
        raise refusal("clamp_value", f"must be positive, or 0 for no limit, got {clamp_value}")
    rows = x.shape[:-1]
    if topk_weight is not None and topk_weight.numel() != rows.numel():
        raise refusal("topk_weight", f"must have a value per row of x, got {topk_weight.shape}")

    wide = x.to(torch.float32, memory_format=torch.contiguous_format)
    if clamp_value:
        wide.clamp_(max=clamp_value)[..., x.shape[-1] // 2 :].clamp_(min=-clamp_value)
    v = foothill.swiglu(wide)
    if topk_weight is not None:
        v *= topk_weight.reshape(*rows, 1)
    codes = "float8_e5m2" if dst_type == torch.float8_e5m2 else "float8_e4m3fn"
    if quant_mode == _MX_MODE:
        y, scale = _to_mx(v, codes)
    else:
        y, scale = foothill.dynamic_block_quant(v.view(rows.numel(), v.shape[-1]), dst_type=codes)
        y, scale = y.view(v.shape), scale.view(*rows, scale.shape[-1])
    return y, scale, v.to(x.dtype) if output_origin else wipe(x.new_empty(v.shape))


@operator(
    """npu::npu_grouped_matmul_swiglu_quant_v2(Tensor x, Tensor[] weight, Tensor[] weight_scale,
    Tensor x_scale, Tensor group_list, *, Tensor? smooth_scale=None,
    Tensor[]? weight_assist_matrix=None, Tensor? bias=None, int? dequant_mode=0,
    int? dequant_dtype=0, int? quant_mode=0, int? quant_dtype=1, int? group_list_type=0,
    int[]? tuning_config=None, int? x_dtype=None, int? weight_dtype=None,
    int? weight_scale_dtype=None, int? x_scale_dtype=None) -> (Tensor, Tensor)""",
    names={
        "scale": "weight_scale",
        "antiquant_scale": "weight_scale",
        "scale_dtype": "weight_scale_dtype",
        "per_token_scale": "x_scale",
        "pertoken_scale": "x_scale",
        "per_token_scale_dtype": "x_scale_dtype",
        "activation_scale": "x_scale",
        "bias": "weight_assist_matrix",
        "quant_scale": "smooth_scale",
        "output_dtype": "dequant_dtype",
    },
)
def grouped_matmul_swiglu_quant(
    x: Tensor,
    weight: list[Tensor],
    weight_scale: list[Tensor],
    x_scale: Tensor,
    group_list: Tensor,
    smooth_scale: Tensor | None,
    weight_assist_matrix: list[Tensor] | None,
    dequant_mode: int | None,
    dequant_dtype: int | None,
    quant_mode: int | None,
    quant_dtype: int | None,
    group_list_type: int | None,
    tuning_config: list[int] | None,  # a hint about speed
    x_dtype: int | None,
    weight_dtype: int | None,
    weight_scale_dtype: int | None,
    x_scale_dtype: int | None,
) -> tuple[Tensor, Tensor]:
    if not weight or not weight_scale:
        raise refusal("weight_scale" if weight else "weight", "must not be an empty list")
    if quant_mode == 1:
        raise lacking(f"{quant_mode=}")
    is_mx = choose("quant_mode", quant_mode or 0, {0: False, _MX_MODE: True})
    choose("dequant_mode", dequant_mode or 0, {_MX_MODE: None} if is_mx else {0: None, 1: None})
    is_counts = choose("group_list_type", group_list_type or 0, {0: False, 1: True})
    sums = dtype_name("dequant_dtype", dequant_dtype or OWN_CODES["float32"])
    if sums not in ("float32", "float16", "bfloat16"):
        raise refusal("dequant_dtype", f"must be float32, float16 or bfloat16, got {sums}")
    name = dtype_name("quant_dtype", quant_dtype)
    formats = MX_TYPES if is_mx else {each: each for each in _LARGEST}
    codes = choose("quant_dtype", name, formats if settings.soc == "ascend950" else {"int8": name})
    if smooth_scale is not None and x.dtype != torch.int32:
        raise refusal("smooth_scale", f"must be absent for x of {x.dtype}")
    if weight_assist_matrix and (x.dtype, weight[0].dtype) != (torch.int8, torch.int32):
        raise refusal("weight_assist_matrix", "must be absent except for int8 by int4")

    multiply: Callable[..., list[Tensor]] = functools.partial(
        translation_of("npu_grouped_matmul"),
        [x],
        [_as_matrices(each) for each in weight],
        group_list=group_list,
        group_list_type=group_list_type,
        group_type=0,
        split_item=2,
    )
    if x.dtype in (torch.int8, torch.int32) and x_dtype is None and not is_mx:
        scales: dict[str, Any]
        if weight[0].dtype == torch.int32:
            y, scales = _int4_product(multiply, x, weight_scale, x_scale, weight_assist_matrix), {}
        elif len(weight_scale) == 1 and weight_scale[0].is_floating_point():
            (y,) = multiply(output_dtype=OWN_CODES["int32"])
            scales = {"weight_scale": weight_scale[0].float(), "activation_scale": x_scale}
        else:
            raise refusal("weight_scale", "must be one tensor of floats for int8 by int8")
        if smooth_scale is not None and smooth_scale.ndim == 1:
            smooth_scale = smooth_scale[:, None].expand(-1, y.shape[1] // 2)
        return on_chip(foothill.dequant_swiglu_quant)(
            _halvable(y),
            **scales,
            quant_scale=smooth_scale,
            group_index=group_list if is_counts else group_list.diff(prepend=group_list[:1] * 0),
            activate_left=True,
            quant_mode="dynamic",
            dst_type=codes,
            round_mode="round" if codes == "hifloat8" else "rint",
            soc=None,
        )

    has_narrower_weight = x.dtype == torch.float8_e4m3fn and (
        weight_dtype == OWN_CODES["float4_e2m1fn_x2"] or weight[0].dtype == torch.float4_e2m1fn_x2
    )
    (y,) = multiply(
        **{"antiquant_scale" if has_narrower_weight else "scale": weight_scale},
        scale_dtype=None if has_narrower_weight else weight_scale_dtype,
        per_token_scale=[x_scale],
        per_token_scale_dtype=x_scale_dtype,
        x_dtype=x_dtype,
        weight_dtype=weight_dtype,
        output_dtype=OWN_CODES[sums],
    )
    v = foothill.swiglu(_halvable(y).float())
    if is_mx:
        y, scale = _to_mx(v, codes)
        return y.view(torch.float4_e2m1fn_x2) if codes == "float4_e2m1" else y, scale
    scale = v.abs().amax(-1) / v.new_full((), _LARGEST[codes])
    return foothill.quantize(v, scale, axis=0, dst_type=codes), scale


def _int4_product(
    multiply: Callable[..., list[Tensor]],
    x: Tensor,
    scale: list[Tensor],
    x_scale: Tensor,
    offset: list[Tensor] | None,
) -> Tensor:
    """npu_grouped_matmul takes the offset as its bias, and has no wider result than 16 bits."""
    if x.dtype == torch.int8:  # which has groups along K, if only one
        scale = [each[:, None] if each.ndim == 2 else each for each in scale]
    bfloat16 = OWN_CODES["bfloat16"]
    return multiply(scale=scale, per_token_scale=[x_scale], bias=offset, output_dtype=bfloat16)[0]


def _as_matrices(weight: Tensor) -> Tensor:
    """Undoes the tiling of a weight whose shape spells out FRACTAL_NZ: [E, N1, K1, K0, N0]."""
    return weight.permute(0, 2, 3, 1, 4).flatten(3).flatten(1, 2) if weight.ndim == 5 else weight


def _halvable(y: Tensor) -> Tensor:
    if y.shape[1] % 2 != 0 or y.shape[1] == 0:
        raise refusal("weight", f"must have a positive, even number of columns, got {y.shape[1]}")
    return y
