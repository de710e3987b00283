import numpy as np

from ops import trans_quant_param as op
from support import F32, I64, OK, WIDTHS, cases, factors, signed, wrong


@np.errstate(invalid="ignore")
def oracle(scale, offset=None, *, round_mode=0):
    steps = scale.view(np.uint32) / 2**13
    kept = np.where(np.isnan(scale) | (round_mode == 0), np.floor(steps), np.rint(steps))
    words = kept.astype(I64) * 2**13 + 2**46
    if offset is not None:
        words = (
            words + np.rint(np.nan_to_num(offset)).clip(-256, 255).astype(I64).ravel() % 512 * 2**37
        )
    return np.ascontiguousarray(words)


SAMPLES = {
    "offset": dict(scale=factors(37), offset=signed(37, F32) * 40, round_mode=1),
    "matrix": dict(scale=factors(3, 37)),
}
OTHER_NAMES = ["npu_trans_quant_param"]


def draw_call(draw):
    shape = draw.shape((1, 2))
    args = dict(round_mode=draw.integer(0, 1))
    if draw.chance():
        n = shape[-1]
        shape, offsets = draw.one_of((n, n), (n, 1), (1, n), ((1, n), (1, n)), (n, (1, n)))
        args["offset"] = draw.awkward(draw.tensor("offset", offsets, (-300, 300)))
    return args | dict(scale=draw.awkward(draw.tensor("scale", shape)))


def faults(args, soc):
    yield from wrong.ranks(args, "scale", 1, 2)
    yield from wrong.values("round_mode", -1, 2)
    if args["scale"].shape != (1,):
        yield from wrong.too_many(args, args["scale"].size, "offset")


def growing(view, n):
    return "scale", dict(scale=view("float32", n))


def test_worked_example():
    assert op(F32([0.1]), F32([-3])).tolist() == [0x7FA03DCCC000]


def test_ties_go_to_even(isa):
    scale = np.uint32([0x3F801000, 0x3F803000, 0x3F801001, 0x7FFFFFFF]).view(F32)
    words = op.check(scale=scale, offset=F32([0.5, 1.5, -999, 999]), round_mode=1)
    assert (words & 0xFFFFFFFF).tolist() == [0x3F800000, 0x3F804000, 0x3F802000, 0x7FFFE000]
    assert (words >> 37 & 0x1FF).tolist() == [0, 2, 256, 255]


def test_every_width(isa):
    for n in [*WIDTHS, 2100]:
        op.check(scale=signed(n, F32), offset=signed(n, F32) * 40, round_mode=n % 2)


@cases(
    "verdict, scale, offset",
    [
        (OK, (1,), (1, 4)),
        ("offset", (1, 1), (4,)),
        ("scale", (2, 4), (4,)),
        ("offset", (4,), (2, 4)),
    ],
)
def test_broadcasting(verdict, scale, offset):
    op.expect(verdict, scale=factors(*scale), offset=factors(*offset))
