import foothill
from ops import geglu as op
from support import BF16, F16, F32, assert_same, cases, formats, signed
from support.activations import (
    APPROXIMATIONS,
    activate,
    assert_product,
    draw_halved,
    gate_and_partner,
    halving_faults,
)
from support.compare import paired


def exactly(x, *, dim=-1, approximate="tanh", activate_left=False, soc=None):
    """Returns the activated gates in float64, the bound on their error, and the partners."""
    gate, partner = gate_and_partner(x, dim, activate_left)
    return *activate(APPROXIMATIONS[approximate], gate), partner


def oracle(x, **options):
    value, _, partner = exactly(x, **options)
    return tuple(formats.narrow(y, x.dtype.name) for y in (value * formats.widen(partner), value))


def assert_close(got, want, args):
    (y, _), (activated, _) = paired(got, want)
    value, error, partner = exactly(**args)
    assert_product(y, value, error, partner)
    assert_product(activated, value, error)


SAMPLES = {
    "last": dict(x=signed((2, 3, 74), BF16)),
    "inner": dict(x=signed((3, 6, 7), F32), dim=1, approximate="none", activate_left=True),
}
OTHER_NAMES = ["npu_geglu", "aclnnGeGluV3"]


def draw_call(draw):
    _, whole, dim = draw_halved(draw)
    return dict(x=draw.tensor("x", whole), dim=dim, **draw.choices("approximate", "activate_left"))


def faults(args, soc):
    yield from halving_faults(args)


def growing(view, n):
    return "x", dict(x=view("float16", n, 2))


def test_the_second_half_is_the_gate():
    assert_same(op(F32([3, 5, 40, 0])), (F32([120, 0]), F32([40, 0])))


@cases("approximate", APPROXIMATIONS)
def test_it_has_the_bits_of_gelu(approximate):
    x = signed((5, 2, 37), F32)
    y, activated = op(x, dim=1, approximate=approximate)
    assert_same(activated, foothill.gelu(x[:, 1:], approximate=approximate))
    assert_same(y, activated * x[:, :1])


@cases("shape", [(0, 8), (3, 0), (3, 20006), (5001, 6)])
def test_empty_long_and_tall(shape):
    op.check_reproducible(x=signed(shape, F16))
