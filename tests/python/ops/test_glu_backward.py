import numpy as np

from ops import glu_backward as op
from support import BF16, F16, F32, assert_same, cases, formats, signed, wrong
from support.activations import (
    SLOPE_ERROR,
    activate,
    assert_product,
    draw_halved,
    gate_and_partner,
    halving_faults,
    slope,
)
from support.compare import paired

DEFAULTS = dict(dim=-1, activation="silu", activate_left=True)


def call(half=(3, 8), dtype=F16, dim=-1, **changes):
    whole = list(half)
    whole[dim] *= 2
    return dict(grad=signed(half, dtype), x=signed(whole, dtype), dim=dim) | changes


def oracle(grad, x, **options):
    dim, function, left = (DEFAULTS | options).values()
    gate, partner = gate_and_partner(formats.widen(x), dim, left)
    halves = slope(function, gate) * partner, activate(function, gate)[0]
    dx = [half * formats.widen(grad) for half in halves[:: 1 if left else -1]]
    return formats.narrow(np.concatenate(dx, dim), x.dtype.name)


def assert_close(got, want, args):
    ((dx, _),) = paired(got, want)
    dim, function, left = (args.get(name, default) for name, default in DEFAULTS.items())
    gate, partner = gate_and_partner(args["x"], dim, left)
    of_gate, of_partner = gate_and_partner(dx, dim, left)
    assert_product(of_gate, slope(function, gate), SLOPE_ERROR, partner, args["grad"])
    assert_product(of_partner, *activate(function, gate), args["grad"])


SAMPLES = {
    "swiglu": call((2, 3, 37), BF16),
    "geglu": call((3, 3, 7), F32, dim=1, activation="gelu", activate_left=False),
}
OTHER_NAMES = ["npu_swiglu_backward", "npu_geglu_grad", "aclnnSwiGluGrad"]


def draw_call(draw):
    half, whole, dim = draw_halved(draw)
    tensors = dict(grad=draw.tensor("grad", half), x=draw.tensor("x", whole))
    return tensors | dict(dim=dim) | draw.choices("activation", "activate_left")


def faults(args, soc):
    yield from halving_faults(args)
    yield from wrong.longer(args, "grad")


def growing(view, n):
    return "grad", dict(grad=view("float16", n, 1), x=view("float16", n, 2))


def test_the_defaults_are_those_of_swiglu():
    assert_same(op(F32([2, 3]), F32([40, 0, 5, 8])), F32([10, 12, 80, 0]))


@cases("half", [(0, 8), (3, 0), (3, 10003), (5001, 3)])
def test_empty_long_and_tall(half):
    op.check_reproducible(**call(half))
