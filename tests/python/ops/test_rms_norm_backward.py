import math

import numpy as np

import foothill
from ops import rms_norm_backward as op
from support import BF16, F16, F32, cases, formats, signed, wrong
from support.norms import draw_norm_shapes, fused_multiply_add, sum_of_products

BLOCK = 64


def call(shape=(3, 8), dtype=F16, axes=1, **changes):
    x, gamma = signed(shape, dtype), signed(shape[-axes:], dtype, seed=1)
    rstd = foothill.rms_norm(x, gamma)[1]
    return dict(dy=signed(shape, dtype, seed=2), x=x, gamma=gamma, rstd=rstd) | changes


def sum_down_columns(a, b):
    """Sums a * b over the rows, in the one order that the library promises."""
    partials = np.zeros((math.ceil(len(a) / BLOCK), a.shape[1]), F32)
    for i in range(min(BLOCK, len(a))):
        reached = partials[: len(a[i::BLOCK])]
        reached[...] = fused_multiply_add(a[i::BLOCK], b[i::BLOCK], reached)
    return sum(partials, np.zeros(a.shape[1], F32))


@np.errstate(all="ignore")
def oracle(dy, x, gamma, rstd):
    """Each step is one float32 operation."""
    dy, rows = (v.astype(F32).reshape(rstd.size, gamma.size) for v in (dy, x))
    rstd = rstd.reshape(-1, 1)
    n, u = rows * rstd, dy * gamma.astype(F32).ravel()
    mean = sum_of_products(u, n)[:, None] / F32(gamma.size)
    dx = formats.narrow(rstd * fused_multiply_add(n, -mean, u), x.dtype.name)
    return dx.reshape(x.shape), sum_down_columns(dy, n).reshape(gamma.shape)


SAMPLES = {
    "rows": call((2, 35, 37), BF16),
    "planes": call((3, 5, 61), F16, axes=2, gamma=signed((5, 61), F32)),
}
GPU_CALLS = [call((130, 4096), BF16)]
OTHER_NAMES = ["npu_rms_norm_backward", "aclnnRmsNormGrad"]


def draw_call(draw):
    shape, axes = draw_norm_shapes(draw, empty=True)
    args = dict(dy=draw.tensor("dy", shape), x=draw.awkward(draw.tensor("x", shape)))
    per_row = shape[: -len(axes)] + (1,) * len(axes)
    return args | dict(gamma=draw.tensor("gamma", axes), rstd=draw.tensor("rstd", per_row, (0, 2)))


def faults(args, soc):
    yield from wrong.longer(args, "x", "gamma", "rstd")
    yield from wrong.shapes(args, "rstd", args["rstd"].shape[:-1])


def growing(view, n):
    tensors = {name: view("float16", n // 8, 8) for name in ("dy", "x")}
    return "dy", dict(**tensors, gamma=view("float16", 8), rstd=view("float32", n // 8, 1))


def test_they_are_the_gradients_of_the_norm_in_float64():
    args = call((5, 24), F32)
    dy, x, gamma = (formats.widen(args[name]) for name in ("dy", "x", "gamma"))

    def loss(x, gamma):
        return (dy * x / np.sqrt((x * x).mean(-1, keepdims=True) + 1e-6) * gamma).sum()

    # A step along the imaginary axis gives a derivative without cancellation.
    steps = 1e-20j * np.eye(x.size)
    of_x = [loss(x + step.reshape(x.shape), gamma).imag * 1e20 for step in steps]
    of_gamma = [loss(x, gamma + step[:24]).imag * 1e20 for step in steps[:24]]
    for got, want in zip(op(**args), (of_x, of_gamma), strict=True):
        np.testing.assert_allclose(got.ravel(), want, rtol=1e-6, atol=1e-5)


@cases("shape", [(64, 300), (65, 300), (1000, 130), (2, 65536 + 37)])
def test_the_sums_have_one_order(shape):
    op.check_reproducible(**call(shape, F32))


def test_a_sum_of_no_rows_is_zero():
    assert op.check(**call((0, 3)))[1].tolist() == [0, 0, 0]
