"""Elements as values, and as steps along the ordered values of their format."""

import functools
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from foothill import _native
from foothill._dumps.call import Call, Tensors
from foothill._dumps.dtypes import numpy_dtype
from foothill._dumps.stored import Array

_BLOCK = 2**15  # elements, whose float64 copies stay in the cache
_MAGNITUDES = {
    "float4_e2m1": [0, 0.5, 1, 1.5, 2, 3, 4, 6],
    "float4_e1m2": [i / 4 for i in range(8)],
}


def blocks(count: int, width: int = 1) -> Iterator[slice]:
    """Splits `count` rows of `width` elements, so that no wide copy of them all is ever made."""
    step = max(1, _BLOCK // max(1, width))
    return (slice(start, min(start + step, count)) for start in range(0, count, step))


@functools.cache
def _table(name: str) -> Array:
    """The value of each code, for the formats that NumPy holds as bytes."""
    if name == "int4":
        return np.array([*range(8), *range(-8, 0)], np.float64)
    if name in _MAGNITUDES:
        return np.array([sign * value for sign in (1.0, -1.0) for value in _MAGNITUDES[name]])
    # hifloat8: a prefix gives the width of the exponent, and the mantissa has the rest.
    values = [0.0, *np.exp2(np.arange(-22, -15)), *(1 + np.arange(8) / 8)]
    for least, steps in (1, 8), (2, 8), (4, 4), (8, 2):
        exponents = np.arange(least, 2 * least)
        values += list(
            np.outer(np.exp2([*exponents, *-exponents]), 1 + np.arange(steps) / steps).flat
        )
    values[0x6F] = np.inf
    return np.array([*values, np.nan, *np.negative(values[1:])])


@dataclass(frozen=True)
class Format:
    name: str

    @classmethod
    def of(cls, call: Call, name: str, array: Array) -> "Format":
        if "dst_type" not in call.arguments or name != call.op.outputs[0].name:
            return cls(array.dtype.name)
        asked = _native.dtype_name(call.arguments["dst_type"], "dst_type")
        if (call.op.name, asked) == ("dynamic_quant", "int32"):
            return cls("int4")
        return cls(asked if array.dtype == np.uint8 else array.dtype.name)

    @property
    def is_packed(self) -> bool:
        """Whether tensors hold it two to a byte, the first in the low nibble."""
        return self.name == "int4" or self.name in _MAGNITUDES

    @property
    def is_tabled(self) -> bool:
        """Whether NumPy lacks it, so that an element is a code in a uint8."""
        return self.is_packed or self.name == "hifloat8"

    @property
    def dtype(self) -> np.dtype[Any]:
        return numpy_dtype("uint8" if self.is_tabled else self.name)

    @property
    def bits(self) -> int:
        return 4 if self.is_packed else 8 * self.dtype.itemsize

    @property
    def is_code(self) -> bool:
        """Whether it is what a quantizer makes: of 8 bits or fewer."""
        return self.is_packed or "8" in self.name

    @property
    def is_integer(self) -> bool:
        return "int" in self.name

    @property
    def is_float(self) -> bool:
        """Whether it is a float of 16 bits or more."""
        return not self.is_code and not self.is_integer

    def elements(self, array: Array) -> Array:
        if not self.is_packed:
            return array
        pairs = np.ascontiguousarray(array).view(np.uint8)
        return np.stack([pairs & 15, pairs >> 4], -1).reshape(
            *pairs.shape[:-1], 2 * pairs.shape[-1]
        )

    def values(self, elements: Array) -> Array:
        if self.is_tabled:
            return np.asarray(_table(self.name)[elements])
        with np.errstate(invalid="ignore"):
            return elements.astype(np.float64)

    def encode(self, values: Array) -> Array:
        """The elements that have these values, and arbitrary ones where there are none."""
        if not self.is_tabled:
            with np.errstate(all="ignore"):
                return values.astype(self.dtype)
        codes = np.argsort(_table(self.name), kind="stable").astype(np.uint8)
        return np.asarray(
            codes.take(np.searchsorted(_table(self.name)[codes], values), mode="clip")
        )

    def steps(self, elements: Array) -> Array:
        """Neighbouring values are one apart, the two zeros are alike, and NaN stays NaN."""
        values = self.values(elements)
        if self.is_integer:
            return values
        if self.name == "hifloat8":  # whose codes are not in order
            magnitudes = np.searchsorted(np.sort(_table(self.name)[:128]), np.abs(values))
        elif self.is_packed:
            magnitudes = elements & 7
        else:
            magnitudes = elements.view(f"u{elements.itemsize}") & (
                2 ** (8 * elements.itemsize - 1) - 1
            )
        return np.asarray(np.sign(values) * magnitudes)


def unpacked(call: Call, outputs: Tensors) -> Tensors:
    """With a byte for each 4-bit code, which is how outputs are compared."""
    return {name: Format.of(call, name, y).elements(y) for name, y in outputs.items()}
