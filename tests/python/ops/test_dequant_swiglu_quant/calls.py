"""Calls that the tests start from."""

import numpy as np

from support import BF16, F16, F32, I32, factors, signed, uniform

# Each output type with each rounding mode that it allows.
ROUND_MODES = ("rint", "round", "floor", "ceil", "trunc")
CASTS = [
    ("int8", "rint"),
    ("hifloat8", "round"),
    ("float8_e5m2", "rint"),
    ("float8_e4m3fn", "rint"),
]
CASTS += [(name, mode) for name in ("float4_e2m1", "float4_e1m2") for mode in ROUND_MODES]
DST_TYPES = dict(CASTS)  # One legal rounding mode for each.

COUNTS = [2, 1, 3]
PAIRS = [[2, 1], [0, 3], [2, 2]]


def call(shape=(6, 64), dtype=I32, groups=None, **changes):
    """A dynamic call whose dequantized values are within about 12."""
    args = dict(x=signed(shape, dtype), quant_mode="dynamic")
    if groups is not None:
        args["group_index"] = np.asarray(groups)
    if dtype == I32:
        per_column = shape[-1:] if groups is None else (len(groups), shape[-1])
        args["x"] = uniform(shape, I32, -2000, 2000)
        args["weight_scale"] = uniform(per_column, F32, 0.002, 0.004)
        args["activation_scale"] = factors(*shape[:-1])
    return args | changes


def bias(*shape, dtype=F32):
    return uniform(shape, I32, -500, 500) if dtype == I32 else uniform(shape, dtype, -2, 2)


def static(*shape):
    return dict(quant_mode="static", quant_scale=factors(*shape), quant_offset=signed(shape, F32))


SAMPLES = {
    "float": call((2, 3, 74), BF16, quant_scale=factors(37)),
    "interleaved": call((5, 76), F16, swiglu_mode=1, dst_type="float4_e2m1"),
    "inner": call((2, 4, 3, 21), activate_dim=1, bias=bias(21, dtype=BF16)),
    "long": call((2, 65546), bias=bias(65546), quant_scale=factors(32773)),
    "groups": call((3, 3, 70), groups=[4, 0, 2], bias=bias(3, 70, dtype=I32), **static(3, 35)),
    "pairs": call((7, 38), groups=I32([[2, 1], [0, 2], [2, 2]]), dst_type="float8_e5m2"),
}
GPU_CALLS = [call((9, 4096), groups=[4, 0, 5])]
TABLES = ["group_index"]
OTHER_NAMES = ["torch.ops.npu.npu_dequant_swiglu_quant"]


def growing(view, n):
    return "x", dict(x=view("float16", n, 2))
