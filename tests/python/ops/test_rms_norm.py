import numpy as np

from ops import rms_norm as op
from support import (
    BF16,
    CHIPS,
    F16,
    F32,
    FLT_MAX,
    I32,
    OK,
    WIDTHS,
    assert_same,
    cases,
    every_value,
    formats,
    no_soc_warnings,
    signed,
    uniform,
    wrong,
)
from support.norms import (
    EDGE_ROWS,
    LONG_ROWS,
    assert_near_float64,
    draw_epsilon,
    draw_norm_shapes,
    fused_multiply_add,
    norm_faults,
    normalize,
    sum_of_squares,
)
from support.out import blank

pytestmark = no_soc_warnings


every_dtype = cases("dtype", [F32, F16, BF16])


def call(shape=(3, 8), dtype=F16, axes=1, **changes):
    return dict(x=signed(shape, dtype), gamma=signed(shape[-axes:], dtype, seed=1)) | changes


def oracle(x, gamma, *, epsilon=1e-6, unit_offset=False):
    y, rstd = normalize(x, 1 + gamma.astype(F32) if unit_offset else gamma, None, epsilon)
    return formats.narrow(y, x.dtype.name), rstd


SAMPLES = {
    "rows": call((2, 3, 37), BF16),
    "planes": call((3, 5, 61), F16, gamma=signed((5, 61), F32), epsilon=0.25),
    "long": call((2, 65536 + 37), F32),
}
GPU_CALLS = [call((9, 7168), BF16)]
OTHER_NAMES = ["npu_rms_norm", "aclnnRmsNorm"]


def draw_call(draw):
    shape, axes = draw_norm_shapes(draw, empty=True)
    x = draw.awkward(draw.tensor("x", shape))
    gamma = draw.awkward(draw.tensor("gamma", axes))
    return dict(x=x, gamma=gamma, epsilon=draw_epsilon(draw), **draw.choices("unit_offset"))


def faults(args, soc):
    yield from wrong.ranks(args, "x", 1)
    yield from wrong.shapes(args, "gamma", (1, *args["x"].shape))
    yield from norm_faults(args)


def growing(view, n):
    return "x", dict(x=view("float16", n // 8, 8), gamma=view("float16", 8))


def test_worked_example(isa):
    y, rstd = op(F32([[1, -7], [0, 0]]), F32([10, 1]), epsilon=39)
    assert_same(y[0], F32([1.25, -0.875]))
    assert_same(rstd[0], F32([0.125]))
    assert not y[1].any()


@every_dtype
def test_every_width(isa, dtype):
    for n in WIDTHS:
        op.check(**call((3, n), dtype))
        op.check(**call((3, n), dtype, gamma=signed(n, F32)))


@every_dtype
@cases("n", LONG_ROWS)
def test_the_sum_has_one_order(dtype, n):
    op.check_reproducible(**call((3, n), dtype))


@every_dtype
@cases("n", [1, 37, *LONG_ROWS])
def test_the_error_against_float64(dtype, n):
    args = call((3, n), dtype)
    assert_near_float64(*op(**args), **args)


def test_squares_are_added_with_one_rounding(isa):
    # Each partial sum takes two squares, and all but the first take zeros.
    x = np.zeros((500, 257), F32)
    x[:, [0, 256]] = signed((500, 2), F32)
    assert (sum_of_squares(x) != x[:, 0] ** 2 + x[:, 256] ** 2).any()
    op.check(x=x, gamma=np.ones(257, F32))


def test_the_oracles_multiply_add_does_not_round_twice():
    # The product is a tie in float32, and the addend is too small for float64 to keep.
    a, tiny = F32([1 + 2**-12] * 3), F32([2.0**-80, 0, -(2.0**-80)])
    below = 1 + 2**-11
    assert_same(fused_multiply_add(a, a, tiny), F32([below + 2**-23, below, below]))


@cases("rank", range(1, 9))
def test_every_rank_and_number_of_axes(rank):
    shape = (2, 1, 3, 2, 1, 2, 3, 10)[-rank:]
    for axes in range(1, rank + 1):
        _, rstd = op.check(**call(shape, axes=axes))
        assert rstd.shape == shape[: rank - axes] + (1,) * axes


@cases("dtype", [F16, BF16])
def test_every_value(isa, dtype):
    op.check(x=every_value(dtype).reshape(-1, 64), gamma=signed(64, dtype))


@cases("dtype", [F32, BF16])
@cases("epsilon", [0.0, 1e-45, 1e-6, FLT_MAX])
def test_edge_rows(isa, dtype, epsilon):
    for repeats in 1, 35:
        x = np.tile(EDGE_ROWS, repeats).astype(dtype)
        op.check(x=x, gamma=signed(2 * repeats, dtype), epsilon=epsilon)


def test_the_unit_offset_is_added_in_float32(isa):
    # In bfloat16, 1 + gamma would be 1, and so y would be x * rstd.
    args = call((3, 65536 + 37), BF16, gamma=uniform(65536 + 37, BF16, 0.001, 0.003))
    y, _ = op.check(**args, unit_offset=True)
    assert (y != op(**args | dict(gamma=1 + args["gamma"]))[0]).any()


def test_same_bits_on_any_threads():
    op.check_reproducible(**call((301, 1030), BF16))


@cases("soc", [None, "ascend910b"])
@cases("shape", [(0, 8), (2, 0, 8), (0, 0)])
def test_no_rows(soc, shape):
    assert not any(y.size for y in op.check(**call(shape), soc=soc))


def test_the_mean_of_no_values_is_zero():
    args = call((3, 0), epsilon=0.25)
    _, rstd = op(**args, out=blank(op.check(**args)))
    assert rstd.tolist() == [[2]] * 3


def test_it_does_not_work_in_place():
    args = call()
    op.refuses("out", **args, out=(args["x"], np.empty((3, 1), F32)))


@cases(
    "verdict, args",
    [
        ("x", call(dtype=I32)),
        ("x", call(x=signed((), F16))),
        ("gamma", call(gamma=signed(8, BF16))),
        ("gamma", call(dtype=F32, gamma=signed(8, F16))),
        *(("gamma", call(gamma=signed(shape, F16))) for shape in [(), 1, 3, (1, 8), (1, 3, 8)]),
        *(("epsilon", call(epsilon=value)) for value in (-1e-6, np.inf, np.nan, 1e39)),
        *((OK, call(soc=soc)) for soc in CHIPS),
    ],
)
def test_arguments(verdict, args):
    op.expect(verdict, **args)
