import numpy as np

import foothill
from ops import add_rms_norm_quant as op
from support import (
    BF16,
    F16,
    F32,
    I32,
    OK,
    assert_same,
    cases,
    formats,
    signed,
    uniform,
    wrong,
)
from support.norms import EDGE_ROWS, draw_epsilon, draw_norm_shapes, norm_faults, normalize

FORMATS = ["int8", "float8_e4m3fn", "float8_e5m2", "hifloat8"]
OPTIONAL = "offset1", "beta", "scale2", "offset2"


def call(shape=(3, 8), dtype=BF16, vectors=(), **changes):
    args = {name: signed(shape, dtype, seed=name) for name in ("x1", "x2")}
    args["gamma"] = signed(shape[-1], dtype)
    args |= {name: uniform(shape[-1], dtype, 0.05, 2, seed=name) for name in ("scale1", *vectors)}
    return args | changes


@np.errstate(all="ignore")
def oracle(
    x1,
    x2,
    gamma,
    scale1,
    offset1=None,
    *,
    beta=None,
    scale2=None,
    offset2=None,
    epsilon=1e-6,
    div_mode=True,
    dst_type="int8",
):
    x = x1.astype(F32) + x2.astype(F32)
    y, _ = normalize(x, gamma, beta, epsilon)

    def quantized(scale, offset):
        t = y / scale.astype(F32) if div_mode else y * scale.astype(F32)
        t = t if offset is None else t + offset.astype(F32)
        return formats.pack(formats.encode(t, dst_type), dst_type)

    y2 = None if scale2 is None else quantized(scale2, offset2)
    return quantized(scale1, offset1), y2, formats.narrow(x, x1.dtype.name)


SAMPLES = {
    "one": call((2, 3, 37), F16, offset1=uniform(37, I32, -20, 20)),
    "two": call((3, 70), BF16, OPTIONAL, div_mode=False, dst_type="float8_e4m3fn"),
}
GPU_CALLS = [call((9, 7168), BF16, OPTIONAL)]
OTHER_NAMES = ["npu_add_rms_norm_quant", "aclnnAddRmsNormQuant"]


def draw_call(draw):
    shape, axes = draw_norm_shapes(draw, empty=draw.soc is None)
    args = dict(dst_type=draw.dtype("dst_type"), epsilon=draw_epsilon(draw))
    args |= {name: draw.awkward(draw.tensor(name, shape)) for name in ("x1", "x2")}
    args |= dict(gamma=draw.tensor("gamma", axes), scale1=draw.tensor("scale1", axes, (0, 2)))
    for name in OPTIONAL:
        if draw.chance() and (name != "offset2" or "scale2" in args):
            args[name] = draw.tensor(name, axes, (-9, 9))
    return args | draw.choices("div_mode")


def faults(args, soc):
    yield from norm_faults(args)
    yield from wrong.longer(args, "x2", "scale1", *OPTIONAL)
    if "offset2" in args:
        yield "offset2", dict(scale2=None)


def growing(view, n):
    tensors = {name: view("float16", n // 8, 8) for name in ("x1", "x2")}
    return "x1", dict(**tensors, gamma=view("float16", 8), scale1=view("float32", 8))


@cases("div_mode", [True, False])
def test_in_float32_it_is_add_rms_norm_and_then_quantize(isa, div_mode):
    args = call((5, 131), F32, ["offset1", "beta"], div_mode=div_mode)
    args["scale1"][:2] = 0, np.nan
    y, _, x = foothill.add_rms_norm(args["x1"], args["x2"], args["gamma"], beta=args["beta"])
    codes = foothill.quantize(y, args["scale1"], args["offset1"], div_mode=div_mode)
    assert_same(op(**args), (codes, None, x))


@cases("dst_type", FORMATS)
def test_edge_rows(isa, dst_type):
    x1 = np.tile(EDGE_ROWS, 35).astype(BF16)
    op.check(**call(x1.shape, x1=x1, x2=np.zeros_like(x1), epsilon=0.0, dst_type=dst_type))


@cases("dst_type, want", [("hifloat8", 0.5625), ("float8_e4m3fn", 0.5)])
def test_only_hifloat8_rounds_a_tie_away_from_zero(isa, dst_type, want):
    ones = np.ones((1, 8), F32)
    y, _, _ = op(
        x1=ones, x2=ones, gamma=ones[0] * 0.53125, scale1=ones[0], epsilon=0.0, dst_type=dst_type
    )
    assert (formats.VALUES[dst_type][formats.unpack(y, dst_type)] == want).all()


@cases("shape", [(2, 65536 + 37), (101, 1030)])
def test_same_bits_on_any_threads(shape):
    op.check_reproducible(**call(shape, vectors=OPTIONAL))


@cases(
    "verdict, args",
    [
        (OK, call(vectors=OPTIONAL)),
        (OK, call(dtype=F16, scale1=np.ones(8, F32), offset1=np.ones(8, I32))),
        ("scale1", call(dtype=F16)),
        ("x1", call(dtype=F32)),
        ("dst_type", call(dst_type="hifloat8")),
    ],
)
def test_on_the_910b(verdict, args):
    op.expect(verdict, **args, soc="ascend910b")
