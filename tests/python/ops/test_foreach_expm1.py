import os

import ml_dtypes
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from ops import foreach_expm1 as op
from support import (
    A2,
    A5,
    BF16,
    CHIPS,
    F16,
    F32,
    I8,
    I16,
    I32,
    KIRIN,
    OK,
    WIDTHS,
    assert_same,
    assert_within_ulps,
    bits,
    cases,
    describe,
    every_value,
    formats,
    no_soc_warnings,
    seeded,
    signed,
    uniform,
    wrong,
)
from support.layouts import LAYOUTS, copied

pytestmark = no_soc_warnings

MEMORY = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
every_dtype = cases("dtype", [F32, F16, BF16])


@np.errstate(all="ignore")
def oracle(x):
    """Computes in float64, and rounds once to each tensor's dtype."""
    return [formats.narrow(np.expm1(formats.widen(member)), member.dtype.name) for member in x]


def assert_close(got, want, args):
    assert_within_ulps(got, want)


SAMPLES = {
    describe(dtype): dict(x=[signed(shape, dtype) for shape in [(3, 2, 37), (131,), (5, 3)]])
    for dtype in (F32, BF16)
}
GPU_CALLS = [dict(x=[signed(shape, F32) for shape in [5000, (), 0]])]
OTHER_NAMES = ["torch._foreach_expm1"]


def draw_call(draw):
    shapes = [draw.shape((0, 8)) for _ in range(draw.integer(1, 4))]
    return dict(x=[draw.awkward(draw.tensor("x", shape)) for shape in shapes])


def faults(args, soc):
    yield from wrong.ranks(args, "x")
    if soc is not None:
        yield from wrong.values("x", args["x"][:1] * 257)


def growing(view, n):
    return "x", dict(x=[view("float32", 3), view("float32", n)])


@cases("dtype", [F16, BF16])
def test_every_half_precision_input(dtype):
    op.check_reproducible(x=[every_value(dtype)])


def test_float32_over_all_exponents():
    op.check_reproducible(x=[np.arange(0, 2**32, 8191).astype(np.uint32).view(F32)])


@cases("low, high", [(-20, 89), (-1.5, 1.5), (88, 88.8)])
def test_float32_densely(low, high):
    op.check_reproducible(x=[uniform(300_001, F32, low, high)])


def test_float32_where_the_range_reduction_steps(isa):
    centres = F32([k * np.log(2) / 2 for k in range(-60, 257) if k])
    op.check(x=[(centres.view(I32)[:, None] + np.arange(-64, 65, dtype=I32)).view(F32)])


@every_dtype
def test_every_width(isa, dtype):
    op.check(x=[signed(width, dtype) for width in WIDTHS])


@every_dtype
def test_special_values(isa, dtype):
    info = ml_dtypes.finfo(dtype)
    tiny = [0, float(info.smallest_subnormal), float(info.smallest_normal), 1e-8]
    unchanged = [*tiny, *(-float(value) for value in tiny), np.inf, np.nan]
    x = np.array([*unchanged, -np.inf, info.min, -200, -20, info.max] * 5, dtype)
    assert_same(op([x]), [np.array([*unchanged, -1, -1, -1, -1, np.inf] * 5, dtype)])


def test_no_cancellation_in_any_lane(isa):
    (y,) = op([F32([1e-8] * 17 + [-0.0, -np.inf, np.nan])])
    assert_same(y, F32([1e-8] * 17 + [-0.0, -1, np.nan]))


@cases("dtype, last", [(F32, 88.72283173), (F16, 11.0859375), (BF16, 88.5)])
def test_overflow_threshold(isa, dtype, last):
    x = np.array([last, last], dtype)
    bits(x)[1] += 1
    (y,) = op.check(x=[x])
    assert np.isposinf(y.astype(F32)).tolist() == [False, True]


def test_empty_members():
    assert_same(op([np.ones(1, F32), np.empty(0, F32)]), [F32([1.7182819]), F32([])])
    op.check(x=[np.empty((0, 3), F16), np.empty((2, 0), F16)])


@every_dtype
def test_every_rank(dtype):
    op.check(x=[signed((2, 1, 3, 1, 2, 2, 1, 5)[:rank], dtype) for rank in range(9)])


def test_work_is_split_across_ragged_members():
    sizes = [0, 200_003, 1, 0, *range(300), 70_001, 0]
    op.check_reproducible(x=[signed(size, F32) for size in sizes])


def test_one_tensor_may_appear_twice():
    x = signed(37, F32)
    op.check(x=[x, x, x[::-1]])


@every_dtype
def test_in_place(isa, dtype):
    # A tail that overlapped the last full vector would apply the function twice.
    x = [signed(width, dtype) for width in [*WIDTHS, 250_001]]
    x += [copied(signed((5, 37), dtype), layout((5, 37), dtype)) for layout in LAYOUTS.values()]
    want = op(x)
    assert op(x, out=x) is x
    assert_same(x, want)


def test_in_place_through_another_view_object():
    x = [signed(37, F32), signed(5, F32)]
    want = op(x)
    assert_same(op(x, out=[x[0][:], np.empty(5, F32)]), want)
    assert_same(x, [want[0], signed(5, F32)])


@cases("view", [np.flip, np.transpose])
def test_in_place_needs_the_same_view(view):
    x = signed((4, 4), F32)
    op.refuses("out", x=[x], out=[view(x)])


def test_in_place_needs_the_same_position_and_no_other_reader():
    a, b = signed(8, F32), signed(8, F32, seed=1)
    op.refuses("out", x=[a, b], out=[b, a])
    op.refuses("out", x=[a, a], out=[a, b])
    op.refuses("out", x=[a, a], out=[a, a])


@pytest.mark.skipif(MEMORY < 7 * 2**30, reason="the tensor takes 4 GiB")
@pytest.mark.exhaustive
def test_more_than_2_to_the_31_elements():
    x = np.empty(2**31 + 8, F16)
    bits(x).fill(bits(F16(1)))
    op([x], out=[x])
    assert bits(x).min() == bits(x).max() == bits(F16(1.71875))


@seeded
@given(st.lists(arrays(np.uint32, array_shapes(min_dims=0, min_side=0)), min_size=1, max_size=5))
def test_any_bits(patterns):
    op.check(x=[member.view(F32) for member in patterns])


@cases(
    "x",
    [
        [],
        None,
        [None],
        [signed(3, F32), signed(3, F16)],
        [signed(3, F16), signed(0, BF16)],
        [signed(3, F32), signed((1,) * 9, F32)],
        *([signed(3, dtype)] for dtype in (np.float64, I32, I16, I8, np.uint8)),
    ],
)
def test_bad_lists(x):
    op.refuses("x", x=x)


@cases("soc", [None, *CHIPS, "Kirin9030", "banana"])
@cases(
    "accepted_by, x",
    [
        (A2 + A5 + KIRIN, [signed(3, F32)]),
        (A2 + A5 + KIRIN, [signed(3, F16)] * 256),
        (A2 + A5, [signed(3, BF16)]),
        ((), [signed(3, F16)] * 257),
    ],
)
def test_chips(soc, accepted_by, x):
    if soc in ("ascend310p", "banana"):
        op.refuses("soc", x=x, soc=soc)
    else:
        op.expect(OK if soc is None or soc.lower() in accepted_by else "x", x=x, soc=soc)
