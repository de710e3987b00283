import numpy as np
import pytest

import foothill
from ops import ascend_quant as op
from support import F16, F32, I8, WIDTHS, cases, every_value, signed, wrong
from support.channels import draw_scale_and_offset, scale_and_offset_faults, scaled


def oracle(x, *, scale, offset, dst_type="int8", round_mode="Round", sqrt_mode=False):
    t = scaled(x.astype(F32), F32(scale), sqrt_mode)
    t = np.where(np.isnan(t), F32(0), t)
    if round_mode == "Round" and offset == int(offset):
        t = np.rint(t) + offset
    else:
        whole = {"Round": np.rint, "Floor": np.floor, "Ceil": np.ceil, "Trunc": np.trunc}
        t = whole[round_mode](t + F32(offset))
    top = 2 ** (int(dst_type[3:]) - 1)
    return np.asarray(np.clip(t, -top, top - 1), "int16" if dst_type == "int16" else "int8")


SAMPLES = {"affine": dict(x=signed((2, 5, 37), F32), scale=9.5, offset=-3.0)}
OTHER_NAMES = ["AscendQuant"]


def draw_call(draw):
    x = draw.awkward(draw.tensor("x", draw.shape((0, 8))))
    rounding = dict(dst_type=draw.dtype("dst_type"), round_mode=draw.choice("round_mode"))
    return dict(x=x, **rounding, **draw_scale_and_offset(draw))


def faults(args, soc):
    yield from scale_and_offset_faults(args)
    yield from wrong.values("offset", 2.0**20 + 1, -(2.0**20) - 1)


def growing(view, n):
    return "x", dict(x=view("float16", n), scale=1, offset=0)


def test_it_rounds_before_it_adds_a_whole_offset():
    x = F32([0.5, 1.5, 2.5, -0.5, np.nan, np.inf, -np.inf])
    assert op(x, scale=1, offset=1).tolist() == [1, 3, 3, 1, 1, 127, -128]
    assert op(x, scale=1, offset=0.5).tolist() == [1, 2, 3, 0, 0, 127, -128]


@cases("dst_type", ["int8", "int16", "int4"])
@cases("round_mode", ["Round", "Floor", "Ceil", "Trunc"])
@cases("offset", [-3, 0.25, 2**20])
def test_every_float16(isa, dst_type, round_mode, offset):
    modes = dict(dst_type=dst_type, round_mode=round_mode, sqrt_mode=offset == 0.25)
    op.check(x=every_value(F16), scale=-37.5, offset=offset, **modes)


def test_every_width(isa):
    for width in WIDTHS:
        op.check(x=signed((3, width), F32), scale=20, offset=4)


@cases(
    "parameter, value",
    [
        ("x", signed((2, 3), I8)),
        ("scale", 1e39),
        ("offset", 2**21),
        ("dst_type", "uint8"),
        ("round_mode", "rint"),
    ],
)
def test_refusals(parameter, value):
    op.refuses(parameter, **dict(x=F32([1]), scale=1, offset=0) | {parameter: value})


def test_explain_wants_the_required_attributes():
    with pytest.raises(TypeError, match="offset is required"):
        foothill.explain("AscendQuant", x=F32([1]), scale=2.0)
