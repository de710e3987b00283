"""Comparisons of a result with the expected one."""

import numpy as np
import pytest

from . import formats
from .arrays import F32, I64, bits
from .operands import members
from .running import describe


def assert_everywhere(good, got, want):
    if not good.all():
        first = tuple(np.argwhere(~good)[0].tolist())
        pytest.fail(
            f"{np.count_nonzero(~good)} of {good.size} elements of {describe(got)} are wrong;"
            f" at {first} got {got[first]!r}, expected {want[first]!r}"
        )


def paired(got, want):
    """The arrays of two results, which must agree in structure, shapes and dtypes."""
    assert type(got) is type(want)
    for g, w in zip(members(got), members(want), strict=True):
        assert (g is None) == (w is None)
        if w is not None:
            assert (g.dtype, g.shape) == (w.dtype, w.shape)
            yield g, w


def _both_nan(a, b):
    return np.isnan(formats.widen(a)) & np.isnan(formats.widen(b))


def assert_same(got, want):
    """Equal bits, NaN payloads aside."""
    for g, w in paired(got, want):
        equal = bits(g) == bits(w)
        if not equal.all():
            assert_everywhere(equal | _both_nan(g, w), g, w)


def assert_within_ulps(got, want, float32_ulps=2):
    """The half types may be off by 1 ulp; zeros, infinities and NaN must match."""
    for g, w in paired(got, want):
        wide = formats.widen([g, w])
        ordinary = (np.isfinite(wide) & (wide != 0)).all(axis=0)
        allowed = np.where(ordinary, float32_ulps if w.dtype == F32 else 1, 0)
        distance = np.abs(bits(g).astype(I64) - bits(w).astype(I64))
        assert_everywhere((distance <= allowed) | _both_nan(g, w), g, w)
