"""The library's encoders against the oracle's tables, and those tables against outside facts."""

import ml_dtypes
import numpy as np

from ops import dequant_swiglu_quant, dynamic_quant
from support import BF16, F16, F32, I32, assert_same, bits, cases, every_value, formats

CASTS, cast = dequant_swiglu_quant.module.CASTS, dequant_swiglu_quant.module.cast

GATE = 64  # Its sigmoid is exactly 1 in float32.
ML_DTYPES = {
    "float8_e4m3fn": ml_dtypes.float8_e4m3fn,
    "float8_e5m2": ml_dtypes.float8_e5m2,
    "float4_e2m1": ml_dtypes.float4_e2m1fn,
    "float16": F16,
    "bfloat16": BF16,
}


def library_codes(values, dst_type, round_mode):
    """Feeds an even number of values, unchanged, to an encoder."""
    row = np.concatenate([values, np.full_like(values, GATE)])
    args = dict(x=row[None])
    if values.dtype == F32:
        args = dict(x=np.ones((1, row.size), I32), weight_scale=row)
    # Adding -0 changes nothing, whereas adding +0 would turn -0 into +0.
    args |= dict(quant_scale=F32([GATE]), quant_offset=F32([-0.0]))
    y, _ = dequant_swiglu_quant(**args, dst_type=dst_type, round_mode=round_mode)
    return formats.unpack(y, dst_type)[0]


def around_every_decision(name):
    """Each value of a format and each midpoint, with the float32 on either side of it."""
    grid = formats.grid(name)
    points = F32(np.concatenate([grid, (grid[1:] + grid[:-1]) / 2]))
    return np.concatenate([points, np.nextafter(points, -np.inf), np.nextafter(points, np.inf)])


@cases("dst_type, round_mode", CASTS)
@cases("dtype", [F16, BF16])
def test_every_16_bit_input(isa, dst_type, round_mode, dtype):
    # A quarter at a time for rows of ordinary length, then all as one long row.
    values = every_value(dtype)
    want = cast(values, dst_type, round_mode).astype(np.uint8)
    quarters = [library_codes(part, dst_type, round_mode) for part in np.split(values, 4)]
    assert_same(np.concatenate(quarters), want)
    assert_same(library_codes(values, dst_type, round_mode), want)


@cases("dst_type, round_mode", CASTS)
def test_float32_next_to_every_tie(isa, dst_type, round_mode):
    # The 4-bit types round to bfloat16 first, so its ties matter too.
    bfloat16 = around_every_decision("bfloat16")
    values = np.append(around_every_decision(dst_type), bfloat16[np.abs(bfloat16) < 1e6])
    values = np.append(values, np.zeros(values.size % 2, F32))
    want = cast(values, dst_type, round_mode).astype(np.uint8)
    assert_same(library_codes(values, dst_type, round_mode), want)


@cases(
    "dst_type, round_mode, value, code",
    [
        ("int8", "rint", -1e9, 0x80),
        ("int8", "rint", 127.5, 0x7F),
        ("int8", "rint", np.nan, 0),
        ("float8_e4m3fn", "rint", 465, 0x7E),
        ("float8_e4m3fn", "rint", -1e-9, 0x80),
        ("float8_e5m2", "rint", 61440, 0x7B),
        ("float8_e5m2", "rint", -np.inf, 0xFB),
        ("float8_e5m2", "rint", -np.nan, 0),
        ("hifloat8", "round", 40960, 0x6E),
        ("hifloat8", "round", 1.0625, 0x09),
        ("hifloat8", "round", 2.0**-23, 0x01),
        ("hifloat8", "round", -(2.0**-24), 0),
        ("float4_e2m1", "floor", 5.999, 7),
        ("float4_e2m1", "floor", 5.9, 6),
        ("float4_e2m1", "floor", -0.1, 9),
        ("float4_e2m1", "rint", 2.5, 4),
        ("float4_e2m1", "round", -2.5, 13),
        ("float4_e1m2", "ceil", -0.1, 8),
        ("float4_e1m2", "ceil", 0.01, 1),
        ("float4_e1m2", "trunc", -1.7, 14),
    ],
)
def test_known_codes(isa, dst_type, round_mode, value, code):
    values = F32([value, value])
    assert cast(values, dst_type, round_mode).tolist() == [code, code]
    assert library_codes(values, dst_type, round_mode).tolist() == [code, code]


@cases("dst_type", ["int8", "int4", "hifloat8", "float8_e5m2", "float8_e4m3fn"])
@cases("dtype", [F16, BF16])
def test_every_input_that_dynamic_quant_leaves_unscaled(isa, dst_type, dtype):
    values = every_value(dtype)
    x = values[np.abs(formats.widen(values)) <= formats.largest(dst_type)]
    _, scale, _ = dynamic_quant.check(x=x[None], dst_type=dst_type)
    assert scale.tolist() == [1]


def test_int4_packing(isa):
    x = F16([[1, -2, 3, -4, 5, -6, 7, -7]])
    assert dynamic_quant.check(x=x, dst_type="int4")[0].tobytes() == bytes.fromhex("e1c3a597")
    assert bits(dynamic_quant.check(x=x, dst_type="int32")[0]).tolist() == [[0x97A5C3E1]]


@cases("name", ML_DTYPES)
def test_oracle_agrees_with_ml_dtypes(name):
    dtype, table = np.dtype(ML_DTYPES[name]), formats.VALUES[name]
    codes = np.arange(len(table)).astype(f"u{dtype.itemsize}")
    assert_same(table, formats.widen(codes.view(dtype)))
    values = around_every_decision(name)
    assert_same(formats.encode(values, name).astype(codes.dtype), bits(values.astype(dtype)))


def test_oracle_tables_that_ml_dtypes_lacks():
    exponents = {0x01: -22, 0x07: -16, 0x08: 0, 0x10: 1, 0x18: -1, 0x20: 2, 0x30: -2, 0x40: 4}
    exponents |= {0x50: -4, 0x60: 8, 0x6E: 15, 0x70: -8, 0x7E: -15}
    table = formats.VALUES["hifloat8"]
    assert {code: np.log2(table[code]) for code in exponents} == exponents
    assert_same(table[[0, 0x2F, 0x6F, 0x80, 0xEF]], np.array([0, 15, np.inf, np.nan, -np.inf]))
    assert len(formats.grid("hifloat8")) == 253
    quarters = np.arange(8) / 4
    assert_same(formats.VALUES["float4_e1m2"], np.concatenate([quarters, -quarters]))
