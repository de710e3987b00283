import numpy as np

from ops import moe_init_routing
from ops import moe_token_unpermute as op
from support import (
    BF16,
    F16,
    F32,
    I8,
    I32,
    I64,
    WIDTHS,
    assert_same,
    cases,
    factors,
    formats,
    signed,
    uniform,
    wrong,
)
from support.draw import FACTORS


@np.errstate(all="ignore")
def oracle(x, row_idx, probs=None):
    """Adds one weighted row at a time, in float32."""
    if probs is None:
        probs = np.ones((len(row_idx), 1))
    y = np.zeros((len(probs), x.shape[1]), np.float32)
    for (token, slot), row in np.ndenumerate(row_idx.reshape(probs.shape)):
        if row != -1:
            y[token] += x[row].astype(np.float32) * np.float32(probs[token, slot])
    return formats.narrow(y, x.dtype.name)


SAMPLES = {
    "weighted": dict(
        x=signed((7, 37), F16), row_idx=uniform(12, I32, -1, 6), probs=factors(4, 3, dtype=BF16)
    )
}
GPU_CALLS = [dict(x=signed((5, 128), BF16), row_idx=uniform(15, I32, 0, 4), probs=factors(5, 3))]
OTHER_NAMES = ["npu_moe_token_unpermute"]


def draw_call(draw):
    (tokens, width), rows = draw.shape((2, 2)), draw.integer(0, 20)
    args, slots = dict(x=draw.awkward(draw.tensor("x", (rows, width)))), 1
    if draw.chance(0.7):
        slots = draw.integer(0, 2 if tokens > 40 else 8)
        args["probs"] = draw.tensor("probs", (tokens, slots), FACTORS)
    return args | dict(row_idx=draw.tensor("row_idx", tokens * slots, (-1, rows - 1)))


def faults(args, soc):
    yield from wrong.ranks(args, "x", 2, 2)
    yield from wrong.ranks(args, "row_idx", 1, 1)
    for row in -2, len(args["x"]):
        yield from wrong.entry(args, "row_idx", -1, row)
    if "probs" in args:
        yield from wrong.ranks(args, "probs", 2, 2)
        yield from wrong.longer(args, "row_idx")


def growing(view, n):
    return "x", dict(x=view("float16", 1, n), row_idx=view("int32", 1))


def multiplying(view, n):
    return "row_idx", dict(x=view("float16", 1, n), row_idx=view("int32", n))


@cases("dtype", [F32, F16, BF16])
def test_every_width(isa, dtype):
    for n in WIDTHS:
        op.check(x=signed((2, n), dtype), row_idx=I32([1, 0, -1, 1]), probs=signed((2, 2), dtype))


@cases("tokens, width", [(90, 1030), (1, 70001)])
def test_same_bits_on_any_threads(tokens, width):
    pairs = dict(row_idx=uniform(tokens * 4, I32, -1, 8), probs=factors(tokens, 4))
    op.check_reproducible(x=signed((9, width), BF16), **pairs)


def test_unpermuting_brings_each_token_back():
    args = dict(x=signed((5, 8), BF16), expert_idx=uniform((5, 4), I32, 0, 5), expert_num=6)
    rows, row_idx, _, _ = moe_init_routing(**args)
    assert_same(op(rows, row_idx, np.full((5, 4), 0.25, F32)), args["x"])
    assert_same(op(rows, row_idx), args["x"].repeat(4, axis=0))


def test_the_sum_is_in_float32_and_rounded_once(isa):
    x, ones = np.array([[256], [1]], BF16), np.ones((1, 3), BF16)
    assert op(x, I32([0, 1, 1]), ones).item() == 258


def test_minus_one_adds_nothing_but_a_zero_weight_spreads_nan(isa):
    y = op(F32([[2], [np.nan]]), I32([0, -1, 0, 1]), F32([[3, np.nan], [3, 0]]))
    assert_same(y, F32([[6], [np.nan]]))


@cases("rows, tokens, slots, width", [(0, 0, 2, 4), (3, 2, 0, 4), (3, 2, 2, 0), (0, 2, 1, 4)])
def test_empty(rows, tokens, slots, width):
    row_idx = np.full(tokens * slots, rows - 1, I32)
    op.check(x=signed((rows, width), F16), row_idx=row_idx, probs=factors(tokens, slots))


@cases(
    "verdict, changes",
    [
        ("x", dict(x=signed((3, 4), I8))),
        ("row_idx", dict(row_idx=I64([0, 1, 2, 0]))),
        ("row_idx", dict(row_idx=I32([0, 1, 2]))),
        ("row_idx", dict(row_idx=I32([0, 1, 3, 0]))),
        ("row_idx", dict(row_idx=I32([0, 1, -2, 0]))),
        ("probs", dict(probs=factors(4))),
    ],
)
def test_refusals(verdict, changes):
    args = dict(x=signed((3, 4), F16), row_idx=I32([0, 1, 2, 0]), probs=factors(2, 2))
    op.refuses(verdict, **args | changes)


def test_it_does_not_work_in_place():
    x = signed((4, 8), F16)
    op.refuses("out", x=x, row_idx=I32([0, 1, 2, 3]), out=x)
