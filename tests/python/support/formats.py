"""Number formats as tables of values. Encoding searches a table and never looks at float bits."""

import functools

import ml_dtypes
import numpy as np


def _binary_float(exponent_bits, mantissa_bits, bias, specials=()):
    """The value of every code. `specials` replace the highest magnitudes."""
    e, f = np.divmod(np.arange(2 ** (exponent_bits + mantissa_bits)), 2**mantissa_bits)
    magnitudes = ((e > 0) + f / 2**mantissa_bits) * 2.0 ** (np.maximum(e, 1) - bias)
    magnitudes[len(magnitudes) - len(specials) :] = specials
    return np.concatenate([magnitudes, -magnitudes])


def _ieee_float(exponent_bits, mantissa_bits):
    specials = [np.inf] + [np.nan] * (2**mantissa_bits - 1)
    return _binary_float(exponent_bits, mantissa_bits, 2 ** (exponent_bits - 1) - 1, specials)


def _hifloat8():
    magnitudes = [0.0] + [2.0 ** (f - 23) for f in range(1, 8)] + [1 + f / 8 for f in range(8)]
    # The four remaining prefixes in code order: the exponent's magnitudes, and the mantissa's size.
    for exponents, steps in (range(1, 2), 8), (range(2, 4), 8), (range(4, 8), 4), (range(8, 16), 2):
        for sign in 1, -1:
            magnitudes += [
                2.0 ** (sign * e) * (1 + f / steps) for e in exponents for f in range(steps)
            ]
    magnitudes[0x6F] = np.inf
    return np.array([*magnitudes, np.nan, *(-m for m in magnitudes[1:])])


def _integer(bits):
    half = 2 ** (bits - 1)
    return np.array([*range(half), *range(-half, 0)], np.float64)


VALUES = {
    "int8": _integer(8),
    "int4": _integer(4),
    "hifloat8": _hifloat8(),
    "float8_e5m2": _ieee_float(5, 2),
    "float8_e4m3fn": _binary_float(4, 3, 7, [np.nan]),
    "float4_e2m1": _binary_float(2, 1, 1),
    "float4_e1m2": _binary_float(1, 2, 1),
    "float16": _ieee_float(5, 10),
    "bfloat16": _ieee_float(8, 7),
}
VALUES["int32"] = VALUES["int4"]  # As a quantizer's output, int32 carries eight int4.

_STORAGE = {
    "int8": np.int8,
    "int32": np.int32,
    "float8_e5m2": ml_dtypes.float8_e5m2,
    "float8_e4m3fn": ml_dtypes.float8_e4m3fn,
    "float16": np.float16,
    "bfloat16": ml_dtypes.bfloat16,
}


@functools.cache
def grid(name):
    """The format's distinct finite values, ascending."""
    return np.unique(VALUES[name][np.isfinite(VALUES[name])])


def largest(name):
    return grid(name)[-1]


@functools.cache
def _sorted_table(name, saturate):
    """The values to round to, their codes, and the code of -0 (of 0, where there is no -0)."""
    # Without saturation, infinity stands where the next power of two would be.
    beyond = np.inf if saturate else 2.0 ** np.ceil(np.log2(largest(name)))
    table = np.clip(VALUES[name], -beyond, beyond)
    negative_zero = (table == 0) & np.signbit(table)
    codes = np.flatnonzero(np.isfinite(table) & ~negative_zero)
    codes = codes[np.argsort(table[codes])]
    return table[codes], codes, np.argmax(negative_zero)


def _search(values, name, mode, saturate):
    """For each value, the code of the neighbour that `mode` picks. NaN gives 0."""
    points, codes, negative_zero = _sorted_table(name, saturate)
    v = np.clip(np.where(np.isnan(values), 0, values), points[0], points[-1])
    below = np.searchsorted(points, v, side="right") - 1
    above = below + (points[below] < v)
    middle = (points[below] + points[above]) / 2
    if mode == "rint":
        up = (v > middle) | ((v == middle) & (codes[above] % 2 == 0))
    elif mode == "round":
        up = (v > middle) | ((v == middle) & (v > 0))
    else:
        up = {"floor": False, "ceil": True, "trunc": v < 0}[mode]
    result = codes[np.where(up, above, below)]
    return np.where((result == 0) & np.signbit(v), negative_zero, result)


@np.errstate(invalid="ignore")
def widen(values):
    """To float64, without a warning about signalling NaNs."""
    return np.asarray(values).astype(np.float64)


def encode(values, name, mode=None):
    """One code per value. Saturates, and turns NaN into code 0."""
    mode = mode or ("round" if name == "hifloat8" else "rint")
    return _search(widen(values), name, mode, saturate=True)


@np.errstate(over="ignore")
def narrow(values, name):
    """IEEE conversion: one rounding to nearest even, overflowing to infinity and keeping NaN."""
    values = widen(values)
    if name == "float32":
        return values.astype(np.float32)
    codes = _search(values, name, "rint", saturate=False)
    return np.where(np.isnan(values), 0x7FFF, codes).astype(np.uint16).view(_STORAGE[name])


def pack(codes, name):
    """Codes as the array that an operator returns."""
    if len(VALUES[name]) == 16:
        codes = codes[..., 0::2] + 16 * codes[..., 1::2]
    return codes.astype(np.uint8, order="C").view(_STORAGE.get(name, np.uint8))


def cast(values, name, mode=None):
    """`encode` and `pack`, by default with the format's own rounding."""
    return pack(encode(values, name, mode or ("round" if name == "hifloat8" else "rint")), name)


def unpack(array, name):
    """The inverse of `pack`."""
    codes = np.ascontiguousarray(array).view(np.uint8)
    if len(VALUES[name]) == 16:
        pairs = np.stack([codes % 16, codes // 16], axis=-1)
        return pairs.reshape(*codes.shape[:-1], 2 * codes.shape[-1])
    return codes


def decode(array, name):
    return VALUES[name][unpack(array, name)]
