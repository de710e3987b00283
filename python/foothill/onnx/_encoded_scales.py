"""The fields of the uint64 in which a scale is encoded, with its shift and zero point."""

import numpy as np

from foothill.onnx._tensors import Array


def field(encoded: Array, low: int, bits: int) -> Array:
    return ((encoded >> np.uint64(low)) & np.uint64(2**bits - 1)).astype(np.int64)


def multiplier(encoded: Array) -> Array:
    if encoded.dtype == np.float16:
        return encoded.astype(np.float32)
    return field(encoded, 0, 32).astype(np.uint32).view(np.float32)


def shift(encoded: Array) -> Array:
    return field(encoded, 32, 4) + 1


def asks_for_relu(encoded: Array) -> bool:
    return encoded.size == 1 and bool(field(encoded, 47, 1).any())


def requant_shift(encoded: Array) -> Array:
    return shift(encoded) * field(encoded, 36, 1)


def requant_zero_point(encoded: Array) -> Array:
    return np.where(field(encoded, 45, 1), field(encoded, 37, 9) - 512, field(encoded, 37, 9))
