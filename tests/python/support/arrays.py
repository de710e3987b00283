"""Arrays of test data, which are the same in every run."""

import zlib

import ml_dtypes
import numpy as np

F16, BF16, F32 = np.float16, ml_dtypes.bfloat16, np.float32
I8, I16, I32, I64 = np.int8, np.int16, np.int32, np.int64
U64 = np.uint64
FLT_MAX = float(np.finfo(F32).max)

# Vectors have 1, 4, 8 or 16 lanes, and some loops take four at a time.
WIDTHS = [*range(1, 70), 79, 80, 81, 95, 96, 97, 127, 128, 129, 191, 192, 193, 255, 256, 257]


def uniform(shape, dtype, low, high, seed=0):
    """Random values that depend on the arguments alone. Integers include both ends."""
    key = repr((np.ravel(shape).tolist(), np.dtype(dtype).name, low, high, seed))
    rng = np.random.default_rng(zlib.crc32(key.encode()))
    if np.dtype(dtype).kind in "iu":
        return rng.integers(low, high, shape, dtype, endpoint=True)
    return rng.uniform(low, high, shape).astype(dtype)


def signed(shape, dtype, seed=0):
    """Floats on both sides of the default clamp limit, or integers over their whole range."""
    if np.dtype(dtype).kind in "iu":
        return uniform(shape, dtype, np.iinfo(dtype).min, np.iinfo(dtype).max, seed)
    return uniform(shape, dtype, -9, 9, seed)


def factors(*shape, dtype=F32, seed=0):
    return uniform(shape, dtype, 0.5, 1.5, seed)


def every_value(dtype):
    """All 65536 bit patterns of a 16-bit type."""
    return np.arange(2**16, dtype=np.uint16).view(dtype)


def poisoned(shape, dtype, byte=0xFF):
    """An array with `byte` in every byte. The default is NaN in every float type."""
    array = np.empty(shape, dtype)
    array.reshape(-1).view(np.uint8)[:] = byte
    return array


def bits(array):
    return array.view(f"u{array.itemsize}")
