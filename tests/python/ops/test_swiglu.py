import numpy as np

import foothill
from ops import swiglu as op
from support import (
    BF16,
    F16,
    F32,
    I8,
    I32,
    OK,
    WIDTHS,
    assert_same,
    assert_within_ulps,
    cases,
    every_value,
    formats,
    signed,
    wrong,
)


@np.errstate(all="ignore")
def oracle(x, *, dim=-1):
    """Computes in float64, and rounds once."""
    gate, partner = np.split(formats.widen(x), 2, axis=dim)
    return formats.narrow(gate / (1 + np.exp(-gate)) * partner, x.dtype.name)


def assert_close(got, want, args):
    """There is an exponential, and three roundings after it."""
    assert_within_ulps(got, want, float32_ulps=4)


SAMPLES = {
    "last": dict(x=signed((2, 3, 74), BF16)),
    "inner": dict(x=signed((3, 6, 7), F32), dim=1),
}
GPU_CALLS = [dict(x=signed((2, 5, 3, 128), BF16))]
OTHER_NAMES = ["npu_swiglu", "aclnnSwiglu"]


def draw_call(draw):
    shape = list(draw.shape((1, 8)))
    axis = draw.one_of(len(shape) - 1, draw.integer(0, len(shape) - 1))
    shape[axis] += shape[axis] % 2
    return dict(x=draw.tensor("x", shape), dim=draw.axis(axis, len(shape)))


def faults(args, soc):
    yield from wrong.ranks(args, "x", 1)
    yield from wrong.size(args, "x", args["dim"], args["x"].shape[args["dim"]] + 1)
    yield from wrong.axes("dim", args["x"])


def growing(view, n):
    return "x", dict(x=view("float16", n, 2))


def test_the_first_half_is_the_gate():
    assert_same(op(F32([40, 0, 3, 5])), F32([120, 0]))


@cases("dtype", [F32, F16, BF16])
def test_every_width(isa, dtype):
    for n in WIDTHS:
        op.check(x=signed((3, 2 * n), dtype))


@cases("dim", range(-3, 3))
def test_any_axis(isa, dim):
    op.check(x=signed((4, 6, 10), BF16), dim=dim)


@cases("shape", [(0, 8), (3, 0), (2,), (3, 100006), (5001, 6)])
def test_empty_long_and_tall(shape):
    op.check_reproducible(x=signed(shape, F16))


def test_every_float16_gate(isa):
    gates = every_value(F16)
    op.check(x=np.stack([gates, np.full_like(gates, 0.75)]), dim=0)


def test_it_is_the_activation_of_dequant_swiglu_quant(isa):
    x = signed((50, 2), BF16)
    _, scale = foothill.dequant_swiglu_quant(x, activate_left=True, quant_mode="dynamic")
    assert_same(np.abs(op(x.astype(F32))[:, 0]) / F32(127), scale)


@cases(
    "verdict, args",
    [
        ("x", dict(x=signed((2, 5), F16))),
        ("x", dict(x=signed((3, 4), F16), dim=0)),
        ("x", dict(x=signed((), F32))),
        ("x", dict(x=signed(4, I8))),
        ("x", dict(x=signed(4, I32))),
        ("dim", dict(x=signed((2, 4), F16), dim=2)),
        ("dim", dict(x=signed((2, 4), F16), dim=-3)),
        (OK, dict(x=signed((2, 4), F32), soc="ascend910b")),
    ],
)
def test_refusals(verdict, args):
    op.expect(verdict, **args)
