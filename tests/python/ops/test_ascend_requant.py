import numpy as np

from ops import ascend_requant as op
from support import F32, I32, WIDTHS, signed, uniform, wrong
from support.channels import (
    SIGNED_CODES,
    along_channels,
    draw_channels,
    draw_requant_words,
    draw_sums,
    every_kind_of_run,
    multiplier,
    per_channel_faults,
    requant_words,
    scale_word,
    scaled,
)


def oracle(x, req_scale, *, relu_flag=False):
    def field(decode, dtype=np.int64):
        return along_channels(x, req_scale, decode, dtype)

    narrowed = np.clip(x // field(lambda word: 2 ** (word // 2**32 % 16 + 1)), -32768, 32767)
    t = np.where(field(lambda word: word // 2**36 % 2), narrowed, x)
    t = scaled((np.maximum(t, 0) if relu_flag else t).astype(F32), field(multiplier, F32), False)
    zero_point = field(lambda word: (word // 2**37 + 256) % 512 - 256)
    return np.clip(np.rint(np.nan_to_num(t)) + zero_point, -128, 127).astype(np.int8)


SAMPLES = {
    "last": dict(x=uniform((2, 5, 37), I32, -(10**5), 10**5), req_scale=requant_words(1, 1, 37))
}


def draw_call(draw):
    shape, parameter = draw_channels(draw)
    args = dict(x=draw_sums(draw, "x", shape), req_scale=draw_requant_words(draw, parameter()))
    return args | draw.choices("relu_flag")


def faults(args, soc):
    yield from per_channel_faults(args, "x", "req_scale")
    yield from wrong.entry(args, "req_scale", -1, 0)


def growing(view, n):
    return "x", dict(x=view("int32", 1, n), req_scale=view("uint64", n, value=SIGNED_CODES))


def test_it_shifts_only_with_bit_36():
    x, fields = I32([-9, 1000, 200000]), SIGNED_CODES | (-3 % 512) << 37 | 1 << 32
    assert op(x, scale_word(0.5, fields)).tolist() == [-7, 127, 127]
    assert op(x, scale_word(1 / 512, fields | 1 << 36)).tolist() == [-3, -3, 61]


def test_multipliers_that_are_not_finite(isa):
    words = np.concatenate([scale_word(m, SIGNED_CODES | 5 << 37) for m in (np.inf, np.nan, -1e30)])
    op.check(x=I32([[0, 1, 2], [-1, 0, 0]]), req_scale=words)


def test_every_width(isa):
    for width in WIDTHS:
        x = signed((3, width), I32) >> 14
        op.check(x=x, req_scale=requant_words(width), relu_flag=width % 2 == 0)


@every_kind_of_run
def test_long_and_short_runs(shape):
    op.check_reproducible(x=signed(shape, I32) >> 14, req_scale=requant_words(shape[1]))


def test_unsigned_codes_are_refused():
    op.refuses("req_scale", x=signed((2, 3), I32), req_scale=scale_word(1))
