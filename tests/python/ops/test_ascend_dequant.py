import numpy as np

from ops import ascend_dequant as op
from support import F16, F32, I32, WIDTHS, cases, every_value, signed, uniform, wrong
from support.channels import (
    along_channels,
    draw_channels,
    draw_sums,
    every_kind_of_run,
    multiplier,
    per_channel_faults,
    scale_word,
    scale_words,
    scaled,
)


def oracle(x, deq_scale, *, dtype="float32", relu_flag=False, sqrt_mode=False):
    y = scaled(x.astype(F32), along_channels(x, deq_scale, multiplier, F32), sqrt_mode)
    with np.errstate(over="ignore"):
        return (np.where(y < 0, F32(0), y) if relu_flag else y).astype(dtype)


SAMPLES = {
    "float16": dict(
        x=uniform((2, 5, 37), I32, -(10**5), 10**5), deq_scale=scale_words(5), dtype="float16"
    )
}


def draw_call(draw):
    shape, parameter = draw_channels(draw)
    if draw.dtype("deq_scale") == "uint64":
        scale = np.asarray(scale_words(*parameter(), low=-2, high=2, seed=draw.integer(0, 2**32)))
    else:
        scale = draw.signed(parameter(), "float16")
    args = dict(x=draw_sums(draw, "x", shape), deq_scale=scale, dtype=draw.dtype("dtype"))
    return args | draw.choices("relu_flag", "sqrt_mode")


def faults(args, soc):
    yield from per_channel_faults(args, "x", "deq_scale")
    if args["deq_scale"].dtype == np.uint64:
        yield from wrong.entry(args, "deq_scale", -1, 2**40)


def growing(view, n):
    return "x", dict(x=view("int32", 1, n), deq_scale=view("float16", n))


@cases("dtype", ["float32", "float16"])
def test_every_float16_scale(isa, dtype):
    x = uniform((3, 2**16), I32, -1000, 1000)
    op.check(x=x, deq_scale=every_value(F16).ravel(), dtype=dtype, relu_flag=True)


def test_it_ignores_the_shift_field():
    y = op(I32([[6, -8]]), scale_word(0.5, 5 << 32), sqrt_mode=True)
    assert y.tolist() == [[1.5, -2]]


def test_every_width(isa):
    for width in WIDTHS:
        op.check(x=signed((3, width), I32), deq_scale=scale_words(width), sqrt_mode=width % 2 == 0)


@every_kind_of_run
def test_long_and_short_runs(shape):
    op.check_reproducible(x=signed(shape, I32) >> 14, deq_scale=scale_words(shape[1]))


@cases(
    "parameter, value",
    [
        ("deq_scale", scale_words(2)),
        ("deq_scale", F32([1])),
        ("deq_scale", scale_word(1, 1 << 47)),
        ("dtype", "bfloat16"),
    ],
)
def test_refusals(parameter, value):
    op.refuses(
        parameter, **dict(x=signed((2, 3), I32), deq_scale=scale_word(1)) | {parameter: value}
    )
