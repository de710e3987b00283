import numpy as np

from ops import ascend_anti_quant as op
from support import F32, I8, WIDTHS, signed
from support.channels import draw_scale_and_offset, scale_and_offset_faults, scaled


def oracle(x, *, scale, offset, dtype="float32", sqrt_mode=False):
    with np.errstate(over="ignore"):
        return np.asarray(scaled(x.astype(F32) - F32(offset), F32(scale), sqrt_mode), dtype)


SAMPLES = {"affine": dict(x=signed((2, 5, 37), I8), scale=0.3, offset=7.0)}


def draw_call(draw):
    x = draw.tensor("x", draw.shape((0, 8)))
    return dict(x=x, dtype=draw.dtype("dtype"), **draw_scale_and_offset(draw))


def faults(args, soc):
    yield from scale_and_offset_faults(args)


def growing(view, n):
    return "x", dict(x=view("int8", n), scale=1, offset=0)


def test_every_width(isa):
    for width in WIDTHS:
        x = signed((3, width), I8)
        op.check(x=x, scale=0.37, offset=-2.5, sqrt_mode=width % 2 == 0, dtype="float16")


def test_an_offset_of_nan_is_refused():
    op.refuses("offset", x=signed((2, 3), I8), scale=1, offset=np.nan)
