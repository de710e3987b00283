"""The legacy types, such as torch.npu.FloatTensor and torch.npu.FloatStorage."""

from typing import Any

import torch
from torch.storage import _LegacyStorage

_DTYPES = {
    "BFloat16": torch.bfloat16,
    "Bool": torch.bool,
    "Byte": torch.uint8,
    "Char": torch.int8,
    "Double": torch.float64,
    "Float": torch.float32,
    "Half": torch.float16,
    "Int": torch.int32,
    "Long": torch.int64,
    "Short": torch.int16,
}


class _TensorType(type):
    """As with torch.FloatTensor, its instances are plain tensors."""

    dtype: torch.dtype
    layout = torch.strided
    is_npu = True
    is_sparse = False

    def __call__(cls, *args: Any, **kwargs: Any) -> torch.Tensor:
        return torch.empty(0, dtype=cls.dtype, device="npu").new(*args, **kwargs)

    def __instancecheck__(cls, instance: object) -> bool:
        return isinstance(instance, torch.Tensor) and instance.type() == cls.__name__


def _tensor_type(name: str, dtype: torch.dtype) -> type:
    # Tensor.type() knows a class only by its name, which therefore includes the module.
    attributes = {"__module__": "torch.npu", "__qualname__": name, "dtype": dtype}
    return _TensorType(f"torch.npu.{name}", (), attributes)


def _storage_type(name: str, dtype: torch.dtype) -> type:
    # torch takes a storage class's device from its module.
    attributes = {"__module__": "torch.npu", "dtype": dtype, "_dtype": dtype}
    return type(name, (_LegacyStorage,), attributes)


TYPES = {
    prefix + suffix: make(prefix + suffix, dtype)
    for prefix, dtype in _DTYPES.items()
    for suffix, make in [("Tensor", _tensor_type), ("Storage", _storage_type)]
}
