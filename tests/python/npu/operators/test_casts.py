import numpy as np
import torch

import foothill.npu
import support
from ops import anti_quant, dtype_cast
from support import BF16, F32, I8, I32, assert_same, cases
from support.tensors import to_numpy

from ..helpers import assert_equal, factors, run, signed

CALLS = {
    "npu_anti_quant": dict(x=signed((3, 2), I32), scale=factors(16), offset=signed(16, F32)),
    "npu_dtype_cast": dict(self=signed((3, 4), F32), dtype=torch.bfloat16),
}
REFUSED = [
    ("npu_anti_quant", "dst_type must be valid, but got UNKNOWN_SCALAR", dict(dst_dtype=-10)),
    ("npu_anti_quant", "dst_dtype", dict(dst_dtype=torch.float32)),
    ("npu_anti_quant", "src_dtype", dict(src_dtype=torch.int8)),
    ("npu_anti_quant", "scale", dict(scale=factors(2))),
    ("npu_anti_quant", "x", dict(x=signed((3, 16), np.uint8))),
    ("npu_dtype_cast", "dtype", dict(dtype=torch.float8_e4m3fn)),
    ("npu_dtype_cast", "input_dtype", dict(input_dtype=296)),
]
REFUSED_ON_950 = [
    ("npu_dtype_cast", "self", dict(self=signed((4, 3), F32), dtype=296)),
    ("npu_dtype_cast", "self", dict(self=torch.tensor(1.0), dtype=285)),
]
LACKING = [("npu_dtype_cast", dict(input_dtype=285)), ("npu_dtype_cast", dict(dtype=294))]


@cases(("dtype", "code"), [(I8, torch.int8), (I32, torch.quint4x2), (I32, 285), (np.uint8, 290)])
def test_anti_quant(dtype, code):
    foothill.npu.install("ascend950")
    x, scale, offset = support.signed((3, 8), dtype), F32([0.3]), F32([2])
    got = run("npu_anti_quant", x, scale, offset=offset, dst_dtype=torch.bfloat16, src_dtype=code)
    assert_same(to_numpy(got), anti_quant.oracle(x, scale, offset, dst_type="bfloat16"))


@cases(
    ("code", "name"),
    [(24, "float8_e4m3fn"), (291, "float8_e5m2"), (290, "hifloat8"), (296, "float4_e2m1")],
)
def test_a_cast_saturates_and_comes_back(code, name):
    foothill.npu.install("ascend950")
    x = (support.signed((3, 8), F32) ** 7).astype(BF16)
    y = run("npu_dtype_cast", x, code)
    assert_same(to_numpy(y), dtype_cast.oracle(x, dst_type=name))
    assert_equal(run("npu_dtype_cast", y, code, code), y)
    back = run("npu_dtype_cast", y, torch.float64, code)
    assert_same(to_numpy(back), support.formats.decode(to_numpy(y), name))


def test_casts_of_integers_and_of_scalars():
    foothill.npu.install("ascend950")
    assert run("npu_dtype_cast", I32([1, 2, 3, 4]), 285).tolist() == [0x21, 0x43]
    assert_equal(run("npu_dtype_cast", torch.tensor(2.0), 290), torch.tensor(0x10).byte())
    assert_equal(run("npu_dtype_cast", F32([1.7, -1.7]), torch.int32), torch.tensor([1, -1]).int())


def test_a_cast_has_a_gradient():
    x = signed(4, F32).npu().requires_grad_()
    torch.ops.npu.npu_dtype_cast(x, torch.float16).backward(torch.arange(4).half().npu())
    assert_equal(x.grad.cpu(), torch.arange(4.0))
