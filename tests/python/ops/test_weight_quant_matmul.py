import numpy as np

from ops import weight_quant_matmul as op
from support import (
    BF16,
    F16,
    F32,
    I8,
    I32,
    I64,
    OK,
    assert_same,
    cases,
    every_value,
    factors,
    low_bit,
    signed,
    uniform,
    wrong,
)
from support.formats import VALUES
from support.low_bit import SIZES, U8, check_layouts, codes, decoded, is_4_bit
from support.process import python

FORMATS = "int8", "int4", "float8_e4m3fn", "float8_e5m2", "hifloat8", "float4_e2m1", "float4_e1m2"


@np.errstate(all="ignore")
def dequantized(w, scale, offset, dtype, group_size=0):
    def by_row(parameter):
        rows = np.atleast_2d(low_bit.scale_values(parameter)).astype(F32)
        return rows.repeat(group_size or len(w) // len(rows), 0)[: len(w)]

    w = w.astype(F32)
    if offset is not None:
        w = (w + by_row(offset)).astype(F16 if dtype == F16 else F32)
    return (w.astype(F32) * by_row(scale)).astype(dtype).astype(float)


def in_float64(x, weight, scale, *, group_list=None, offset=None, bias=None, group_size=0,
               weight_format="auto", packed_axis=-1, group_list_type="totals", each=np.asarray,
               **_):  # fmt: skip
    """Computes the formula, after `each` has been applied to every operand."""

    def product(rows, w, scale, offset, bias):
        y = each(x[rows].astype(float)) @ each(dequantized(w, scale, offset, x.dtype, group_size))
        return y if bias is None else y + each(bias.astype(float))

    weight = decoded(weight, low_bit.format_of(weight, weight_format), packed_axis)
    parameters = dict(scale=scale, offset=offset, bias=bias)
    return low_bit.by_expert(product, len(x), weight, group_list, group_list_type, **parameters)


@np.errstate(all="ignore")
def oracle(x, weight, scale, **options):
    return in_float64(x, weight, scale, **options).astype(x.dtype)


def assert_close(got, want, args):
    exact, magnitude = in_float64(**args), in_float64(**args, each=np.abs)
    low_bit.assert_within_bound(got, want, exact, magnitude, args["x"].shape[1] + 2)


def call(name="int8", dtype=BF16, rows=3, k=64, n=8, axis=-1, size=0, lead=(), **changes):
    shape = (*lead, -(-k // size) if size else 1, n)
    weight = codes((*lead, k, n), name, axis, largest=128)
    args = dict(x=signed((rows, k), dtype), weight=weight, scale=uniform(shape, dtype, -0.1, 0.1))
    if "float4" not in name:
        args["offset"] = signed(shape, dtype) if size else uniform(shape, I8, -9, 9).astype(dtype)
    given = low_bit.format_argument(name, weight.dtype)
    return args | dict(weight_format=given, packed_axis=axis, group_size=size) | changes


SAMPLES = {
    "int8": call(k=40, n=70, bias=signed(70, F32)),
    "int4 experts": call("int4", F16, 5, 40, 6, -2, 32, (2,), group_list=I64([1, 4])),
}
TABLES = ["group_list"]


def draw_call(draw):
    dtype = draw.dtype("x")
    name = draw.one_of(*FORMATS[: 2 if draw.soc in ("ascend910b", "ascend910_93") else None])
    storage = np.dtype(I32) if is_4_bit(name) and draw.chance() else low_bit.storage_of(name)
    step = 2 * storage.itemsize if is_4_bit(name) else 1
    rows, k, n = low_bit.draw_sizes(draw, step, step)
    lead, args = low_bit.draw_weight(draw, rows, k, n, name, storage, largest=128)
    size = draw.one_of(0, 0, 32, 96, 0 if draw.soc else 5) if k else 0
    shape = (*lead, *((-(-k // size), n) if size else draw.one_of((n,), (1,), (1, n))))
    is_e8m0 = draw.dtype("scale") == "uint8"
    args |= dict(x=draw.signed((rows, k), dtype), group_size=size)
    args["scale"] = (
        uniform(shape, U8, 118, 123) if is_e8m0 else draw.uniform(shape, dtype, -0.1, 0.1)
    )
    if "float4" not in name and draw.chance():
        args["offset"] = draw.tensor("offset", shape)
    if draw.chance():
        args["bias"] = draw.tensor("bias", (*lead, n))
    return args | dict(weight_format=low_bit.format_argument(name, storage))


def faults(args, soc):
    yield from low_bit.shared_faults(args)
    yield from wrong.size(args, "scale", -1, 999)
    yield from wrong.longer(args, "offset")
    yield from wrong.values("group_size", -1)


def growing(view, n):
    return "x", dict(x=view("float16", n, 1), weight=view("int8", 1, 1), scale=view("float16", 1))


@cases("dtype, size", [(BF16, 0), (BF16, 32), (F16, 96)])
@cases("axis", [-1, -2])
@cases("name", FORMATS)
def test_sizes_on_either_side_of_each_block(isa, name, axis, dtype, size):
    for rows, k, n in SIZES:
        k += k % 2 * (is_4_bit(name) and axis == -2)
        n += n % 2 * (is_4_bit(name) and axis == -1)
        check_layouts(op, **call(name, dtype, rows, k, n, axis, size))


@cases("dtype", [F16, BF16])
@cases(
    "name, has_offset",
    [("int8", False), ("int8", True), ("float8_e5m2", True), ("float4_e2m1", False)],
)
def test_each_weight_is_rounded_before_it_is_multiplied(isa, dtype, name, has_offset):
    """Every scale meets some code and some offset. With K = 1 and x = 1, the result is W."""
    scale = every_value(dtype)
    weight = signed((1, len(scale) // (2 if is_4_bit(name) else 1)), U8).view(
        low_bit.storage_of(name)
    )
    whole = [uniform(len(scale), I32, -most, most).astype(dtype) for most in (9, 1024)]
    offsets = [*whole, signed(len(scale), dtype), scale[signed(len(scale), np.uint16)]]
    for offset in offsets if has_offset else [None]:
        want = dequantized(decoded(weight, name), scale, offset, dtype)
        given = low_bit.format_argument(name, weight.dtype)
        for rows in 1, 2:
            y = op(np.ones((rows, 1), dtype), weight, scale, offset=offset, weight_format=given)
            np.testing.assert_array_equal(y[-1:].astype(float), want)


@cases("dtype", [F16, BF16])
def test_every_code_with_every_mantissa_and_every_e8m0(isa, dtype):
    mantissas = np.arange(1024, 2048).astype(F32).astype(dtype) / dtype(2**16)
    weight, identity = np.arange(256).astype(I8)[:, None], np.eye(256, dtype=dtype)
    for scale in mantissas, np.arange(135, dtype=U8):
        w = np.broadcast_to(weight, (256, len(scale)))
        assert_same(op(identity, w, scale), (dequantized(w, scale, None, dtype) + 0).astype(dtype))


def test_words_of_e2m1_with_e8m0_scales(isa):
    words = np.uint32([[0xFEDCBA98, 0x76543210]]).view(I32)
    y = op(F16([[1]]), words, np.full((1, 16), 128, U8), weight_format="float4_e2m1")
    assert_same(y[0], (2 * np.roll(VALUES["float4_e2m1"], 8) + 0).astype(F16))


@cases("rows, k, n, axis", [(260, 70, 330, -1), (1, 70, 4200, -1), (20, 300, 330, -2)])
def test_same_bits_on_any_threads_and_in_any_batch(rows, k, n, axis):
    args = call("int4", BF16, rows, k, n, axis, 32)
    op.check_reproducible(**args)
    assert_same(op(**args | dict(x=args["x"][-1:])), op(**args)[-1:])


def test_the_weight_is_never_decoded_whole():
    """As float32 it would take 1 GiB, and the process may grow by only half of that."""
    code = """
        import foothill, numpy as np
        from contracts.huge_calls import limit_address_space

        foothill.set_num_threads(1)
        weight = np.broadcast_to(np.ones(2**14, np.int8), (2**14, 2**14))
        limit_address_space()
        y = foothill.weight_quant_matmul(np.ones((1, 2**14), np.float16), weight, np.float16([1]))
        print(np.unique(y).item())
    """
    assert python(code) == "16384.0"


@cases(
    "verdict, args",
    [
        (OK, call(size=16, group_size=0)),
        ("scale", call(size=16, group_size=0, soc="ascend950")),
        ("group_size", call(size=16, soc="ascend950")),
        ("scale", call(size=16, group_size=32)),
        ("scale", call(size=22, group_size=0)),
        ("offset", call("float4_e2m1", offset=factors(1, 8, dtype=BF16))),
        ("weight", call("hifloat8", soc="ascend910b")),
        ("weight_format", call("int4", weight_format="auto")),
        ("weight_format", call(weight=signed((64, 8), I8), weight_format="int4")),
        ("weight_format", call(weight=signed((64, 2), I32), weight_format="hifloat8")),
    ],
)
def test_limits(verdict, args):
    op.expect(verdict, **args)


def test_mx_scales_cover_32_rows_each_when_the_last_block_is_short():
    args = dict(
        x=np.ones((1, 48), F16), weight=np.ones((48, 1), I8), scale=np.uint8([[127], [128]])
    )
    assert op(**args).tolist() == [[32 + 2 * 16]]
    op.refuses("scale", **args | dict(scale=np.full((4, 1), 127, U8)))
