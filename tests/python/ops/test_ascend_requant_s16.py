import numpy as np

from ops import ascend_requant
from ops import ascend_requant_s16 as op
from support import I8, I16, WIDTHS, signed, wrong
from support.channels import (
    SIGNED_CODES,
    draw_channels,
    draw_requant_words,
    per_channel_faults,
    requant_words,
    scale_word,
)


def oracle(x0, req_scale, x1=None, *, dual_output=False, relu_flag=False):
    t = np.clip(x0.astype(int) + (0 if x1 is None else x1), 0 if relu_flag else -32768, 32767)
    return ascend_requant.oracle(t, req_scale), t.astype(np.int16) if dual_output else None


SAMPLES = {
    "dual": dict(
        x0=signed((2, 5, 37), I16),
        req_scale=requant_words(5),
        x1=signed((2, 5, 37), I16, seed=1),
        dual_output=True,
    )
}


def draw_call(draw):
    shape, parameter = draw_channels(draw)
    args = dict(x0=draw.tensor("x0", shape), req_scale=draw_requant_words(draw, parameter()))
    if draw.chance():
        args["x1"] = draw.tensor("x1", shape)
    return args | draw.choices("dual_output", "relu_flag")


def faults(args, soc):
    yield from per_channel_faults(args, "x0", "req_scale")
    yield from wrong.longer(args, "x1")
    yield from wrong.entry(args, "req_scale", -1, 0)


def growing(view, n):
    return "x0", dict(x0=view("int16", n), req_scale=view("uint64", 1, value=SIGNED_CODES))


def test_every_width(isa):
    for width in WIDTHS:
        x0, x1 = signed((3, width), I16), signed((3, width), I16, seed=1) if width % 3 else None
        flags = dict(relu_flag=width % 2 == 0, dual_output=True)
        op.check(x0=x0, req_scale=requant_words(3, 1), x1=x1, **flags)


def test_unsigned_codes_are_refused():
    op.refuses("req_scale", x0=signed((2, 3), I16), req_scale=scale_word(1))


def test_the_addend_does_not_broadcast():
    x0 = signed((2, 3), I16)
    op.refuses("x1", x0=x0, req_scale=scale_word(1, SIGNED_CODES), x1=x0[0])


def test_it_does_not_work_in_place():
    x0 = signed((4, 4), I16)
    out = signed((4, 4), I8), x0
    op.refuses("out", x0=x0, req_scale=requant_words(1), dual_output=True, out=out)
