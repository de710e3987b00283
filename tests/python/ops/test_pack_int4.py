import numpy as np

from ops import pack_int4 as op
from support import F32, I32, OK, assert_same, cases, signed, wrong
from support.formats import VALUES, decode, pack


def oracle(weight):
    if weight.dtype == I32:
        return pack(weight % 16, "int32")
    tops = VALUES["float4_e2m1"].astype(F32).view(np.uint32) >> 22
    return pack((weight.view(np.uint32)[..., None] >> 22 == tops).argmax(-1), "int32")


SAMPLES = {
    "int32": dict(weight=signed((5, 24), I32)),
    "float32": dict(weight=signed((2, 3, 8), F32)),
}


def draw_call(draw):
    shape = draw.shape((2, 2 if draw.soc in ("ascend910b", "ascend910_93") else 3), multiple=8)
    return dict(weight=draw.tensor("weight", shape))


def faults(args, soc):
    yield from wrong.ranks(args, "weight", 2, 3)
    yield from wrong.size(args, "weight", -1, 12)


def growing(view, n):
    return "weight", dict(weight=view("int32", n // 8, 8))


def test_the_order_of_a_word():
    assert_same(op(I32([[1, -2, 3, -4, 5, -6, 7, -8]])), np.uint32([[0x87A5C3E1]]).view(I32))


def test_every_top_of_a_float():
    op.check(weight=(np.arange(1024, dtype=np.uint32) << 22 | 12345).view(F32).reshape(-1, 8))
    values = decode(op(F32([[1.25, 8, 0.75, -6, 0.5, 7, np.nan, 3]])), "float4_e2m1")
    assert values.tolist() == [[1, 0, 0, -6, 0.5, 6, 0, 3]]


def test_threads():
    op.check_reproducible(weight=signed((300, 1000), I32))


@cases("soc, verdict", [("ascend910b", "weight"), ("ascend950", OK)])
@cases("weight", [signed((2, 2, 8), I32), signed((2, 8), F32)])
def test_only_the_950_packs_floats_and_stacks(soc, verdict, weight):
    op.expect(verdict, weight=weight, soc=soc)
