import numpy as np

from ops import add_rms_norm as op
from ops import rms_norm
from support import (
    BF16,
    CHIPS,
    F16,
    F32,
    I32,
    OK,
    WIDTHS,
    assert_same,
    bits,
    cases,
    every_value,
    formats,
    no_soc_warnings,
    signed,
    wrong,
)
from support.norms import (
    EDGE_ROWS,
    LONG_ROWS,
    assert_near_float64,
    draw_epsilon,
    draw_norm_shapes,
    norm_faults,
    normalize,
)
from support.out import blank

pytestmark = no_soc_warnings


every_dtype = cases("dtype", [F32, F16, BF16])


def call(shape=(3, 8), dtype=F16, axes=1, biased=False, **changes):
    args = dict(x1=signed(shape, dtype), x2=signed(shape, dtype, seed=1))
    args["gamma"] = signed(shape[-axes:], dtype, seed=2)
    if biased:
        args["beta"] = signed(shape[-axes:], dtype, seed=3)
    return args | changes


@np.errstate(all="ignore")
def oracle(x1, x2, gamma, *, beta=None, epsilon=1e-6):
    x = formats.narrow(np.add(x1.astype(F32), x2.astype(F32)), x1.dtype.name)
    y, rstd = normalize(x, gamma, beta, epsilon)
    return formats.narrow(y, x.dtype.name), rstd, x


SAMPLES = {
    "rows": call((2, 3, 37), BF16, biased=True),
    "planes": call((3, 5, 61), F32, axes=2, epsilon=0.25),
    "long": call((2, 65536 + 37), F16, biased=True),
}
GPU_CALLS = [call((9, 7168), BF16)]
OTHER_NAMES = ["npu_add_rms_norm", "aclnnAddRmsNorm"]


def draw_call(draw):
    shape, axes = draw_norm_shapes(draw, empty=draw.soc is None)
    args = {name: draw.awkward(draw.tensor(name, shape)) for name in ("x1", "x2")}
    args |= dict(gamma=draw.tensor("gamma", axes), epsilon=draw_epsilon(draw))
    if draw.chance():
        args["beta"] = draw.awkward(draw.tensor("beta", axes))
    return args


def faults(args, soc):
    yield from wrong.ranks(args, "x1", 1)
    yield from wrong.longer(args, "x2")
    yield from wrong.shapes(args, "gamma", (1, *args["x1"].shape))
    yield from norm_faults(args)


def growing(view, n):
    x = view("float16", n // 8, 8)
    return "x1", dict(x1=x, x2=x, gamma=view("float16", 8))


def test_worked_example(isa):
    got = op(F16([[3, -3]]), F16([[-2, -4]]), F16([10, 1]), beta=F16([1, 0]), epsilon=39)
    assert_same(got, (F16([[2.25, -0.875]]), F32([[0.125]]), F16([[1, -7]])))


def test_the_rounded_sum_is_normalized(isa):
    x1, x2 = np.array([[256]], BF16), np.array([[1]], BF16)
    _, rstd, x = op(x1, x2, x2[0], epsilon=0)
    assert (x.item(), rstd.item()) == (256, 1 / 256)


@every_dtype
def test_it_is_the_rms_norm_of_the_sum(isa, dtype):
    args = call((5, 300), dtype)
    y, rstd, x = op(**args)
    assert_same((y, rstd), rms_norm(x, args["gamma"]))


def test_beta_is_added_to_the_rounded_product(isa):
    # A fused multiply-add would leave a remainder.
    args = call((1, 70), F32)
    y, _, _ = op(**args, beta=-op(**args)[0][0])
    assert not bits(y).any()


def test_an_absent_beta_leaves_minus_zero(isa):
    y, _, _ = op(F32([[0, 1]]), F32([[0, 1]]), F32([-1, 1]))
    assert np.signbit(y[0, 0])


@every_dtype
@cases("biased", [False, True])
def test_every_width(isa, dtype, biased):
    for n in WIDTHS:
        op.check(**call((3, n), dtype, biased=biased))


@every_dtype
@cases("n", LONG_ROWS)
def test_the_sum_has_one_order(dtype, n):
    op.check_reproducible(**call((2, n), dtype, biased=True))


@every_dtype
@cases("n", [1, 37, *LONG_ROWS])
def test_the_error_against_float64(dtype, n):
    args = call((2, n), dtype, biased=True)
    assert_near_float64(*op(**args), args["gamma"], args["beta"])


@cases("dtype", [F16, BF16])
def test_every_value(isa, dtype):
    x1 = every_value(dtype).reshape(-1, 64)
    op.check(x1=x1, x2=np.roll(x1, 3), gamma=signed(64, dtype))


@cases("dtype", [F32, BF16])
@cases("epsilon", [0.0, 1e-6])
def test_edge_rows(isa, dtype, epsilon):
    x = np.tile(EDGE_ROWS, 35).astype(dtype)
    for x2 in x, x[::-1], np.zeros_like(x):
        op.check(x1=x, x2=x2, gamma=signed(70, dtype), epsilon=epsilon)


def test_same_bits_on_any_threads():
    op.check_reproducible(**call((301, 1030), BF16, biased=True))


@cases("shape", [(0, 8), (3, 0)])
def test_an_empty_input_is_refused_only_on_a_chip(shape):
    args = call(shape, biased=True)
    want = op.check(**args)
    assert_same(op(**args, out=blank(want, 0x55)), want)
    op.refuses("x1", **args, soc="ascend910b")


@cases(
    "verdict, args",
    [
        ("x1", call(dtype=I32)),
        ("x2", call(x2=signed((3, 8), BF16))),
        *(("x2", call(x2=signed(shape, F16))) for shape in [8, (1, 8), (1, 3, 8)]),
        ("gamma", call(gamma=signed(8, F32))),
        *(("gamma", call(gamma=signed(shape, F16))) for shape in [(), 1, (1, 8)]),
        ("beta", call(beta=signed(8, F32))),
        *(("beta", call(beta=signed(shape, F16))) for shape in [1, (3, 8)]),
        *((OK, call(soc=soc)) for soc in CHIPS),
    ],
)
def test_arguments(verdict, args):
    op.expect(verdict, **args)
