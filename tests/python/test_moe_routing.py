"""moe_init_routing, and moe_token_unpermute, which undoes it."""

import ml_dtypes
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import foothill
from support import (
    BF16,
    F16,
    F32,
    I8,
    I32,
    I64,
    OK,
    WIDTHS,
    assert_same,
    cases,
    every_value,
    factors,
    seeded,
    signed,
    uniform,
)
from support import moe_init_routing as route
from support import moe_token_unpermute as unpermute

FLOATS = [F32, F16, BF16]
STATIC = dict(quant_mode="static", scale=F32([17.5]), offset=F32([-0.5]))


def call(tokens=5, slots=3, width=8, experts=6, dtype=BF16, **changes):
    ids = uniform((tokens, slots), I32, -1, experts - 1)
    return dict(x=signed((tokens, width), dtype), expert_idx=ids, expert_num=experts) | changes


def test_worked_example():
    args = dict(x=F32([[1], [2], [3]]), expert_idx=I32([[3, 1], [0, 3], [1, 4]]), expert_num=5)
    rows, row_idx, totals, _ = route(**args)
    assert (rows.ravel().tolist(), totals.tolist()) == ([2, 1, 3, 1, 2, 3], [1, 3, 3, 5, 6])
    assert row_idx.tolist() == [3, 1, 0, 4, 2, 5]
    assert route(**args, row_idx_type="scatter")[1].tolist() == [2, 1, 4, 0, 3, 5]

    args |= dict(expert_start=1, expert_end=4)
    rows, row_idx, counts, _ = route(**args, group_list_type="counts")
    assert (rows.ravel().tolist(), counts.tolist()) == ([1, 3, 1, 2, 0, 0], [2, 0, 2])
    assert row_idx.tolist() == [2, 0, -1, 3, 1, -1]
    assert route(**args, group_list_type="pairs")[2].tolist() == [[1, 2], [3, 2], *[[0, 0]] * 3]


@cases("dtype", FLOATS)
def test_every_width(isa, dtype):
    for n in WIDTHS:
        args = call(2, 2, n, dtype=dtype)
        route.check(**args)
        route.check(**args, **STATIC)
        route.check(**args, quant_mode="dynamic")
        route.check(**args, quant_mode="dynamic", scale=signed((6, n), F32))
        unpermute.check(x=args["x"], row_idx=I32([1, 0, -1, 1]), probs=signed((2, 2), dtype))


@cases("dtype", [I8, np.uint8, ml_dtypes.float8_e4m3fn, ml_dtypes.float8_e5m2])
def test_quantized_rows_take_their_scales_along(dtype):
    route.check(**call(x=signed((5, 9), I8).view(dtype), scale=factors(5)))


@cases("dtype", [F16, BF16])
def test_dynamic_rows_are_those_of_dynamic_quant(isa, dtype):
    x = every_value(dtype).reshape(1024, 64)
    y, _, _, scale = route(x, np.zeros((1024, 1), I32), expert_num=1, quant_mode="dynamic")
    assert_same((y, scale), foothill.dynamic_quant(x)[:2])


@seeded
@given(st.data())
def test_random_routings(data):
    def draw(low, high):
        return data.draw(st.integers(low, high))

    def one_of(*choices):
        return data.draw(st.sampled_from(choices))

    experts, tokens = draw(1, 9), draw(0, 9)
    start = draw(0, experts - 1)
    end = draw(start + 1, experts)
    smoothing = dict(quant_mode="dynamic", scale=factors(one_of(1, end - start), 8))
    route.check(
        **call(tokens, draw(0, 4), 8, experts, expert_start=start, expert_end=end),
        **one_of({}, dict(scale=factors(tokens)), STATIC, smoothing),
        active_num=draw(-1, 30),
        group_list_type=one_of("totals", "counts", "pairs"),
        row_idx_type=one_of("gather", "scatter"),
    )


def test_same_bits_on_any_threads():
    args = call(90, 4, 1030, 40, expert_start=3, expert_end=30)
    route.check_reproducible(**args, quant_mode="dynamic", scale=factors(27, 1030))
    for tokens, width in (90, 1030), (1, 70001):
        pairs = dict(row_idx=uniform(tokens * 4, I32, -1, 8), probs=factors(tokens, 4))
        unpermute.check_reproducible(x=signed((9, width), BF16), **pairs)


def test_unpermuting_brings_each_token_back():
    args = call(expert_idx=uniform((5, 4), I32, 0, 5))
    rows, row_idx, _, _ = route(**args)
    assert_same(unpermute(rows, row_idx, np.full((5, 4), 0.25, F32)), args["x"])
    assert_same(unpermute(rows, row_idx), args["x"].repeat(4, axis=0))


def test_the_sum_is_in_float32_and_rounded_once(isa):
    x, ones = np.array([[256], [1]], BF16), np.ones((1, 3), BF16)
    assert unpermute(x, I32([0, 1, 1]), ones).item() == 258


def test_minus_one_adds_nothing_but_a_zero_weight_spreads_nan(isa):
    y = unpermute(F32([[2], [np.nan]]), I32([0, -1, 0, 1]), F32([[3, np.nan], [3, 0]]))
    assert_same(y, F32([[6], [np.nan]]))


@cases("rows, tokens, slots, width", [(0, 0, 2, 4), (3, 2, 0, 4), (3, 2, 2, 0), (0, 2, 1, 4)])
def test_empty_unpermute(rows, tokens, slots, width):
    row_idx = np.full(tokens * slots, rows - 1, I32)
    unpermute.check(x=signed((rows, width), F16), row_idx=row_idx, probs=factors(tokens, slots))


@cases(
    "verdict, args",
    [
        ("x", call(x=signed((5, 2, 4), F16))),
        ("x", call(width=0)),
        ("x", call(dtype=I8, quant_mode="dynamic")),
        ("x", call(dtype=np.uint8, soc="ascend910b")),
        ("expert_idx", call(expert_idx=np.zeros((4, 3), I32))),
        ("expert_idx", call(expert_idx=np.zeros((5, 3), I64))),
        ("expert_idx", call(expert_idx=np.full((5, 3), 6, I32))),
        ("expert_idx", call(expert_idx=np.full((5, 3), -2, I32))),
        ("expert_idx", call(expert_idx=np.broadcast_to(I32(0), (5, 2**30)))),
        ("expert_num", call(expert_num=-1)),
        ("expert_num", call(expert_num=10241)),
        (OK, call(expert_num=10240, group_list_type="pairs")),
        ("expert_num", call(expert_num=5121, group_list_type="pairs", soc="ascend910b")),
        ("expert_start", call(expert_start=6)),
        ("expert_end", call(expert_start=2, expert_end=2)),
        ("expert_end", call(expert_end=7)),
        ("active_num", call(active_num=-2)),
        ("scale", call(scale=factors(8))),
        ("scale", call(quant_mode="dynamic", scale=factors(5, 8))),
        ("scale", call(**STATIC | dict(scale=None))),
        ("offset", call(**STATIC | dict(offset=None))),
        ("offset", call(quant_mode="dynamic", offset=F32([0]))),
        ("quant_mode", call(quant_mode="mxfp8")),
    ],
)
def test_routing_refusals(verdict, args):
    route.expect(verdict, **args)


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
def test_unpermute_refusals(verdict, changes):
    args = dict(x=signed((3, 4), F16), row_idx=I32([0, 1, 2, 0]), probs=factors(2, 2))
    unpermute.refuses(verdict, **args | changes)


def test_the_number_of_experts_is_required():
    with pytest.raises(ValueError, match="expert_num is required"):
        foothill.moe_init_routing(np.ones((1, 2), np.float32), np.zeros((1, 1), np.int32))
