import ml_dtypes
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ops import dequant_swiglu_quant as op
from support import (
    BF16,
    F16,
    F32,
    FLT_MAX,
    I8,
    I32,
    I64,
    WIDTHS,
    assert_same,
    bits,
    cases,
    every_value,
    factors,
    formats,
    map_arrays,
    no_soc_warnings,
    seeded,
    signed,
    using,
)
from support.layouts import LAYOUTS, guarded, laid_out
from support.out import blank

from .calls import CASTS, COUNTS, DST_TYPES, bias, call, static

pytestmark = no_soc_warnings

MODES = range(4)


@cases(
    "mode, y, scale",
    [
        (0, [-127, 3], 0.472441),
        (1, [127, 0], 0.110235),
        (2, [-127, 23], 0.110235),
        (3, [-127, 9], 0.165354),
    ],
)
def test_worked_example(isa, mode, y, scale):
    args = dict(weight_scale=np.ones(4, F32), quant_mode="dynamic", activate_left=True)
    got = op.check(x=I32([[20, 1, -3, 2]]), swiglu_mode=mode, **args)
    assert got[0].tolist() == [y]
    assert got[1].tolist() == pytest.approx([scale], rel=1e-5)


def test_mode_1_pairs_neighbours_not_halves():
    args = dict(weight_scale=np.ones(4, F32), quant_mode="dynamic", activate_left=True)
    args |= dict(x=I32([[20, 1, -3, 2]]), clamp_limit=10, glu_alpha=1, glu_bias=0)
    assert op(swiglu_mode=1, **args)[0].tolist() == [[127, -4]]
    assert op(swiglu_mode=2, **args)[0].tolist() == [[-127, 6]]


def test_defaults_are_static_int8_with_the_gate_on_the_right():
    assert_same(op(F16([[0.5, -0.25, 64, 32]])), (I8([[32, -8]]), F32([0])))


def test_a_static_scale_of_zero_gives_the_code_zero(isa):
    y, _ = op(F16([[1, 1, 64, 64]]), quant_scale=F32([0, 2]), quant_offset=F32([5, 5]))
    assert_same(y, I8([[0, 37]]))


@cases("dtype", [I32, F16, BF16])
@cases("mode", MODES)
@cases("left", [False, True])
def test_activations(isa, dtype, mode, left):
    args = call((3, 5, 150), dtype, swiglu_mode=mode, activate_left=left)
    op.check(**args)
    op.check(**args, clamp_limit=2.5, glu_alpha=-0.75, glu_bias=-0.3)
    op.check(**args, clamp_limit=FLT_MAX, glu_alpha=0.0, glu_bias=0.0)


@cases("dtype", [I32, F16, BF16])
@cases("mode", MODES)
def test_every_width(isa, dtype, mode):
    for n in WIDTHS:
        args = call((3, 2 * n), dtype, swiglu_mode=mode)
        op.check(**args, quant_scale=factors(n))
        op.check(**args | static(n))


@cases("dst_type, round_mode", DST_TYPES.items())
def test_every_width_of_each_output_type(isa, dst_type, round_mode):
    for n in WIDTHS:
        if n % 2 == 0 or not dst_type.startswith("float4"):
            op.check(**call((3, 2 * n), F16), dst_type=dst_type, round_mode=round_mode)


@cases("dtype", [I32, F32, F16, BF16])
def test_bias(isa, dtype):
    for n in WIDTHS:
        op.check(**call((3, 2 * n), bias=bias(2 * n, dtype=dtype)))
    op.check(**call(bias=bias(64, dtype=dtype), activation_scale=None))
    op.check(**call(groups=COUNTS, bias=bias(3, 64, dtype=dtype)))


@cases("dst_type, round_mode", CASTS)
@cases(
    "scaling",
    [
        {},
        dict(quant_scale=factors(1)),
        dict(quant_scale=signed(70, F32)),
        dict(quant_mode="static"),
        dict(quant_mode="static", quant_scale=signed(70, F32)),
        static(1),
        static(70),
    ],
)
def test_quantization(isa, dst_type, round_mode, scaling):
    op.check(**call((9, 140), **scaling), dst_type=dst_type, round_mode=round_mode)


@cases(
    "dst_type, spelling",
    [
        ("int8", 2),
        ("int8", I8),
        ("int8", np.dtype(I8)),
        ("hifloat8", 34),
        ("float8_e5m2", 35),
        ("float8_e4m3fn", 36),
        ("float8_e4m3fn", ml_dtypes.float8_e4m3fn),
        ("float4_e2m1", 40),
        ("float4_e1m2", 41),
    ],
)
def test_dst_type_spellings(dst_type, spelling):
    args = call(round_mode=DST_TYPES[dst_type])
    assert_same(op(**args, dst_type=spelling), op(**args, dst_type=dst_type))


def test_int32_bias_is_a_wrapping_integer_sum(isa):
    # Converting first would lose the 1 in the first column and keep the sign in the second.
    x, added = I32([[2**24 + 1, 2**31 - 1, 64, 64]]), I32([-(2**24), 1, 0, 0])
    y, _ = op(x, bias=added, weight_scale=F32([1, 2**-31, 1, 1]))
    assert y.tolist() == [[64, -64]]


@cases("dtype", [F16, BF16])
def test_sigmoid_is_accurate_for_every_gate(isa, dtype):
    # With one output per row, the scale shows the activation to five digits.
    gates = every_value(dtype)
    wide = formats.widen(gates)
    gates = gates[(wide > -80) & (np.abs(wide) > 1e-30) & np.isfinite(wide)]
    op.check(x=np.stack([np.ones_like(gates), gates], axis=1), quant_mode="dynamic")


@cases("mode", MODES)
@cases("gate", [-200, -1e4, -3e38])
def test_very_negative_gate_gives_zero(isa, mode, gate):
    x = np.array([[gate, 3]], BF16)
    got = op(x, quant_mode="dynamic", activate_left=True, swiglu_mode=mode)
    assert_same(got, (I8([[0]]), F32([0])))


@cases("dst_type, round_mode", CASTS)
def test_zero_row_has_zero_codes_and_scale(isa, dst_type, round_mode):
    args = call((3, 76), BF16, dst_type=dst_type, round_mode=round_mode)
    args["x"][1, :38] = 0  # The gates have both signs, so some of the products are -0.
    y, scale = op.check(**args)
    assert not bits(y[1]).any()
    assert bits(scale)[1] == 0


@cases("value", [np.nan, np.inf, -np.inf])
def test_a_non_finite_row_leaves_the_others_alone(isa, value):
    args = call((3, 74), F16)
    y, scale = op(**args)
    args["x"][1, ::5] = value
    assert_same(tuple(array[::2] for array in op(**args)), (y[::2], scale[::2]))


@cases("rank", range(2, 9))
def test_every_rank_and_split(rank):
    shape = (4, 2, 6, 2, 2, 2, 2, 10)[-rank:]
    for axis in range(-rank, rank):
        op.check(**call(shape, activate_dim=axis))


@cases("dtype", [I32, F16])
@cases("mode", MODES)
@cases("axis", [0, 1, -2])
def test_inner_split(isa, dtype, mode, axis):
    args = call((2, 6, 4, 21), dtype, activate_dim=axis, swiglu_mode=mode, bias=bias(21))
    op.check(**args, quant_scale=factors(21), activate_left=True)
    op.check(**args | static(21))


def test_inner_split_packs_along_the_last_axis(isa):
    y, scale = op.check(**call((2, 6, 3, 22), activate_dim=1, dst_type="float4_e1m2"))
    assert (y.shape, scale.shape) == ((2, 3, 3, 11), (2, 3, 3))


@cases("dtype", [I64, I32])
@cases(
    "table",
    [
        [12],
        [5, 4, 3],
        [0, 7, 0, 0, 5, 0],
        [3, -4, 9],
        [2, 3],
        [0, 0],
        [1] * 12 + [0] * 8,
        [[0, 12]],
        [[2, 5], [0, 4], [1, 3]],
        [[1, 2], [1, 3], [0, 1]],
        [[1, 4], [99, 0], [-7, -1], [3, 8]],
    ],
)
def test_groups(isa, table, dtype):
    g = len(table)
    args = call((3, 4, 70), groups=dtype(table), bias=bias(g, 70, dtype=I32))
    op.check(**args, quant_scale=factors(g, 35))
    for shape in (g, 35), (g,), (g, 1):
        op.check(**args | static(*shape))
    op.check(**call((12, 70), BF16, dtype(table), quant_scale=factors(g, 35), swiglu_mode=1))


@cases("scaling", [{}, static(1, 64)])
def test_rows_past_the_groups_are_zero_whatever_they_hold(isa, scaling):
    args = call((4, 128), groups=[1], activate_left=True, **scaling)
    clean = op.check(**args)
    args["activation_scale"][1:] = np.nan
    y, scale = op(**args)
    assert_same((y, scale), clean)
    assert y[0].any()
    assert not y[1:].any()
    assert not bits(scale[1:]).any()


def test_cumulative_sums_are_not_taken_for_counts():
    assert "rows" in op.refuses("group_index", **call((3, 64), groups=[1, 3]))


@cases(
    "args",
    [
        call((0, 128)),
        call((0, 128), F16),
        call((2, 0, 128), BF16, dst_type="float4_e2m1"),
        call((0, 128), **static(64)),
        call((0, 128), groups=[0, 0]),
        call((2, 0, 5), activate_dim=1),
    ],
)
def test_no_rows(args):
    y, scale = op.check(**args)
    assert y.size == scale.size == 0


@cases(
    "args",
    [
        call((301, 1030), bias=bias(1030), quant_scale=factors(515)),
        call((301, 1030), BF16, swiglu_mode=1, dst_type="float8_e4m3fn"),
        call((301, 1032), F16, swiglu_mode=3, dst_type="float4_e2m1", **static(516)),
        call((301, 1030), groups=[0, 97, 1, 0, 150], swiglu_mode=2, quant_scale=factors(5, 515)),
        call((301, 1030), groups=[[1, 140], [0, 21], [1, 140]], **static(3)),
        call((7, 10, 9, 515), activate_dim=1, dst_type="hifloat8", round_mode="round"),
        # Either side of the longest row that is kept whole between the two passes.
        call((3, 2 * 32768), BF16),
        call((3, 2 * 32769), bias=bias(2 * 32769, dtype=I32), quant_scale=factors(32769)),
        call((3, 2 * 32769), F16, swiglu_mode=1, **static(32769)),
        call((3, 2 * 70002), groups=[1, 1], swiglu_mode=1, dst_type="float4_e1m2"),
        call((4, 32771), activate_dim=0, swiglu_mode=2),
    ],
)
def test_same_bits_everywhere(args):
    op.check_reproducible(**args)


@cases("column", [0, 32767, 32768, 70000])
def test_long_row_finds_its_peak(isa, column):
    args = call((1, 2 * 70001), F16)
    args["x"][0, [column, 70001 + column]] = 64
    y, _ = op.check(**args)
    assert y[0, column] == 127


@seeded
@given(st.lists(st.integers(-1, 4), min_size=1, max_size=6), st.integers(1, 80), st.integers(0, 3))
def test_a_group_equals_a_call_on_its_rows(counts, n, mode):
    args = call((24, 2 * n), groups=counts, swiglu_mode=mode, quant_scale=factors(len(counts), n))
    y, scale = op(**args)
    start = 0
    for group, count in enumerate(counts):
        rows = slice(start, start + max(count, 0))
        part = {name: args[name][rows] for name in ("x", "activation_scale")}
        part |= {name: args[name][group] for name in ("weight_scale", "quant_scale")}
        assert_same(op(**args | part | dict(group_index=None)), (y[rows], scale[rows]))
        start = rows.stop


@cases("groups", [1, 3, 60])
@cases("dtype", [I64, I32])
@cases("paired", [False, True])
def test_group_table_ending_at_a_guard_page(isa, groups, dtype, paired):
    # Rows remain after the last group, which tempts a kernel to look for another.
    table = np.array([[g, 2] if paired else 2 for g in range(groups)], dtype)
    args = call((2 * groups + 3, 64), groups=table, quant_scale=factors(groups, 32))
    op.check(**map_arrays(guarded, args), activate_left=True)


@cases("layout", LAYOUTS)
def test_strided_inputs_on_several_threads(layout):
    x = signed((3, 101, 1030), F16)
    with using(threads=3):
        got = op(laid_out(layout, x), quant_mode="dynamic")
    assert_same(got, op(x, quant_mode="dynamic"))


@cases("args", [call((0, 128)), call(groups=[0, 0])])
def test_out_is_filled_when_there_is_nothing_to_compute(args):
    want = op.check(**args)
    assert_same(op(**args, out=blank(want, 0x55)), want)
