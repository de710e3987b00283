import ml_dtypes
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import foothill
from ops import dynamic_mx_quant, dynamic_quant, quantize
from ops import moe_init_routing as op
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
    replaced,
    seeded,
    signed,
    uniform,
    wrong,
)
from support.draw import FACTORS
from support.out import blank

MX_MODES = {
    "mxfp8_e5m2": dict(dst_type="float8_e5m2", scale_alg="round_up"),
    "mxfp8_e4m3fn": dict(dst_type="float8_e4m3fn", scale_alg="round_up"),
    "mxfp4": dict(dst_type="float4_e2m1"),
}
FLOATS = [F32, F16, BF16]
STATIC = dict(quant_mode="static", scale=F32([17.5]), offset=F32([-0.5]))


def call(tokens=5, slots=3, width=8, experts=6, dtype=BF16, **changes):
    ids = uniform((tokens, slots), I32, -1, experts - 1)
    return dict(x=signed((tokens, width), dtype), expert_idx=ids, expert_num=experts) | changes


def _group_list(counts, start, expert_num, group_list_type):
    if group_list_type != "pairs":
        return counts.cumsum() if group_list_type == "totals" else counts
    pairs = [[start + i, count] for i, count in enumerate(counts) if count]
    return np.array(pairs + [[0, 0]] * (expert_num - len(pairs)), np.int64)


def _expanded(x, scale, offset, quant_mode):
    """The row and the scale that each of some tokens gets."""
    if quant_mode == "none":
        return x, np.zeros(len(x), F32) if scale is None else scale
    if quant_mode == "static":
        return quantize.oracle(x, scale, offset, div_mode=False), np.zeros(len(x), F32)
    if quant_mode in MX_MODES:
        cuts = quant_mode != "mxfp4" and x.dtype == F16
        return dynamic_mx_quant.oracle(x, **MX_MODES[quant_mode], cuts_to_bfloat16=cuts)
    dst_type = "int4" if quant_mode == "int4" else "int8"
    return dynamic_quant.oracle(x, smooth_scales=scale, dst_type=dst_type)[:2]


def oracle(
    x,
    expert_idx,
    *,
    scale=None,
    offset=None,
    expert_num,
    expert_start=0,
    expert_end=-1,
    active_num=-1,
    quant_mode="none",
    group_list_type="totals",
    row_idx_type="gather",
):
    """Routes one pair of a token and an expert at a time."""
    ids = expert_idx.ravel().tolist()
    active = range(expert_start, expert_num if expert_end == -1 else expert_end)
    order = sorted(range(len(ids)), key=lambda p: ids[p] if ids[p] >= active.start else expert_num)
    rows = min(len(ids), active_num) if active_num > 0 else len(ids)

    def expanded(token, expert):
        if scale is None or quant_mode == "static":
            own = scale
        else:
            own = scale[token] if quant_mode == "none" else scale[expert % len(scale)]
        return _expanded(x[token], own, offset, quant_mode)

    y, y_scale = (np.zeros((rows, *a.shape[1:]), a.dtype) for a in expanded(slice(0), 0))
    row_idx = np.full(len(ids), -1, np.int32)
    for row, pair in enumerate(order):
        if ids[pair] not in active:
            break
        row_idx[pair] = row
        if row >= rows:
            continue
        token = pair // expert_idx.shape[1]
        (y[row],), (y_scale[row],) = expanded([token], ids[pair] - active.start)
    counts = np.array([ids.count(expert) for expert in active], np.int64)
    return (
        y,
        np.array(order, np.int32) if row_idx_type == "scatter" else row_idx,
        _group_list(counts, active.start, expert_num, group_list_type),
        y_scale,
    )


SAMPLES = {
    "copied": call(width=37, scale=factors(5), row_idx_type="scatter", group_list_type="pairs"),
    "static": call(width=37, scale=factors(1), offset=signed(1, F32), quant_mode="static"),
    "dynamic": call(
        width=37, scale=factors(3, 37), expert_start=1, expert_end=4, quant_mode="dynamic"
    ),
}
GPU_CALLS = [call(width=128, experts=5, quant_mode="dynamic")]
OTHER_NAMES = ["npu_moe_init_routing_v2"]


def draw_call(draw):
    args = draw.choices("quant_mode", "group_list_type", "row_idx_type")
    if draw.soc not in (None, "ascend950"):
        args["quant_mode"] = draw.one_of("none", "static", "dynamic")
    mode, experts = args["quant_mode"], draw.one_of(1, 2, 5, 9, 70)
    tokens, width = draw.shape((2, 2), multiple=2 if mode.endswith("4") else 1)
    if mode != "none" and draw.chance(0.9):  # The oracle quantizes a row at a time.
        tokens = min(tokens, draw.integer(1, 20))
    width, slots = width or 2, 1 if tokens > 40 else draw.integer(0, 4)
    start = draw.one_of(0, draw.integer(0, experts - 1))
    end = draw.one_of(experts, draw.integer(start + 1, experts))
    dtypes = None if mode == "none" else ["float32", "float16", "bfloat16"]
    int4_on_chip = mode == "int4" and draw.soc is not None
    if int4_on_chip:
        dtypes.remove("float16")
    args |= dict(
        x=draw.tensor("x", (tokens, width), among=dtypes),
        expert_idx=draw.tensor("expert_idx", (tokens, slots), (-1, experts - 1)),
        expert_num=experts,
        expert_start=start,
        expert_end=-1 if end == experts and draw.chance() else end,
        active_num=draw.one_of(-1, 0, draw.integer(1, tokens * slots + 2)),
    )
    if mode == "static":
        args |= dict(scale=draw.tensor("scale", 1), offset=draw.tensor("offset", 1))
    elif mode not in MX_MODES and draw.chance():
        smoothing_rows = 1 if int4_on_chip else draw.one_of(1, end - start)
        if draw.dtype("scale") == "uint8":
            pairs = -(-width // (32 if args["x"].dtype.kind in "iu" else 64))
            args["scale"] = draw.signed((tokens, pairs, 2), "uint8")
        else:
            shape = tokens if mode == "none" else (smoothing_rows, width)
            args["scale"] = draw.uniform(shape, "float32", *FACTORS)
    return args


def faults(args, soc):
    experts = args["expert_num"]
    yield from wrong.ranks(args, "x", 2, 2)
    yield from wrong.ranks(args, "expert_idx", 2, 2)
    yield from wrong.size(args, "x", 1, 0)
    yield from wrong.longer(args, "expert_idx", axis=0)
    yield from wrong.values("expert_num", -1, 0, 10241)
    yield from wrong.values("expert_start", -1, experts)
    yield from wrong.values("expert_end", -2, args["expert_start"], experts + 1)
    yield from wrong.values("active_num", -2)
    for expert in -2, experts:
        yield from wrong.entry(args, "expert_idx", -1, expert)
    if len(args["x"]):  # Without a token the parameters are not looked at.
        yield from wrong.longer(args, "scale", "offset")
        yield from wrong.values("offset", None if "offset" in args else np.ones(1, np.float32))


def growing(view, n):
    return "x", dict(x=view("int8", 1, n), expert_idx=view("int32", 1, 1), expert_num=1)


def multiplying(view, n):
    x, expert_idx = view("int8", 1, n * 4), view("int32", 1, n // 4)
    return "expert_idx", dict(x=x, expert_idx=expert_idx, expert_num=1)


def test_worked_example():
    args = dict(x=F32([[1], [2], [3]]), expert_idx=I32([[3, 1], [0, 3], [1, 4]]), expert_num=5)
    rows, row_idx, totals, _ = op(**args)
    assert (rows.ravel().tolist(), totals.tolist()) == ([2, 1, 3, 1, 2, 3], [1, 3, 3, 5, 6])
    assert row_idx.tolist() == [3, 1, 0, 4, 2, 5]
    assert op(**args, row_idx_type="scatter")[1].tolist() == [2, 1, 4, 0, 3, 5]

    args |= dict(expert_start=1, expert_end=4)
    rows, row_idx, counts, _ = op(**args, group_list_type="counts")
    assert (rows.ravel().tolist(), counts.tolist()) == ([1, 3, 1, 2, 0, 0], [2, 0, 2])
    assert row_idx.tolist() == [2, 0, -1, 3, 1, -1]
    assert op(**args, group_list_type="pairs")[2].tolist() == [[1, 2], [3, 2], *[[0, 0]] * 3]


@cases("dtype", FLOATS)
def test_every_width(isa, dtype):
    for n in WIDTHS:
        args = call(2, 2, n, dtype=dtype)
        op.check(**args)
        op.check(**args, **STATIC)
        op.check(**args, quant_mode="dynamic")
        op.check(**args, quant_mode="dynamic", scale=signed((6, n), F32))


@cases("dtype", [I8, np.uint8, ml_dtypes.float8_e4m3fn, ml_dtypes.float8_e5m2])
def test_quantized_rows_take_their_scales_along(dtype):
    op.check(**call(x=signed((5, 9), I8).view(dtype), scale=factors(5)))


@cases("dtype, pairs", [(ml_dtypes.float8_e4m3fn, 2), (np.uint8, 3)])
def test_mx_rows_take_their_scales_along(dtype, pairs):
    op.check(**call(x=signed((5, 70), I8).view(dtype), scale=signed((5, pairs, 2), np.uint8)))


@cases("mode", [*MX_MODES, "int4"])
@cases("dtype", FLOATS)
def test_low_bit_rows(dtype, mode):
    for width in 2, 96, 2090:
        op.check_reproducible(**call(3, 2, width, dtype=dtype, quant_mode=mode, expert_start=1))


def test_mx_float8_cuts_a_float16_magnitude_to_bfloat16():
    for dtype, byte in (F16, 127), (F32, 128):
        x, ids = np.array([[449]], dtype), I32([[0]])
        assert op(x, ids, expert_num=1, quant_mode="mxfp8_e4m3fn")[3].tolist() == [[[byte, 0]]]


@cases("dtype", [F16, BF16])
def test_dynamic_rows_are_those_of_dynamic_quant(isa, dtype):
    x = every_value(dtype).reshape(1024, 64)
    y, _, _, scale = op(x, np.zeros((1024, 1), I32), expert_num=1, quant_mode="dynamic")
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
    op.check(
        **call(tokens, draw(0, 4), 8, experts, expert_start=start, expert_end=end),
        **one_of({}, dict(scale=factors(tokens)), STATIC, smoothing),
        active_num=draw(-1, 30),
        group_list_type=one_of("totals", "counts", "pairs"),
        row_idx_type=one_of("gather", "scatter"),
    )


def test_same_bits_on_any_threads():
    args = call(90, 4, 1030, 40, expert_start=3, expert_end=30)
    op.check_reproducible(**args, quant_mode="dynamic", scale=factors(27, 1030))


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
        ("quant_mode", call(quant_mode="mxfp4", soc="ascend910b")),
        ("x", call(width=7, quant_mode="int4")),
        ("x", call(dtype=F16, quant_mode="int4", soc="ascend950")),
        ("scale", call(quant_mode="int4", scale=factors(6, 8), soc="ascend950")),
        ("scale", call(quant_mode="mxfp4", scale=factors(1, 8))),
        ("scale", call(scale=signed((5, 1, 2), np.uint8))),
        ("scale", call(dtype=I8, scale=signed((5, 2, 2), np.uint8))),
    ],
)
def test_refusals(verdict, args):
    op.expect(verdict, **args)


def test_the_number_of_experts_is_required():
    with pytest.raises(ValueError, match="expert_num is required"):
        op(np.ones((1, 2), np.float32), np.zeros((1, 1), np.int32))


def test_it_does_not_work_in_place():
    args = dict(x=signed((4, 8), F16), expert_idx=np.zeros((4, 1), I32), expert_num=1)
    op.refuses("out", **args, out=replaced(blank(op(**args)), {0: args["x"]}))
