"""Calls that the tests start from."""

from support import BF16, F16, I32, signed


def call(shape=(6, 32), dtype=F16, mode="pertoken", smooth=False, ends=None, **changes):
    args = dict(x=signed(shape, dtype), quant_mode=mode)
    if ends is not None:
        args["group_index"] = I32(ends)
        args["smooth_scales"] = signed((len(ends), shape[-1]), dtype, seed=1)
    elif smooth:
        args["smooth_scales"] = signed(shape[-2 if mode == "perchannel" else -1], dtype, seed=1)
    return args | changes


X = signed((2, 5, 72), F16)
SAMPLES = {
    "plain": dict(x=signed((2, 3, 37), BF16)),
    "int32": dict(x=X, dst_type="int32", smooth_scales=signed(72, F16)),
    "experts": dict(
        x=X, smooth_scales=signed((3, 72), F16), group_index=I32([3, 3, 10]), dst_type="int4"
    ),
    "long": dict(x=signed((2, 50003), F16), smooth_scales=signed(50003, F16)),
    "tensor": dict(x=X, quant_mode="pertensor", is_symmetrical=False, dst_type="float8_e4m3fn"),
    "channel": dict(
        x=X, quant_mode="perchannel", smooth_scales=signed(5, F16), is_symmetrical=False
    ),
    "tall": dict(x=signed((1403, 70), BF16), quant_mode="perchannel", dst_type="int4"),
}
GPU_CALLS = [
    call((9, 7168), BF16, ends=[4, 4, 9]),
    dict(
        x=signed((2, 5, 3, 128), BF16).swapaxes(2, 3),
        dst_type="float8_e5m2",
        quant_mode="perchannel",
    ),
    call((0, 5, 3, 128), BF16, is_symmetrical=False),
]
TABLES = ["group_index"]
OTHER_NAMES = ["torch_npu.npu_dynamic_quant"]


def growing(view, n):
    return "x", dict(x=view("bfloat16", n // 8, 8))
