import numpy as np

from ops import quantize as op
from support import (
    A2,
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
    formats,
    signed,
    wrong,
)

OUTPUTS = ["int8", "uint8", "int32", "int4", "float8_e4m3fn", "float8_e5m2", "hifloat8"]
ONE = F32([1])


@np.errstate(all="ignore")
def oracle(x, scale, offset=None, *, axis=-1, div_mode=True, dst_type="int8"):
    """Two float32 operations, and then a rounding in float64."""

    def along_axis(parameter):
        after = x.ndim - 1 - axis % x.ndim if parameter.size != 1 else 0
        return parameter.astype(np.float32).reshape(-1, *[1] * after)

    t = (np.divide if div_mode else np.multiply)(x.astype(np.float32), along_axis(scale))
    if offset is not None:
        t = t + along_axis(offset)
    if dst_type not in ("int8", "uint8", "int32"):
        return formats.cast(t, dst_type)
    limits = np.iinfo(dst_type)
    nearest = np.rint(np.where(np.isnan(t), 0, formats.widen(t)))
    return np.clip(nearest, limits.min, limits.max).astype(dst_type, order="C")


def sample(axis, dst_type):
    x = signed((2, 5, 38), F16)
    parameters = dict(scale=factors(x.shape[axis]), offset=signed(x.shape[axis], BF16))
    return dict(x=x, axis=axis, dst_type=dst_type, **parameters)


SAMPLES = {"last": sample(2, "int8"), "inner": sample(1, "int4")}
GPU_CALLS = [dict(x=signed((2, 5, 3, 128), BF16), scale=factors(128) / 20)]
OTHER_NAMES = ["npu_quantize"]


def draw_call(draw):
    divides, dtype = draw.choice("div_mode"), draw.dtype("x")
    outputs = scales = offsets = None
    if draw.soc in A2 and divides:
        outputs, scales = ["int8", "uint8", "int32"], ["float32", "bfloat16"]
        offsets = [*outputs, "bfloat16"]
    elif draw.soc in A2:
        outputs, scales, offsets = ["int8", "int4"], [dtype], [dtype]
    dst_type = draw.dtype("dst_type", among=outputs)
    shape = draw.shape((1, 8), multiple=2 if dst_type == "int4" else 1)
    axis = draw.one_of(len(shape) - 1, draw.integer(0, len(shape) - 1))
    along_axis = [size if a == axis else 1 for a, size in enumerate(shape)]
    parameter = draw.one_of((1,), (shape[axis],), (shape[axis],), along_axis)
    args = dict(
        x=draw.awkward(draw.signed(shape, dtype)),
        scale=draw.tensor("scale", parameter, (0.05, 0.2) if divides else (5, 20), among=scales),
        axis=draw.axis(axis, len(shape)),
        div_mode=divides,
        dst_type=dst_type,
    )
    if draw.chance():
        args["offset"] = draw.tensor("offset", parameter, (0, 20), among=offsets)
    return args


def faults(args, soc):
    x = args["x"]
    yield from wrong.ranks(args, "x", 1)
    yield from wrong.too_many(args, x.shape[args["axis"]], "scale")
    yield from wrong.longer(args, "offset")
    if args["scale"].size != 1:
        yield from wrong.axes("axis", x)
    elif args["dst_type"] == "int4":
        yield from wrong.size(args, "x", -1, x.shape[-1] + 1)
    if soc in A2:
        yield from wrong.values("dst_type", "int4" if args["div_mode"] else "uint8")


def growing(view, n):
    return "x", dict(x=view("float16", n), scale=view("float32", n))


def test_ties_go_to_even_and_the_ends_saturate(isa):
    x = F32([0.5, 1.5, -2.5, 300, -3e9, 3e9, np.inf, np.nan])
    assert_same(op(x, ONE), I8([0, 2, -2, 127, -128, 127, 127, 0]))
    assert_same(op(x, ONE, dst_type="uint8"), np.uint8([0, 2, 0, 255, 0, 255, 255, 0]))
    top = 2**31 - 1
    assert_same(op(x, ONE, dst_type="int32"), I32([0, 2, -2, 300, -top - 1, top, top, 0]))
    assert_same(op(x, ONE, dst_type="int4"), np.uint8([0x20, 0x7E, 0x78, 0x07]))


def test_the_offset_comes_before_rounding():
    assert_same(op(F32([1, 3]), F32([2]), I8([1])), I8([2, 2]))
    assert_same(op(F32([1, 3]), F32([2]), I8([1]), div_mode=False), I8([3, 7]))


@cases("dst_type", OUTPUTS)
@cases("dtype", [F32, F16, BF16])
def test_every_width(isa, dtype, dst_type):
    for n in WIDTHS:
        n *= 2 if dst_type == "int4" else 1
        args = dict(x=signed((3, n), dtype), dst_type=dst_type, div_mode=n % 3 != 0)
        op.check(**args, scale=factors(n, dtype=dtype), offset=signed(n, dtype))
        op.check(**args, scale=factors(3) / 20, axis=0)


@cases("dst_type", OUTPUTS)
@cases("dtype", [F16, BF16])
@cases("scale", [0.37, 0.0, -np.inf])
def test_every_value(isa, dtype, dst_type, scale):
    op.check(x=every_value(dtype), scale=F32([scale]), dst_type=dst_type)


@cases("axis", range(-3, 3))
@cases("offset_dtype", [I8, np.uint8, I32, F16])
def test_any_axis(isa, axis, offset_dtype):
    x = signed((3, 5, 6), BF16)
    n = x.shape[axis]
    want = op.check(x=x, scale=factors(n), offset=signed(n, offset_dtype), axis=axis)
    shape = np.where(np.arange(3) == axis % 3, n, 1)
    ranked = factors(n).reshape(shape), signed(n, offset_dtype).reshape(shape)
    assert_same(op(x, *ranked, axis=axis), want)


@cases("shape", [(0, 4), (4, 0), (3, 100002), (9001, 2), (7, 1, 1)])
@cases("axis", [0, -1])
def test_empty_long_and_tall(shape, axis):
    op.check_reproducible(x=signed(shape, F16), scale=factors(shape[axis]) / 9, axis=axis)


def test_int4_with_a_channel_axis_before_axes_of_two():
    op.check(x=signed((4, 3, 2), F32), scale=factors(3), axis=1, dst_type="int4")


@cases(
    "verdict, changes",
    [
        ("x", dict(x=signed((3, 4), I8))),
        ("x", dict(x=signed((4, 3), F16), axis=0, dst_type="int4")),
        ("scale", dict(scale=factors(3))),
        ("scale", dict(scale=factors(3, 4))),
        ("scale", dict(scale=signed(4, I32))),
        ("offset", dict(offset=factors(1))),
        ("offset", dict(scale=ONE, offset=factors(4))),
        ("offset", dict(offset=signed(4, I64))),
        ("axis", dict(axis=2)),
        ("dst_type", dict(dst_type="float4_e2m1")),
        ("dst_type", dict(soc="ascend910b", dst_type="float8_e5m2")),
        (OK, dict(soc="ascend910b", offset=signed(4, I8))),
        ("offset", dict(soc="ascend910b", offset=factors(4))),
        ("dst_type", dict(soc="ascend910b", dst_type="int4")),
        ("scale", dict(soc="ascend910b", div_mode=False)),
        (OK, dict(soc="ascend910b", div_mode=False, scale=factors(4, dtype=F16), dst_type="int4")),
        (OK, dict(soc="ascend950", div_mode=False)),
    ],
)
def test_refusals(verdict, changes):
    op.expect(verdict, **dict(x=signed((3, 4), F16), scale=factors(4)) | changes)
