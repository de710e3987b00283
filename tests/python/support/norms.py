"""What the RMS norms share: their float32 arithmetic, its error bound, and their draws."""

import math

import ml_dtypes
import numpy as np

from . import formats, wrong
from .arrays import F32, bits

CHUNK, PARTIALS = 65536, 256

# Widths on either side of a round of partial sums, and of one and two chunks.
LONG_ROWS = [511, 512, 513, 7168, 65535, 65536, 65537, 2 * 65536 + 300]

# Rows whose squares vanish, overflow or are not numbers. bfloat16 can hold them all.
EDGE_ROWS = [
    [0, 0],
    [-0.0, 0],
    [1e-39, -1e-39],
    [1e-22, 3e-23],
    [1e19, -1e19],
    [3e38, 1],
    [np.inf, 1],
    [-np.inf, np.inf],
    [np.nan, 1],
    [1, 2],
]


def fused_multiply_add(a, b, c):
    """Returns a * b + c for float32 arrays, rounded once.

    The product is exact in float64. The sum is rounded to odd there, so it may be rounded again.
    """
    product, addend = formats.widen(a) * b, formats.widen(c)
    total = product + addend
    absorbed = total - product
    error = (product - (total - absorbed)) + (addend - absorbed)
    inexact = np.isfinite(total) & (error != 0)
    neighbour = np.nextafter(total, np.copysign(np.inf, error))
    return np.where(inexact & (bits(total) % 2 == 0), neighbour, total).astype(F32)


def sum_of_squares(rows):
    return sum_of_products(rows, rows)


def sum_of_products(a, b):
    """Sums a * b along each float32 row, in the one order that the library promises."""
    total = np.zeros(len(a), F32)
    for start in range(0, a.shape[1], CHUNK):
        partials = np.zeros((len(a), PARTIALS), F32)
        for i in range(start, min(start + CHUNK, a.shape[1]), PARTIALS):
            x, y = a[:, i : i + PARTIALS], b[:, i : i + PARTIALS]
            reached = partials[:, : x.shape[1]]
            reached[...] = fused_multiply_add(x, y, reached)
        while partials.shape[1] > 1:
            partials = np.add(*np.split(partials, 2, axis=1))
        total += partials[:, 0]
    return total


@np.errstate(all="ignore")
def normalize(x, gamma, beta, epsilon):
    """Returns the float32 y and rstd. Each step is one float32 operation."""
    x, leading = x.astype(F32, order="C"), x.shape[: x.ndim - gamma.ndim]
    squares = sum_of_squares(x.reshape(math.prod(leading), gamma.size))
    mean = squares / F32(max(gamma.size, 1))
    rstd = (F32(1) / np.sqrt(mean + F32(epsilon))).reshape(leading + (1,) * gamma.ndim)
    y = x * rstd * gamma.astype(F32)
    return (y if beta is None else y + beta.astype(F32)), rstd


def assert_near_float64(y, rstd, x, gamma, beta=0.0, epsilon=1e-6):
    """Holds the norm of a matrix's rows to the worst case of its roundings."""
    x, gamma, beta = map(formats.widen, (x, gamma, beta))
    n, unit = gamma.size, 2.0**-24
    # A square meets this many roundings: in its partial sum, the tree, and the sum of the chunks.
    depth = math.ceil(min(n, CHUNK) / PARTIALS) + 8 + (n - 1) // CHUNK
    # The mean and epsilon add two. The root halves them all. It and the reciprocal add two more.
    relative = ((depth + 2) / 2 + 2) * unit
    exact = 1 / np.sqrt((x * x).mean(axis=1, keepdims=True) + float(F32(epsilon)))
    assert (np.abs(rstd - exact) <= relative * exact).all()

    product, limits = x * exact * gamma, ml_dtypes.finfo(y.dtype)
    in_float32 = (relative + 2 * unit) * np.abs(product) + unit * np.abs(product + beta)
    half_ulp = float(limits.eps) / 2 * np.maximum(np.abs(product + beta), float(limits.tiny))
    assert (np.abs(formats.widen(y) - (product + beta)) <= in_float32 + half_ulp).all()


def draw_norm_shapes(draw, *, empty):
    """The shapes of x and of gamma."""
    shape = draw.shape((1, 8), empty=empty)
    return shape, shape[-draw.one_of(1, draw.integer(1, len(shape))) :]


def draw_epsilon(draw):
    return draw.one_of(1e-6, 1e-5, 0.0, 0.37)


def norm_faults(args):
    yield from wrong.values("epsilon", -1e-6, *wrong.NOT_FINITE)
    yield from wrong.shapes(args, "gamma", ())
    yield from wrong.longer(args, "gamma", "beta")
    yield from wrong.longer(args, "gamma", "beta", axis=0)
