import ml_dtypes
import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from ops import dynamic_quant as op
from support import (
    BF16,
    F16,
    F32,
    FLT_MAX,
    I8,
    I32,
    WIDTHS,
    assert_same,
    bits,
    cases,
    every_value,
    formats,
    no_soc_warnings,
    seeded,
    signed,
    using,
)
from support.layouts import LAYOUTS, laid_out
from support.out import blank

from .calls import call

pytestmark = no_soc_warnings

# Each output type, and how many columns make one stored element.
DST_TYPES = {"int8": 1, "int4": 2, "int32": 8, "float8_e4m3fn": 1, "float8_e5m2": 1, "hifloat8": 1}
MODES = ["pertoken", "pertensor", "perchannel"]
every_dst_type = cases("dst_type", DST_TYPES)
every_mode = cases("mode", MODES)
both_dtypes = cases("dtype", [F16, BF16])
both_symmetries = cases("symmetric", [True, False])


def check_slices(slices, dtype, mode, **args):
    """Checks the rows of `slices` as separate slices, in whichever direction `mode` reduces."""
    x = np.array(slices, dtype)
    for part in {"pertoken": [x], "perchannel": [x.T.copy()], "pertensor": x[:, None]}[mode]:
        op.check(x=part, quant_mode=mode, **args)


def test_worked_example(isa):
    x = F16([[1, -2, 0.5, 4]])
    assert_same(op(x), (I8([[32, -64, 16, 127]]), F32([0.031496063]), None))
    want = I8([[0, -128, -22, 127]]), F32([0.023529414]), F32([-42.999985])
    assert_same(op(x, is_symmetrical=False), want)


@both_dtypes
@every_mode
@every_dst_type
@both_symmetries
def test_every_combination(isa, dtype, mode, dst_type, symmetric):
    for smooth in False, True:
        args = call((2, 3, 7, 88), dtype, mode, smooth)
        op.check(**args, dst_type=dst_type, is_symmetrical=symmetric)


@every_mode
@every_dst_type
@cases("dtype, smooth, symmetric", [(F16, False, True), (BF16, True, False)])
def test_every_width(isa, mode, dst_type, dtype, smooth, symmetric):
    for width in WIDTHS:
        if width % DST_TYPES[dst_type] == 0:
            args = call((3, width), dtype, mode, smooth)
            op.check(**args, dst_type=dst_type, is_symmetrical=symmetric)


@both_symmetries
def test_each_short_row_of_a_full_row_batch_has_its_own_scale(isa, symmetric):
    for width in range(8, 392, 8):
        x = signed((4100 // width, width), BF16)
        x *= (1.5 ** (np.arange(len(x)) % 7))[:, None].astype(BF16)
        op.check(x=x, is_symmetrical=symmetric)


@every_mode
@cases("sign", [1, -1])
def test_zero_is_not_forced_into_the_range(isa, mode, sign):
    # A tail padded with zeros would widen these ranges.
    for width in WIDTHS:
        x = sign * (20 + signed((3, width), F16))
        op.check(x=x, quant_mode=mode, is_symmetrical=False)


@both_symmetries
@cases("value", [100, -100, np.nan, np.inf])
def test_every_lane_reaches_the_range(isa, symmetric, value):
    x = signed((149, 149), F16)
    np.fill_diagonal(x, value)
    for mode in "pertoken", "perchannel":
        op.check(x=x, quant_mode=mode, is_symmetrical=symmetric)


@every_mode
@cases("rank", range(2, 9))
def test_every_rank(mode, rank):
    op.check(**call((2, 1, 3, 2, 1, 2, 3, 10)[-rank:], mode=mode, smooth=True))


@cases(
    "dst_type, spelling",
    [
        ("int8", 2),
        ("int8", I8),
        ("int4", 29),
        ("int32", 3),
        ("int32", np.dtype(I32)),
        ("hifloat8", 34),
        ("float8_e5m2", 35),
        ("float8_e5m2", ml_dtypes.float8_e5m2),
        ("float8_e4m3fn", 36),
    ],
)
def test_dst_type_spellings(dst_type, spelling):
    assert_same(op(**call(dst_type=spelling)), op(**call(dst_type=dst_type)))


@cases("repeats", [1, 11])
def test_ties_go_to_even(isa, repeats):
    y, _, _ = op(F16([[127, 0.5, 1.5, 2.5, -0.5, -1.5] * repeats]))
    assert y.tolist() == [[127, 0, 2, 2, 0, -2] * repeats]


@cases("dtype, mantissas", [(BF16, 128), (F16, 1024)])
@cases("dst_type", ["int8", "float8_e4m3fn"])
@both_symmetries
def test_division_is_exact_for_every_mantissa_of_the_peak(dtype, mantissas, dst_type, symmetric):
    # Multiplying by a reciprocal would move the quotients that lie next to a tie.
    peaks = bits(np.array(1, dtype)) + np.arange(mantissas, dtype=np.uint16)
    x = (peaks[:, None] - np.arange(1024, dtype=np.uint16)).view(dtype)
    x[:, 1::2] *= -1
    op.check_reproducible(x=x, dst_type=dst_type, is_symmetrical=symmetric)


@both_dtypes
@every_dst_type
@both_symmetries
def test_every_input_and_every_magnitude_of_scale(isa, dtype, dst_type, symmetric):
    # Neighbouring bit patterns share a slice, so scales run from subnormal to the largest.
    x = every_value(dtype).reshape(-1, 64)
    for mode in "pertoken", "perchannel":
        check_slices(x, dtype, mode, dst_type=dst_type, is_symmetrical=symmetric)


TINY, HUGE = 2.0**-133, 2.0**127 * (2 - 2.0**-7)  # The ends of bfloat16.
EDGE_SLICES = [
    [0, 0],
    [-0.0, -0.0],
    [0, -0.0],
    [-0.0, 0],
    [-0.0, 1],
    [0, -1],
    [-1e-20, 1],
    [3, 3],
    [-3, -3],
    [1e-12, 1e-12],
    [1e26, 1e26],
    [1e27, 1e27],
    [-HUGE, -HUGE],
    [TINY, TINY],
    [TINY, -TINY],
    [0, TINY],
    [-3 * TINY, 100 * TINY],
    [1e-36, -3e-37],
    [HUGE, -HUGE],
    [HUGE, -1e38],
    [HUGE, 1e38],
    [HUGE, -TINY],
    [np.nan, 1],
    [1, np.nan],
    [-np.nan, -1],
    [np.nan, np.nan],
    [np.nan, np.inf],
    [np.inf, 1],
    [np.inf, -1],
    [-np.inf, 1],
    [np.inf, -np.inf],
    [np.inf, np.inf],
    [-np.inf, -np.inf],
]


@every_mode
@both_symmetries
@cases(
    "dst_type, top",
    [
        *((name, 0.0) for name in DST_TYPES if name != "int32"),
        ("hifloat8", 0.25),
        ("hifloat8", 2e-6),
    ],
)
def test_edge_slices(isa, mode, symmetric, dst_type, top):
    args = dict(dst_type=dst_type, dst_type_max=top, is_symmetrical=symmetric)
    for repeats in 1, 35:
        check_slices(np.tile(EDGE_SLICES, (2, repeats)), BF16, mode, **args)


@every_mode
@both_symmetries
@cases("dst_type", ["int8", "float8_e5m2", "hifloat8"])
@cases("factor", [0, -0.0, -1, 1e30, -HUGE, 2.0**-16, 1e-30, TINY, np.inf, np.nan])
def test_edge_slices_smoothed(isa, mode, symmetric, dst_type, factor):
    smooth_scales = np.full(38, factor, BF16)
    args = dict(dst_type=dst_type, smooth_scales=smooth_scales, is_symmetrical=symmetric)
    check_slices(np.tile(EDGE_SLICES, 19), BF16, mode, **args)


@cases("dst_type, codes", [("int8", [127, 0x81]), ("float8_e4m3fn", [0x7E, 0xFE])])
def test_zero_row(isa, dst_type, codes):
    y, scale, _ = op(np.array([[0, -0.0], [1, -1]], BF16), dst_type=dst_type)
    assert bits(y).tolist() == [[0, 0], codes]
    assert bits(scale)[0] == 0


@cases(
    "value, y, scale, offset",
    [(0, 127, 1e-12, 127), (3, 0, 1e-12, -F32(3) / F32(1e-12)), (2.0**100, 0, 1, -(2.0**100))],
)
def test_constant_asymmetric_slice(value, y, scale, offset):
    got = op(np.full((1, 2), value, BF16), is_symmetrical=False)
    assert_same(got, (I8([[y, y]]), F32([scale]), F32([offset])))


def test_overflow_stays_finite():
    x = np.array([[HUGE, -HUGE]], BF16)
    smoothed = op(x, smooth_scales=np.full(2, 4, BF16))
    assert_same(smoothed, (I8([[127, -127]]), F32([FLT_MAX]) * (1 / F32(127)), None))
    assert_same(op(x, is_symmetrical=False)[1], 2 * (F32([HUGE]) * (1 / F32(255))))
    assert_same(op(x, dst_type="hifloat8", dst_type_max=0.25)[1], F32([FLT_MAX]))


@both_symmetries
@cases("top", [0.0, 9e-7, 2e-6, 0.3, 15, 31, 56.0, 224.0, 32768.0])
def test_dst_type_max(isa, symmetric, top):
    args = call(is_symmetrical=symmetric)
    op.check(**args, dst_type="hifloat8", dst_type_max=top)
    for dst_type in "int8", "float8_e4m3fn":
        unaffected = op(**args, dst_type=dst_type)
        assert_same(op(**args, dst_type=dst_type, dst_type_max=top), unaffected)


def test_dst_type_max_does_not_clamp():
    y, _, _ = op(F16([[5, -5]]), dst_type="hifloat8", dst_type_max=31)
    assert formats.decode(y, "hifloat8").tolist() == [[32, -32]]


@cases("mode", ["pertoken", "pertensor"])
@both_symmetries
@cases("ends", [[12], [5, 9, 12], [0, 0, 7, 7, 12, 12], [*range(1, 13)], [3] * 1023 + [12]])
def test_experts(isa, mode, symmetric, ends):
    op.check(**call((3, 4, 37), BF16, mode, ends=ends), is_symmetrical=symmetric)


# Shapes that select each way of splitting the work, all large enough for several threads.
STRATEGIES = [
    ("pertoken", (61, 4104), None),
    ("pertoken", (5, 50000), None),
    ("pertoken", (5, 50008), None),
    ("pertoken", (1, 250008), None),
    ("pertoken", (61, 4104), [0, 17, 17, 60, 61]),
    ("pertoken", (5, 50008), [2, 2, 5]),
    ("pertensor", (61, 4104), None),
    ("pertensor", (5, 50008), None),
    ("pertensor", (61, 4104), [0, 17, 17, 60, 61]),
    ("pertensor", (5, 50008), [2, 2, 5]),
    ("perchannel", (3, 41, 2056), None),
    ("perchannel", (1400, 200), None),
    ("perchannel", (2, 1401, 136), None),
    ("perchannel", (6007, 40), None),
    ("perchannel", (4001, 64), None),
]


@cases("mode, shape, ends", STRATEGIES)
@cases(
    "dtype, smooth, symmetric, dst_type",
    [
        (F16, False, True, "int8"),
        (BF16, True, True, "int32"),
        (BF16, False, False, "hifloat8"),
        (F16, True, False, "int4"),
    ],
)
def test_strategies(mode, shape, ends, dtype, smooth, symmetric, dst_type):
    args = call(shape, dtype, mode, smooth, ends)
    op.check_reproducible(**args, dst_type=dst_type, is_symmetrical=symmetric)


@cases("mode, shape, ends", STRATEGIES)
@cases(
    "symmetric, position, value",
    [(True, -1, -500), (False, 0, 500), (False, -1, -500), (True, 0, np.nan), (False, -1, np.nan)],
)
def test_partial_ranges_are_merged(mode, shape, ends, symmetric, position, value):
    args = call(shape, F16, mode, ends=ends, is_symmetrical=symmetric)
    args["x"].flat[position] = value
    with using(threads=3):
        op.check(**args)


@every_mode
@both_symmetries
@cases("shape", [(0, 128), (3, 0), (0, 0), (0, 4, 8), (2, 0, 8), (2, 4, 0)])
def test_empty(mode, symmetric, shape):
    for dst_type in "int8", "int4", "int32":
        args = call(shape, F16, mode, smooth=dst_type == "int4")
        op.check(**args, dst_type=dst_type, is_symmetrical=symmetric)


@seeded
@given(
    arrays(np.uint16, array_shapes(min_dims=2, max_dims=3, max_side=20)),
    st.sampled_from([F16, BF16]),
    st.sampled_from(MODES),
    st.sampled_from([name for name, columns in DST_TYPES.items() if columns == 1]),
    st.booleans(),
)
def test_any_bits(patterns, dtype, mode, dst_type, symmetric):
    op.check(x=patterns.view(dtype), quant_mode=mode, dst_type=dst_type, is_symmetrical=symmetric)


@seeded
@given(arrays(F16, (3, 21), elements=st.floats(-1024, 1024, width=16)))
def test_reconstruction_is_within_half_a_step(x):
    y, scale, _ = op(x)
    step = formats.widen(scale)[:, None]
    # The quotient is below 128, so rounding it to float32 costs at most 2^-18 of a step.
    assert (np.abs(y * step - x) <= (0.5 + 2.0**-18) * step).all()


def test_left_half_of_a_matrix(isa):
    x = signed((2, 16), F16)[:, :8]
    assert_same(op(x), op(x.copy()))


@cases("batch", [1, 3])
def test_a_wide_transposed_matrix_with_a_scale_per_channel(isa, batch):
    x = signed((batch, 5000, 70), F16).swapaxes(-1, -2)
    options = dict(quant_mode="perchannel", is_symmetrical=False)
    assert_same(op(x, **options), op(np.ascontiguousarray(x), **options))


@cases("layout", LAYOUTS)
def test_strided_inputs_on_several_threads(layout):
    x = signed((3, 101, 1030), F16)
    for mode in MODES:
        with using(threads=3):
            got = op(laid_out(layout, x), quant_mode=mode)
        assert_same(got, op(x, quant_mode=mode))


@cases(
    "args",
    [
        call((3, 0), is_symmetrical=False),
        call((0, 8), mode="pertensor"),
        call((2, 0, 8), mode="perchannel", is_symmetrical=False),
        dict(x=np.zeros((3, 37), BF16)),
        dict(x=np.full((3, 37), np.nan, BF16), is_symmetrical=False),
    ],
)
def test_out_is_filled_when_there_is_nothing_to_compute(args):
    want = op.check(**args)
    assert_same(op(**args, out=blank(want, 0x55)), want)
