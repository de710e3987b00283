import re

import ml_dtypes
import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from oracle import formats
from support import (
    A2,
    A5,
    BF16,
    CHIPS,
    F16,
    F32,
    FLT_MAX,
    I8,
    I32,
    I64,
    KIRIN,
    OK,
    WIDTHS,
    assert_same,
    bits,
    cases,
    every_value,
    no_soc_warnings,
    seeded,
    signed,
    using,
)
from support import dynamic_quant as op

pytestmark = no_soc_warnings

# Each output type, and how many columns make one stored element.
DST_TYPES = {"int8": 1, "int4": 2, "int32": 8, "float8_e4m3fn": 1, "float8_e5m2": 1, "hifloat8": 1}
MODES = ["pertoken", "pertensor", "perchannel"]
every_dst_type = cases("dst_type", DST_TYPES)
every_mode = cases("mode", MODES)
both_dtypes = cases("dtype", [F16, BF16])
both_symmetries = cases("symmetric", [True, False])


def call(shape=(6, 32), dtype=F16, mode="pertoken", smooth=False, ends=None, **changes):
    args = dict(x=signed(shape, dtype), quant_mode=mode)
    if ends is not None:
        args["group_index"] = I32(ends)
        args["smooth_scales"] = signed((len(ends), shape[-1]), dtype, seed=1)
    elif smooth:
        args["smooth_scales"] = signed(shape[-2 if mode == "perchannel" else -1], dtype, seed=1)
    return args | changes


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
def test_each_short_row_of_a_full_bundle_has_its_own_scale(isa, symmetric):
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


@cases(
    "verdict, args",
    [
        ("x", call(dtype=F32)),
        ("x", call(dtype=I32)),
        ("x", call((32,))),
        ("x", call(())),
        ("x", call((1,) * 9)),
        ("x", call((0, 8), F32)),
        ("x", call(x=None)),
        ("smooth_scales", call(smooth_scales=signed(32, BF16))),
        ("smooth_scales", call(smooth_scales=signed(32, F32))),
        *(
            ("smooth_scales", call(smooth_scales=signed(s, F16)))
            for s in [1, 6, 31, (1, 32), (6, 32)]
        ),
        ("smooth_scales", call(mode="pertensor", smooth_scales=signed(6, F16))),
        ("smooth_scales", call(mode="perchannel", smooth_scales=signed(32, F16))),
        ("smooth_scales", call((2, 3, 32), mode="perchannel", smooth_scales=signed(6, F16))),
        ("smooth_scales", call(ends=[6], smooth_scales=signed(32, F16))),
        ("smooth_scales", call(ends=[2, 6], smooth_scales=signed((2, 31), F16))),
        ("smooth_scales", call((0, 8), smooth_scales=signed(4, F16))),
        ("group_index", call(ends=[2, 6], group_index=I64([2, 6]))),
        ("group_index", call(ends=[2, 6], group_index=I32([[2], [6]]))),
        ("group_index", call(ends=[6], group_index=np.array(6, I32))),
        *(
            ("group_index", call(ends=e))
            for e in ([], [6] * 1025, [-1, 6], [4, 3, 6], [2, 4], [2, 7])
        ),
        ("group_index", call(ends=[9, 6])),
        ("group_index", call((0, 8), ends=[1])),
        (OK, call((0, 8), ends=[0, 0])),
        ("group_index", call(mode="perchannel", smooth=True, group_index=I32([6]))),
        ("group_index", call(mode="perchannel", group_index=I32([6]))),
        # Without smooth_scales the table is not even looked at.
        (OK, call(group_index=I32([9, -1]))),
        (OK, call(group_index=I64([[9, -1]]))),
        *(("dst_type", call(dst_type=name)) for name in ("float4_e2m1", "float16", "banana", 99)),
        ("is_symmetrical", call(is_symmetrical="no")),
        *(("quant_mode", call(mode=mode)) for mode in ("perblock", "PerToken", "")),
        *(
            ("dst_type_max", call(dst_type=name, dst_type_max=top))
            for name in ("hifloat8", "int8")
            for top in (-1.0, 32769.0, np.inf, np.nan)
        ),
        ("soc", call(soc="banana")),
    ],
)
def test_arguments(verdict, args):
    op.expect(verdict, **args)


@cases(
    "first, second, args",
    [
        ("x", "dst_type", call((6, 31), dst_type="int4")),
        ("x", "dst_type", call((6, 36), dst_type="int32")),
        ("smooth_scales", "group_index", call(ends=[2, 6], smooth_scales=signed((3, 32), F16))),
    ],
)
def test_a_conflict_names_both_parameters(first, second, args):
    message = op.refuses(f"{first}|{second}", **args)
    assert {first, second} <= set(re.findall(r"\w+", message))


@cases("soc", [*CHIPS, "Ascend310P", "KirinX90"])
@cases(
    "parameter, accepted_by, args",
    [
        ("x", CHIPS, call()),
        ("x", A5 + A2, call(dtype=BF16)),
        ("x", A5 + A2 + KIRIN, call((6, 48))),
        *(("dst_type", A5 + A2, call(dst_type=name)) for name in ("int4", "int32")),
        *(("dst_type", A5, call(dst_type=n)) for n in ("float8_e4m3fn", "float8_e5m2", "hifloat8")),
        ("quant_mode", A5, call(mode="pertensor")),
        ("quant_mode", A5, call(mode="perchannel")),
        ("is_symmetrical", A5 + A2 + KIRIN, call(is_symmetrical=False)),
        ("smooth_scales", A5 + A2 + KIRIN, call(smooth=True)),
        ("group_index", A5 + A2 + KIRIN, call(group_index=I32([6]))),
        ("smooth_scales|group_index", A5 + A2 + KIRIN, call(ends=[2, 6])),
        ("dst_type_max", A5, call(dst_type_max=15.0)),
    ],
)
def test_chips(soc, parameter, accepted_by, args):
    op.expect(OK if soc.lower() in accepted_by else parameter, soc=soc, **args)
