import numpy as np

from ops import dtype_cast as op
from support import BF16, F16, F32, assert_same, cases, every_value, formats, signed, wrong
from support.draw import numpy_dtype

FLOATS = ["float32", "float16", "bfloat16"]
IN_BYTES = ["hifloat8", "float4_e2m1", "float4_e1m2", "int4"]
LOW_PRECISION = ["float8_e4m3fn", "float8_e5m2", *IN_BYTES]


def oracle(x, *, dst_type="float32", src_format=None):
    source = src_format or x.dtype.name
    values = np.ascontiguousarray(x) if source in FLOATS else formats.decode(x, source)
    return (formats.narrow if dst_type in FLOATS else formats.cast)(values, dst_type)


SAMPLES = {
    "encoded": dict(x=signed((2, 3, 38), F16), dst_type="float4_e2m1"),
    "decoded": dict(x=signed((3, 37), np.uint8), src_format="float4_e2m1", dst_type="bfloat16"),
}
OTHER_NAMES = ["npu_dtype_cast"]


def draw_call(draw):
    dst_type, dtype = draw.dtype("dst_type"), draw.dtype("x")
    shape = draw.shape((1, 8), multiple=2 if dst_type in IN_BYTES[1:] else 1)
    if dtype in FLOATS:
        return dict(x=draw.awkward(draw.signed(shape, dtype)), dst_type=dst_type)
    args = dict(x=draw.signed(shape, "uint8").view(numpy_dtype(dtype)), dst_type=dst_type)
    return args | draw.choices("src_format") if dtype == "uint8" else args


def faults(args, soc):
    yield from wrong.ranks(args, "x", 1)
    yield from wrong.values("src_format", None if "src_format" in args else "hifloat8")
    if args["dst_type"] in IN_BYTES[1:] and args.get("src_format") not in IN_BYTES[1:]:
        yield from wrong.size(args, "x", -1, args["x"].shape[-1] + 1)


def growing(view, n):
    return "x", dict(x=view("float16", n))


def test_worked_examples():
    assert_same(op(F32([1, 2, 3, 4]), dst_type="int4"), np.uint8([0x21, 0x43]))
    y = op(F32([np.nan, -np.inf, 470, -1e-9]), dst_type="float8_e4m3fn")
    assert y.view(np.uint8).tolist() == [0, 0xFE, 0x7E, 0x80]


@cases("dst_type", LOW_PRECISION)
def test_every_value_and_both_sides_of_every_tie(isa, dst_type):
    for dtype in F16, BF16:
        op.check(x=every_value(dtype), dst_type=dst_type)
    grid = formats.grid(dst_type)
    ties = F32((grid[1:] + grid[:-1]) / 2)
    op.check(x=np.nextafter(ties[:, None], F32([-np.inf, np.inf])), dst_type=dst_type)


@cases("source", LOW_PRECISION)
def test_every_code_to_every_type(isa, source):
    codes = np.arange(256, dtype=np.uint8)
    tagged = source in IN_BYTES
    args = dict(x=codes, src_format=source) if tagged else dict(x=codes.view(numpy_dtype(source)))
    for dst_type in FLOATS + LOW_PRECISION:
        op.check(**args, dst_type=dst_type)
