"""How torch_npu stores low-bit operands and their scales, and how Foothill's products take them."""

from typing import Any

import torch
from torch import Tensor

from foothill.npu._operators.dtype_codes import dtype_name, require_own_dtype
from foothill.npu._operators.translation import lacking, refusal

FLOAT8 = "float8_e4m3fn", "float8_e5m2"
FLOAT4 = "float4_e2m1", "float4_e1m2"
SMALL_FLOATS = *FLOAT8, "hifloat8", *FLOAT4

_E8M0 = "float8_e8m0fnu"


def _own_name(tensor: Tensor) -> str:
    return str(tensor.dtype).removeprefix("torch.")


def value_type(tag: str, code: int | None, tensor: Tensor) -> str:
    """Returns the type of an operand's values, by its dtype and the argument `tag`, if given."""
    own = _own_name(tensor)
    name = own if code is None else dtype_name(tag, code)
    is_in_bytes = own in ("uint8", "int8") and name.removesuffix("fn_x2") in ("hifloat8", *FLOAT4)
    if not is_in_bytes and (name, own) != ("int4", "int32"):
        require_own_dtype(tag, code, tensor)
    return "int4" if name == "int32" else name.removesuffix("fn_x2")


def weight_type(tag: str, code: int | None, weight: Tensor, x: Tensor) -> str:
    """As `value_type`, but float32 words beside a narrower `x` hold e2m1."""
    if weight.dtype != torch.float32 or x.dtype == torch.float32:
        return value_type(tag, code, weight)
    if code is not None and dtype_name(tag, code) not in ("float32", "float4_e2m1fn_x2"):
        raise lacking(f"{tag}={dtype_name(tag, code)} for a tensor of {weight.dtype}")
    return "float4_e2m1"


def format_of(values: str) -> Any:
    """Returns the `weight_format` or `x_format` that goes with `as_codes`."""
    return values if values in ("hifloat8", *FLOAT4) else "auto"


def as_codes(tensor: Tensor, values: str) -> Tensor:
    if format_of(values) == "auto":
        return tensor
    return tensor.view(torch.int32 if tensor.dtype == torch.float32 else torch.uint8)


def is_transposed(x: Tensor) -> bool:
    """Says whether the columns are contiguous, along which 4-bit values are then packed."""
    if x.ndim < 2 or x.shape[-2:] == (1, 1):
        return False
    return bool(x.stride(-2) == 1 and x.stride(-1) == x.shape[-2])


def packed_axis(name: str, weights: list[Tensor], values: str) -> int:
    if values not in ("int4", *FLOAT4):
        return -1
    if len({is_transposed(each) for each in weights}) > 1:
        raise refusal(name, "must hold tensors that are all transposed, or none")
    return -2 if is_transposed(weights[0]) else -1


def packed_along_k(name: str, x: Tensor, values: str) -> Tensor:
    """Returns the codes of a left operand, repacked if they were packed along its rows."""
    x = as_codes(x, values)
    if values not in ("int4", *FLOAT4) or not is_transposed(x):
        return x
    if values == "int4":
        raise refusal(name, "must not be transposed when it holds int4")
    if x.shape[-1] % 2 != 0:
        raise refusal(name, f"must have an even K when it holds {values}, got {x.shape[-1]}")
    codes = torch.stack([x & 15, x >> 4], dim=-2).flatten(-3, -2)
    return codes[..., 0::2] | codes[..., 1::2] << 4


def as_scale(tag: str, code: int | None, scale: Tensor) -> Tensor:
    """Returns an E8M0 scale as uint8, and any other as it is."""
    own = _own_name(scale)
    name = own if code is None else dtype_name(tag, code)
    if name == _E8M0 and own in (_E8M0, "uint8", "int8"):
        return scale.view(torch.uint8)
    require_own_dtype(tag, code, scale)
    if own == "uint8":
        raise refusal(tag, "must be torch_npu.float8_e8m0fnu for a scale of uint8")
    return scale


def as_antiquant_scale(scale: Tensor) -> Tensor:
    """The same for a scale that has no tag, and needs none."""
    return scale.view(torch.uint8) if _own_name(scale) == _E8M0 else scale


def row_scales(scale: Tensor | None) -> Tensor | None:
    """Returns [M], from that or [M, 1]."""
    return scale[:, 0] if scale is not None and scale.ndim == 2 and scale.shape[1] == 1 else scale
