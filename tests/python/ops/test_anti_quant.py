import numpy as np

import foothill
from ops import anti_quant as op
from support import (
    BF16,
    F16,
    F32,
    I8,
    I32,
    WIDTHS,
    assert_same,
    cases,
    factors,
    formats,
    signed,
    wrong,
)
from support.draw import FACTORS, numpy_dtype

CODES = ["int8", "int32", "uint8", "float8_e4m3fn", "float8_e5m2"]


@np.errstate(all="ignore")
def oracle(x, scale, offset=None, *, dst_type="float16"):
    v = formats.decode(x, "hifloat8" if x.dtype == np.uint8 else x.dtype.name).astype(F32)
    if offset is not None:
        v = v + offset.astype(F32)
    return formats.narrow(v * scale.astype(F32), dst_type)


SAMPLES = {
    "int8": dict(x=signed((2, 3, 37), I8), scale=factors(37), offset=signed(37, F32)),
    "int4": dict(x=signed((3, 5), I32), scale=factors(1, dtype=BF16), dst_type="bfloat16"),
}
OTHER_NAMES = ["npu_anti_quant"]


def draw_call(draw):
    dst_type, dtype = draw.dtype("dst_type"), draw.dtype("x")
    shape = draw.shape((1, 8))
    columns = draw.one_of(1, shape[-1] * (8 if dtype == "int32" else 1))
    args = dict(
        x=draw.signed(shape, "int32" if dtype == "int32" else "uint8").view(numpy_dtype(dtype)),
        scale=draw.tensor("scale", columns, FACTORS),
        dst_type=dst_type,
    )
    return args | dict(offset=draw.tensor("offset", columns)) if draw.chance() else args


def faults(args, soc):
    yield from wrong.ranks(args, "x", 1)
    yield from wrong.ranks(args, "scale", 1, 1)
    yield from wrong.too_many(args, 8 * args["x"].shape[-1], "scale")
    yield from wrong.longer(args, "offset")


def growing(view, n):
    return "x", dict(x=view("int32", n // 8), scale=view("float32", 1))


def test_the_offset_is_added_before_scaling():
    assert_same(op(I8([3, -5]), F32([0.5, 2]), F32([1, 2])), F16([2, -6]))
    assert_same(op(np.uint32([0x87A5C3E1]).view(I32), F32([1])), F16([1, -2, 3, -4, 5, -6, 7, -8]))


@cases("dtype", CODES)
@cases("dst_type", ["float32", "float16", "bfloat16"])
def test_every_code(isa, dtype, dst_type):
    x = np.arange(256, dtype=np.uint8).view(numpy_dtype(dtype))
    op.check(x=x, scale=F32([3.3]), dst_type=dst_type)


def test_every_width(isa):
    for n in [*WIDTHS, 300]:
        op.check(x=signed((9, n), I8), scale=factors(n, dtype=BF16), offset=signed(n, BF16))
        op.check(x=signed((2, n), I32), scale=factors(8 * n), dst_type="bfloat16")


def test_it_undoes_asymmetric_quantization():
    x = signed((40, 16), F16)
    y, scale, offset = foothill.dynamic_quant(x, quant_mode="perchannel", is_symmetrical=False)
    assert (np.abs(op(y, scale, -offset, dst_type="float32") - x) <= 0.501 * scale).all()
