"""torch_npu's quantizers."""

import functools
from typing import Any

import torch
from torch import Tensor

import foothill
from foothill.npu._operators.dtype_codes import dtype_name, is_torch_code
from foothill.npu._operators.translation import on_chip, operator, refusal
from foothill.npu._settings import settings

_DYNAMIC_QUANT = """(Tensor input, *, Tensor? smooth_scales=None, Tensor? group_index=None,
    int? dst_type=None, str quant_mode="pertoken", float dst_type_max=0.0)"""
_DYNAMIC_TYPES = {
    "ascend310p": ["int8"],
    "ascend950": ["int8", "quint4x2", "float8_e4m3fn", "float8_e5m2", "hifloat8"],
}


def require_whole_int32s(parameter: str, x: Tensor, dtype: str) -> None:
    """Refuses rows that do not fill their int32s, each of which holds eight 4-bit codes."""
    if x.ndim == 0 or x.shape[-1] % 8 != 0:
        raise refusal(parameter, f"must have a multiple of 8 columns for {dtype}, got {x.shape}")


@operator(f"npu::npu_dynamic_quant{_DYNAMIC_QUANT} -> (Tensor, Tensor)", names={"x": "input"})
def dynamic_quant(
    input: Tensor,
    smooth_scales: Tensor | None,
    group_index: Tensor | None,
    dst_type: int | None,
    quant_mode: Any,
    dst_type_max: float,
    is_symmetrical: bool = True,
) -> tuple[Tensor, ...]:
    name = dtype_name("dst_type", dst_type)
    allowed = _DYNAMIC_TYPES.get(settings.soc, ["int8", "quint4x2"])
    if name not in allowed:
        raise refusal("dst_type", f"must be one of {allowed} on {settings.soc}, got {name}")
    if name == "quint4x2":
        require_whole_int32s("input", input, name)
    y, scale, offset = on_chip(foothill.dynamic_quant)(
        input,
        smooth_scales=smooth_scales,
        group_index=group_index,
        dst_type="int32" if name == "quint4x2" else name,
        is_symmetrical=is_symmetrical,
        quant_mode=quant_mode,
        dst_type_max=dst_type_max,
    )
    return (y, scale) if offset is None else (y, scale, offset)


operator(
    f"npu::npu_dynamic_quant_asymmetric{_DYNAMIC_QUANT} -> (Tensor, Tensor, Tensor)",
    names={"x": "input"},
)(functools.partial(dynamic_quant, is_symmetrical=False))

# The two modes of npu_quantize are different kernels, and int32 means something else to each.
_DIVIDED_TYPES = {
    "qint8": "int8",
    "int8": "int8",
    "quint8": "uint8",
    "uint8": "uint8",
    "qint32": "int32",
    "int32": "int32",
}
_MULTIPLIED_TYPES = {"qint8": "int8", "int8": "int8", "quint4x2": "int4", "int32": "int4"}
_FLOAT_TYPES = {name: name for name in ("float8_e4m3fn", "float8_e5m2", "hifloat8")}


@operator(
    """npu::npu_quantize(Tensor self, Tensor scales, Tensor? zero_points, int dtype, int axis=1,
    bool div_mode=True) -> Tensor""",
    names={"x": "self", "scale": "scales", "offset": "zero_points", "dst_type": "dtype"},
)
def quantize(
    self: Tensor, scales: Tensor, zero_points: Tensor | None, dtype: int, axis: int, div_mode: bool
) -> Tensor:
    name = dtype_name("dtype", dtype)
    types = _DIVIDED_TYPES if div_mode else _MULTIPLIED_TYPES
    if div_mode and name != "hifloat8" and not is_torch_code(dtype):
        raise refusal("dtype", f"must be a torch.dtype with {div_mode=}, got torch_npu.{name}")
    if settings.soc == "ascend950":
        types = types | _FLOAT_TYPES
    if name not in types:
        raise refusal(
            "dtype", f"must be one of {list(types)} on {settings.soc} with {div_mode=}, got {name}"
        )
    is_4_bit = types[name] == "int4"
    if is_4_bit:
        require_whole_int32s("self", self, name)
    if not div_mode:
        axis = min(axis, -1)  # torch_npu reads every axis above -2 as the last
    lowest = -self.ndim if div_mode else -min(self.ndim, 2)
    if not lowest <= axis < max(self.ndim, 2):  # the default passes for a vector too
        raise refusal("axis", f"must be from {lowest} to {self.ndim - 1}, got {axis}")
    y = on_chip(foothill.quantize)(
        self,
        scales,
        zero_points,
        axis=axis,
        div_mode=div_mode,
        dst_type=types[name],
    )
    return y.view(torch.int32) if is_4_bit else y
