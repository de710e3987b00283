import numpy as np

from ops import gelu as op
from support import BF16, F16, F32, assert_same, cases, every_value, formats, signed, uniform, wrong
from support.activations import APPROXIMATIONS, activate, assert_product
from support.compare import paired

every_form = cases("approximate", APPROXIMATIONS)


def oracle(x, *, approximate="none"):
    return formats.narrow(activate(APPROXIMATIONS[approximate], x)[0], x.dtype.name)


def assert_close(got, want, args):
    ((y, _),) = paired(got, want)
    assert_product(y, *activate(APPROXIMATIONS[args.get("approximate", "none")], args["x"]))


SAMPLES = {"erf": dict(x=signed((2, 3, 37), BF16))}
GPU_CALLS = [dict(x=signed((5, 4096), F16), approximate=form) for form in APPROXIMATIONS]
OTHER_NAMES = ["npu_gelu", "npu_fast_gelu", "aclnnGeluV2"]


def draw_call(draw):
    return dict(x=draw.awkward(draw.tensor("x", draw.shape((1, 8)))), **draw.choices("approximate"))


def faults(args, soc):
    yield from wrong.ranks(args, "x")


def growing(view, n):
    return "x", dict(x=view("float16", n))


@every_form
def test_float32_from_tail_to_tail(approximate):
    op.check_reproducible(x=uniform(30011, F32, -16, 16), approximate=approximate)
    op.check(x=uniform(3001, F32, -70, -16), approximate=approximate)


@every_form
@cases("dtype", [F16, BF16])
def test_every_value(approximate, dtype):
    op.check(x=every_value(dtype), approximate=approximate)


@every_form
def test_the_ends(isa, approximate):
    x = F32([0, -0.0, 3e38, -3e38, np.inf, -np.inf, np.nan])
    assert_same(op(x, approximate=approximate), F32([0, -0.0, 3e38, -0.0, np.inf, np.nan, np.nan]))


def test_a_scalar():
    assert op.check(x=np.array(30, F16)) == 30
