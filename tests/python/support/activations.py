"""What the GELUs and the gradients of activations share: their float64 values, and error bounds."""

import math

import ml_dtypes
import numpy as np

from . import formats, wrong
from .compare import assert_everywhere

APPROXIMATIONS = {"none": "gelu", "tanh": "gelu_tanh", "sigmoid": "fast_gelu"}
ROUNDING = 2.0**-24
SLOPE_ERROR = 4e-7


def _distribution(function, x):
    """The distribution function that x is multiplied by, and its derivative."""
    if function == "gelu":
        tail = np.vectorize(math.erfc, otypes=[float])(-x / math.sqrt(2))
        return tail / 2, np.exp(-x * x / 2) / math.sqrt(2 * math.pi)
    linear = dict(silu=1, fast_gelu=1.702, gelu_tanh=math.sqrt(8 / math.pi))[function]
    square = 0.044715 * x * x if function == "gelu_tanh" else 0
    u = linear * x * (1 + square)
    cdf = 1 / (1 + np.exp(-u))
    return cdf, linear * (1 + 3 * square) * cdf / (1 + np.exp(u))


@np.errstate(all="ignore")
def activate(function, x):
    """Returns the value in float64, and the bound on its error."""
    x = formats.widen(x)
    value = x * _distribution(function, x)[0]
    relative = np.where((x >= -2) | (function in ("gelu", "silu")), 1e-6, 2e-5)
    return value, relative * np.abs(value) + 1e-42


@np.errstate(all="ignore")
def slope(function, x):
    """Returns the derivative in float64, which is 0 and 1 at the infinities."""
    x = np.clip(formats.widen(x), -1e4, 1e4)
    cdf, pdf = _distribution(function, x)
    return cdf + x * pdf


@np.errstate(all="ignore")
def assert_product(got, value, error, *factors):
    """Holds `got` to value times the factors, where value may be off by `error`."""
    for factor in map(formats.widen, factors):
        value = value * factor
        error = error * np.abs(factor) + ROUNDING * np.abs(value) + 2.0**-149
    limits, wide = ml_dtypes.finfo(got.dtype), formats.widen(got)
    half_ulp = float(limits.eps) / 2 * np.maximum(np.abs(value), float(limits.tiny))
    near = np.abs(wide - value) <= error + half_ulp * (got.itemsize < 4)
    same = wide == formats.widen(formats.narrow(value, got.dtype.name))
    assert_everywhere(near | same | (np.isnan(wide) & np.isnan(value)), got, value)


def gate_and_partner(x, dim, activate_left):
    return np.split(x, 2, axis=dim)[:: 1 if activate_left else -1]


def draw_halved(draw):
    """The shape of a half, the shape of the whole, and the axis."""
    half = draw.shape((1, 8))
    axis = draw.one_of(len(half) - 1, draw.integer(0, len(half) - 1))
    whole = [2 * size if each == axis else size for each, size in enumerate(half)]
    return half, whole, draw.axis(axis, len(half))


def halving_faults(args):
    yield from wrong.ranks(args, "x", 1)
    yield from wrong.size(args, "x", args["dim"], args["x"].shape[args["dim"]] + 1)
    yield from wrong.axes("dim", args["x"])
