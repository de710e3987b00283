import numpy as np

from ops import ascend_weight_quant as op
from support import I8, WIDTHS, cases, signed, wrong


def oracle(x, offset, *, dst_type="int8"):
    offset = offset.reshape(()) if offset.size == 1 else offset
    return np.asarray(np.clip(x.astype(int) - offset, -128, 127), np.int8)


SAMPLES = {"rows": dict(x=signed((2, 5, 37), I8), offset=signed((5, 1), I8, seed=1))}


def draw_call(draw):
    shape = draw.shape((0, 8))
    offset = [draw.one_of(1, size) for size in shape[draw.one_of(0, draw.integer(0, len(shape))) :]]
    tensors = dict(x=draw.tensor("x", shape), offset=draw.tensor("offset", offset))
    return tensors | dict(dst_type=draw.dtype("dst_type"))


def faults(args, soc):
    yield from wrong.ranks(args, "x")
    yield from wrong.too_many(args, max(args["x"].shape, default=1), "offset")
    yield from wrong.shapes(args, "offset", (2, *[1] * args["x"].ndim))


def growing(view, n):
    return "x", dict(x=view("int8", n), offset=view("int8", n))


def test_every_width(isa):
    for width in WIDTHS:
        op.check(x=signed((3, width), I8), offset=signed(width, I8, seed=1))


@cases("shape", [2, (2, 2, 3)])
def test_the_offset_must_broadcast_to_x(shape):
    op.refuses("offset", x=signed((2, 3), I8), offset=signed(shape, I8))


def test_it_does_not_work_in_place():
    x = signed((4, 4), I8)
    op.refuses("out", x=x, offset=I8([1]), out=x)
