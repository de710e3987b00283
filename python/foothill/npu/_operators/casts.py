"""torch_npu's conversions to and from the low-precision formats."""

from typing import Any

import torch
from torch import Tensor

import foothill
from foothill.npu._operators.dtype_codes import dtype_name, is_dtype_code
from foothill.npu._operators.formulas import formula
from foothill.npu._operators.translation import lacking, on_chip, operator, refusal
from foothill.npu._settings import settings

# The formats that tensors of bytes hold, and Foothill's names for them.
_IN_BYTES: dict[str, Any] = {
    "hifloat8": "hifloat8",
    "float4_e2m1fn_x2": "float4_e2m1",
    "float4_e1m2fn_x2": "float4_e1m2",
    "int4": "int4",
}
_LOW_PRECISION = _IN_BYTES | {name: name for name in ("float8_e4m3fn", "float8_e5m2")}
_FLOATS = "float32", "float16", "bfloat16"
# What npu_anti_quant's src_dtype may be, where that is not just the dtype of x.
_CODES_IN = {"int32": ["quint4x2", "int4"], "uint8": ["hifloat8"]}


def _name_of(tensor: Tensor) -> str:
    return str(tensor.dtype).removeprefix("torch.")


@operator(
    """npu::npu_anti_quant(Tensor x, Tensor scale, *, Tensor? offset=None, int? dst_dtype=None,
    int? src_dtype=None) -> Tensor""",
    names={"dst_type": "dst_dtype"},
)
def anti_quant(
    x: Tensor, scale: Tensor, offset: Tensor | None, dst_dtype: int | None, src_dtype: int | None
) -> Tensor:
    if dst_dtype is not None and not is_dtype_code(dst_dtype):  # Callers' tests match the wording.
        wording = "Input dst_type must be valid, but got UNKNOWN_SCALAR"
        raise refusal("dst_dtype", f"is {dst_dtype}. {wording}")
    held = _CODES_IN.get(_name_of(x), [_name_of(x)])
    if src_dtype is not None and (name := dtype_name("src_dtype", src_dtype)) not in held:
        raise refusal("src_dtype", f"must be {' or '.join(held)} for x of {x.dtype}, got {name}")
    dst_type = "float16" if dst_dtype is None else dtype_name("dst_dtype", dst_dtype)
    return on_chip(foothill.anti_quant)(x, scale, offset, dst_type=dst_type)


@operator(
    "npu::npu_dtype_cast(Tensor self, int dtype, int? input_dtype=None) -> Tensor",
    names={"x": "self", "dst_type": "dtype"},
    gradient=formula(lambda grad, self, *dtypes: [grad.to(self.dtype)]),
)
def dtype_cast(self: Tensor, dtype: int, input_dtype: int | None) -> Tensor:
    target = dtype_name("dtype", dtype)
    source = _name_of(self) if input_dtype is None else dtype_name("input_dtype", input_dtype)
    if source == "int4":
        raise lacking("input_dtype=int4")
    if source != _name_of(self) and not (source in _IN_BYTES and self.element_size() == 1):
        raise refusal("input_dtype", f"must be the type of a tensor of {self.dtype}, got {source}")
    if target not in _IN_BYTES and (not hasattr(torch, target) or target.startswith("q")):
        raise lacking(f"dtype={target}")
    for parameter, name in ("self", source), ("dtype", target):
        if name in _LOW_PRECISION and settings.soc != "ascend950":
            raise refusal(parameter, f"must not be {name} on {settings.soc}")

    if source in _IN_BYTES:
        self = self.view(torch.uint8)
    if source == target:
        return self.clone(memory_format=torch.contiguous_format)
    if source in _LOW_PRECISION or target in _LOW_PRECISION:
        if self.ndim == 0 and {source, target} & (_IN_BYTES.keys() - {"hifloat8"}):
            raise refusal("self", f"must have an axis to go from {source} to {target}")
        y = foothill.dtype_cast(
            torch.atleast_1d(self if source in (*_LOW_PRECISION, *_FLOATS) else self.float()),
            dst_type=_LOW_PRECISION.get(target, target if target in _FLOATS else "float32"),
            src_format=_IN_BYTES.get(source),
        )
        self = y.view(()) if self.ndim == 0 else y
    if target in _IN_BYTES:
        return self
    return self.to(getattr(torch, target), memory_format=torch.contiguous_format)
