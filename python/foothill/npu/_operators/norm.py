"""torch_npu's RMS norms."""

import functools
from typing import Any

import torch
from torch import Tensor

import foothill
from foothill.npu._operators.dtype_codes import dtype_name
from foothill.npu._operators.formulas import formula, refuse_second_order
from foothill.npu._operators.gradient import refuse_backward
from foothill.npu._operators.poison import wipe
from foothill.npu._operators.quant import require_whole_int32s
from foothill.npu._operators.translation import choose, lacking, on_chip, operator, refusal, renamed

# The second result, rstd, is there for the backward pass, and has no gradient of its own.
refuse_norm_backward = functools.partial(refuse_backward, constant=[1])

# An int32 holds eight 4-bit codes.
_Y_DTYPES = {"int8": "int8", "quint4x2": "int32", "int4": "int32"}


def _rms_norm_gradients(
    grad: Tensor, rstd: Tensor, self: Tensor, gamma: Tensor, epsilon: float
) -> tuple[Tensor, ...]:
    return tuple(torch.ops.npu.npu_rms_norm_backward(grad, self, gamma, rstd))


renamed(
    "npu::npu_rms_norm(Tensor self, Tensor gamma, float epsilon=1e-06) -> (Tensor, Tensor)",
    foothill.rms_norm,
    names={"x": "self"},
    gradient=formula(_rms_norm_gradients, keeps=1),
)

renamed(
    """npu::npu_rms_norm_backward(Tensor dy, Tensor self, Tensor gamma, Tensor rstd)
    -> (Tensor, Tensor)""",
    foothill.rms_norm_backward,
    names={"x": "self"},
    gradient=refuse_second_order,
)


def gemma_rms_norm(x: Tensor, gamma: Tensor, epsilon: float) -> tuple[Tensor, Tensor]:
    if gamma.dtype != x.dtype:
        raise refusal("gamma", f"must be {x.dtype} as the input is, got {gamma.dtype}")
    if x.numel() == 0:
        raise refusal("x", f"must not be empty, got {x.shape}")
    return on_chip(foothill.rms_norm)(x, gamma, epsilon=epsilon, unit_offset=True)


@operator(
    "npu::npu_gemma_rms_norm(Tensor self, Tensor gamma, float epsilon=1e-06) -> (Tensor, Tensor)",
    names={"x": "self"},
    gradient=refuse_norm_backward,
)
def official_gemma_rms_norm(self: Tensor, gamma: Tensor, epsilon: float) -> tuple[Tensor, Tensor]:
    return gemma_rms_norm(self, gamma, epsilon)


renamed(
    """npu::npu_add_rms_norm(Tensor x1, Tensor x2, Tensor gamma, float epsilon=1e-06)
    -> (Tensor, Tensor, Tensor)""",
    foothill.add_rms_norm,
    gradient=refuse_norm_backward,
)


@operator(
    """npu::npu_add_rms_norm_quant(Tensor x1, Tensor x2, Tensor gamma, Tensor scales1,
    Tensor? zero_points1, Tensor? beta=None, Tensor? scales2=None, Tensor? zero_points2=None, *,
    int axis=-1, float epsilon=1e-06, bool div_mode=True, int? dst_type=None)
    -> (Tensor, Tensor, Tensor)""",
    names={
        "scale1": "scales1",
        "scale2": "scales2",
        "offset1": "zero_points1",
        "offset2": "zero_points2",
    },
)
def add_rms_norm_quant(
    scales1: Tensor,
    zero_points1: Tensor | None,
    scales2: Tensor | None,
    zero_points2: Tensor | None,
    axis: int,
    dst_type: int | None,
    **same: Any,
) -> tuple[Tensor | None, ...]:
    if axis != -1:
        raise refusal("axis", f"must be -1, got {axis}")
    return on_chip(foothill.add_rms_norm_quant)(
        scale1=scales1,
        offset1=zero_points1,
        scale2=torch.ones_like(scales1) if scales2 is None else scales2,  # y2 is always made
        offset2=zero_points2,
        dst_type=dtype_name("dst_type", dst_type),
        **same,
    )


@operator(
    """npu::npu_add_rms_norm_dynamic_quant(Tensor x1, Tensor x2, Tensor gamma, *,
    Tensor? smooth_scale1=None, Tensor? smooth_scale2=None, Tensor? beta=None, float epsilon=1e-6,
    bool[2]? output_mask=None, int? y_dtype=None) -> (Tensor, Tensor, Tensor, Tensor, Tensor)"""
)
def add_rms_norm_dynamic_quant(x1: Tensor, y_dtype: int | None, **same: Any) -> tuple[Tensor, ...]:
    name = dtype_name("y_dtype", y_dtype)
    if name in ("hifloat8", "float8_e4m3fn", "float8_e5m2"):
        raise lacking(f"y_dtype={name}")
    dst_type = choose("y_dtype", name, _Y_DTYPES)
    if dst_type == "int32":
        require_whole_int32s("x1", x1, name)
    results = on_chip(foothill.add_rms_norm_dynamic_quant)(x1, dst_type=dst_type, **same)
    # A pair that is off comes back as two 0-d tensors, which a device does not write.
    dtypes = *[getattr(torch, dst_type)] * 2, x1.dtype, torch.float32, torch.float32
    return tuple(
        wipe(x1.new_empty((), dtype=dtype)) if result is None else result
        for result, dtype in zip(results, dtypes, strict=True)
    )
