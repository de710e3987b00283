"""The fields of the uint64 words that hold scales."""

import numpy as np

from foothill.onnx._tensors import Array


def field(words: Array, low: int, bits: int) -> Array:
    return ((words >> np.uint64(low)) & np.uint64(2**bits - 1)).astype(np.int64)


def multiplier(words: Array) -> Array:
    if words.dtype == np.float16:
        return words.astype(np.float32)
    return field(words, 0, 32).astype(np.uint32).view(np.float32)


def shift(words: Array) -> Array:
    return field(words, 32, 4) + 1


def asks_for_relu(words: Array) -> bool:
    return words.size == 1 and bool(field(words, 47, 1).any())


def requant_shift(words: Array) -> Array:
    return shift(words) * field(words, 36, 1)


def requant_zero_point(words: Array) -> Array:
    return np.where(field(words, 45, 1), field(words, 37, 9) - 512, field(words, 37, 9))
