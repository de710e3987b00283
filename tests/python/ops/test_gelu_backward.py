import numpy as np

from ops import gelu_backward as op
from support import BF16, F16, F32, assert_same, cases, every_value, formats, signed, wrong
from support.activations import APPROXIMATIONS, SLOPE_ERROR, activate, assert_product, slope
from support.compare import paired

every_form = cases("approximate", APPROXIMATIONS)


def oracle(grad, x, *, approximate="none"):
    return formats.narrow(slope(APPROXIMATIONS[approximate], x) * formats.widen(grad), x.dtype.name)


def assert_close(got, want, args):
    ((dx, _),) = paired(got, want)
    function = APPROXIMATIONS[args.get("approximate", "none")]
    assert_product(dx, slope(function, args["x"]), SLOPE_ERROR, args["grad"])


SAMPLES = {"erf": dict(grad=signed((2, 3, 37), BF16, seed=1), x=signed((2, 3, 37), BF16))}
OTHER_NAMES = ["npu_gelu_backward", "npu_fast_gelu_backward"]


def draw_call(draw):
    shape = draw.shape((1, 8))
    grad, x = draw.tensor("grad", shape), draw.awkward(draw.tensor("x", shape))
    return dict(grad=grad, x=x, **draw.choices("approximate"))


def faults(args, soc):
    yield from wrong.longer(args, "grad")


def growing(view, n):
    return "grad", dict(grad=view("float16", n), x=view("float16", n))


@cases("function", ["silu", *APPROXIMATIONS.values()])
def test_the_oracles_slope_is_that_of_its_value(function):
    x, step = np.linspace(-8, 8, 161), 1e-6
    rise = activate(function, x + step)[0] - activate(function, x - step)[0]
    np.testing.assert_allclose(slope(function, x), rise / (2 * step), rtol=0, atol=1e-8)


@every_form
def test_float32_and_every_float16(approximate):
    grad, x = signed(30011, F32, seed=1), signed(30011, F32)
    op.check_reproducible(grad=grad, x=x, approximate=approximate)
    op.check(grad=np.full(2**16, 3, F16), x=every_value(F16), approximate=approximate)


@every_form
def test_the_ends(isa, approximate):
    x = F32([0, 3e38, -3e38, np.inf, -np.inf, np.nan])
    dx = op(np.full(6, 2, F32), x, approximate=approximate)
    assert_same(dx, F32([1, 2, 0, 2, 0, np.nan]))
