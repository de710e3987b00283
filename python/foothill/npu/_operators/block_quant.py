"""torch_npu's block quantizers, and the RMS norms that end in one."""

from typing import Any

import torch
from torch import Tensor

import foothill
from foothill.npu._operators.dtype_codes import dtype_name
from foothill.npu._operators.translation import choose, lacking, on_chip, operator, refusal

MX_TYPES: dict[str, Any] = {
    "float4_e2m1fn_x2": "float4_e2m1",
    "float4_e1m2fn_x2": "float4_e1m2",
    "float8_e4m3fn": "float8_e4m3fn",
    "float8_e5m2": "float8_e5m2",
}
_SCALE_ALGS: dict[int, Any] = {0: "floor", 1: "round_up"}


@operator(
    """npu::npu_dynamic_mx_quant(Tensor input, *, int axis=-1, str round_mode="rint",
    int dst_type=296, int block_size=32, int? scale_alg=0, float dst_type_max=0.0,
    float max_low_bound=0.0) -> (Tensor, Tensor)""",
    names={"x": "input"},
)
def dynamic_mx_quant(
    input: Tensor,
    round_mode: Any,
    dst_type: int,
    scale_alg: int | None,
    axis: int = -1,
    block_size: int = 32,
) -> tuple[Tensor, Tensor]:
    if scale_alg == 2:
        raise lacking(f"{scale_alg=}")
    return on_chip(foothill.dynamic_mx_quant)(
        input,
        axis=axis,
        round_mode=round_mode,
        dst_type=choose("dst_type", dtype_name("dst_type", dst_type), MX_TYPES),
        block_size=block_size,
        scale_alg=choose("scale_alg", scale_alg or 0, _SCALE_ALGS),
    )


@operator(
    """npu::npu_dynamic_block_quant(Tensor x, *, float min_scale=0.0, str round_mode="rint",
    int dst_type=1, int row_block_size=1, int col_block_size=128, float dst_type_max=0.0)
    -> (Tensor y, Tensor scale)"""
)
def dynamic_block_quant(
    x: Tensor, round_mode: str, dst_type: int, row_block_size: int, col_block_size: int
) -> tuple[Tensor, Tensor]:
    name = dtype_name("dst_type", dst_type)
    rounding = "round" if name == "hifloat8" else "rint"
    if round_mode != rounding:
        raise refusal("round_mode", f"must be {rounding} for {name}, got {round_mode}")
    return on_chip(foothill.dynamic_block_quant)(
        x, dst_type=name, row_block_size=row_block_size, col_block_size=col_block_size
    )


_NORM_OPTIONS = """Tensor gamma, *, Tensor? beta=None, float epsilon=1e-06, int scale_alg=0,
    str round_mode="rint", int dst_type=296"""


@operator(
    f"npu::npu_rms_norm_dynamic_mx_quant(Tensor x, {_NORM_OPTIONS}) -> (Tensor, Tensor, Tensor)"
)
def rms_norm_dynamic_mx_quant(
    x: Tensor, gamma: Tensor, beta: Tensor | None, epsilon: float, **options: Any
) -> tuple[Tensor, Tensor, Tensor]:
    """The norm is rounded to x's dtype, so that fusing the two operators changes no bit."""
    if x.dtype not in (torch.float16, torch.bfloat16):
        raise refusal("x", f"must be float16 or bfloat16, got {x.dtype}")
    if gamma.ndim != 1 or gamma.dtype not in (x.dtype, torch.float32):
        wanted = f"a vector of {x.dtype} or float32"
        raise refusal("gamma", f"must be {wanted}, got {gamma.dtype} of {gamma.shape}")
    if beta is None:
        y, rstd = on_chip(foothill.rms_norm)(x, gamma, epsilon=epsilon)
    elif (beta.dtype, beta.shape) == (gamma.dtype, gamma.shape):
        wide, rstd = on_chip(foothill.rms_norm)(x.float(), gamma.float(), epsilon=epsilon)
        y = wide.add_(beta).to(x.dtype)
    else:
        raise refusal("beta", f"must be like gamma, got {beta.dtype} of {beta.shape}")
    return *dynamic_mx_quant(y, **options), rstd


@operator(
    f"""npu::npu_add_rms_norm_dynamic_mx_quant(Tensor x1, Tensor x2, {_NORM_OPTIONS})
    -> (Tensor, Tensor, Tensor, Tensor)""",
    names={"x": "x1"},
)
def add_rms_norm_dynamic_mx_quant(x1: Tensor, x2: Tensor, **same: Any) -> tuple[Tensor, ...]:
    if (x2.dtype, x2.shape) != (x1.dtype, x1.shape):
        raise refusal("x2", f"must be like x1, got {x2.dtype} of {x2.shape}")
    x = (x1 + x2).contiguous()
    y, scale, rstd = rms_norm_dynamic_mx_quant(x, **same)
    return y, x, scale, rstd
