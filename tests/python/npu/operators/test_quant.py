import torch

import foothill.npu
import support
from ops import dynamic_quant, quantize
from support import BF16, F16, F32, I32, assert_same, cases
from support.tensors import to_numpy

from ..helpers import assert_equal, factors, run, signed

CALLS = {
    "npu_dynamic_quant": dict(input=signed((3, 16), BF16), smooth_scales=signed(16, BF16)),
    "npu_dynamic_quant_asymmetric": dict(input=signed((3, 16), F16), dst_type=torch.quint4x2),
    "npu_quantize": dict(
        self=signed((3, 16), F32), scales=factors(16), zero_points=None, dtype=16, div_mode=False
    ),
    "npu_trans_quant_param": dict(scale=factors(4), offset=signed(4, F32), round_mode=1),
}
REFUSED = [
    ("npu_dynamic_quant", "input", dict(input=signed(16, BF16))),
    ("npu_dynamic_quant", "input", dict(input=signed((3, 16), F32))),
    ("npu_dynamic_quant", "dst_type", dict(dst_type=torch.float8_e4m3fn)),
    ("npu_dynamic_quant", "dst_type", dict(dst_type=2)),  # CANN's code for int8
    ("npu_dynamic_quant", "dst_type", dict(dst_type=torch.int32)),
    ("npu_dynamic_quant", "dst_type", dict(dst_type=999)),
    ("npu_dynamic_quant", "quint4x2", dict(input=signed((3, 6), BF16), dst_type=16)),
    ("npu_dynamic_quant_asymmetric", "quant_mode", dict(quant_mode="pertensor")),
    ("npu_quantize", "self", dict(self=signed((3, 4), F32), scales=factors(4))),
    ("npu_quantize", "scales", dict(scales=factors(3))),
    ("npu_quantize", "scales", dict(scales=factors(16, dtype=F16))),
    ("npu_quantize", "dtype", dict(div_mode=True)),
    ("npu_quantize", "dtype", dict(dtype=293)),
    ("npu_quantize", "dtype", dict(dtype=290)),
    ("npu_quantize", "axis", dict(axis=77, div_mode=True, dtype=1)),
    ("npu_quantize", "dtype", dict(div_mode=True, dtype=258)),  # torch_npu.int8
    ("npu_quantize", "axis", dict(self=signed((2, 3, 16), F32), axis=-3)),
    ("npu_quantize", "dtype", dict(dtype=torch.quint8)),
    ("npu_trans_quant_param", "scale", dict(scale=factors(4, dtype=F16))),
    ("npu_trans_quant_param", "offset", dict(offset=factors(3))),
    ("npu_trans_quant_param", "offset", dict(scale=factors(1, 1), offset=factors(4))),
    ("npu_trans_quant_param", "scale", dict(scale=factors(2, 4), offset=factors(4))),
    ("npu_trans_quant_param", "round_mode", dict(round_mode=2)),
]
REFUSED_ON_950 = [("npu_quantize", "dtype", dict(div_mode=True, dtype=292))]


def unpack_int4(words):
    nibbles = (words[..., None] >> torch.arange(0, 32, 4)) & 15
    return ((nibbles ^ 8) - 8).flatten(-2)


@cases("symmetric", [True, False])
@cases(
    ("soc", "code", "name"),
    [
        ("ascend910b", None, "int8"),
        ("ascend910b", 1, "int8"),
        ("ascend910b", torch.quint4x2, "int32"),
        ("ascend950", torch.float8_e4m3fn, "float8_e4m3fn"),
        ("ascend950", 291, "float8_e5m2"),
        ("ascend950", 290, "hifloat8"),
    ],
)
def test_dynamic_quant(soc, code, name, symmetric):
    foothill.npu.install(soc)
    x = support.signed((2, 3, 16), BF16)
    smoothing = dict(smooth_scales=support.signed((3, 16), BF16), group_index=I32([0, 4, 6]))
    op = "npu_dynamic_quant" if symmetric else "npu_dynamic_quant_asymmetric"
    want = dynamic_quant.oracle(x, dst_type=name, is_symmetrical=symmetric, **smoothing)
    got = run(op, input=x, dst_type=code, **smoothing)
    assert_same(to_numpy(got), want[:2] if symmetric else want)


def test_dynamic_quant_per_tensor_with_a_limit():
    foothill.npu.install("ascend950")
    x, options = support.signed((3, 16), F16), dict(quant_mode="pertensor", dst_type_max=15.0)
    want = dynamic_quant.oracle(x, dst_type="hifloat8", **options)
    assert_same(to_numpy(run("npu_dynamic_quant", x, dst_type=290, **options)), want[:2])


@cases(
    ("code", "dtype"),
    [(torch.qint8, torch.int8), (torch.quint8, torch.uint8), (torch.qint32, torch.int32)],
)
def test_quantize_divides_along_axis_1(code, dtype):
    x, scale, zero = signed((2, 3, 8), F32), factors(3) / 20, torch.tensor([1, -2, 3]).int()
    limits = torch.iinfo(dtype)
    want = (x / scale[:, None] + zero[:, None]).round().clamp(limits.min, limits.max)
    assert_equal(run("npu_quantize", x, scale, zero, code), want.to(dtype))


def test_quantize_multiplies_along_the_last_axis_unless_told_minus_2():
    x, scale = signed((2, 8, 8), F16), factors(8, dtype=F16)
    for axis, factor in (0, scale), (1, scale), (77, scale), (-2, scale[:, None]):
        want = (x.float() * factor).round().to(torch.int8)
        assert_equal(run("npu_quantize", x, scale, None, torch.qint8, axis, False), want)


@cases(
    ("code", "name", "divides"),
    [(24, "float8_e4m3fn", True), (290, "hifloat8", True), (291, "float8_e5m2", False)],
)
def test_quantize_to_8_bit_floats(code, name, divides):
    foothill.npu.install("ascend950")
    args = support.signed((3, 8), F32), support.factors(8) / 99, support.signed(8, F32)
    got = run("npu_quantize", *args, code, -1, divides)
    assert_same(to_numpy(got), quantize.oracle(*args, div_mode=divides, dst_type=name))


def test_quantize_packs_eight_signed_nibbles():
    x = signed((3, 16), F32)
    words = run("npu_quantize", x, torch.ones(1), None, torch.quint4x2, -1, False)
    assert (words.dtype, words.shape) == (torch.int32, (3, 2))
    assert_equal(unpack_int4(words), x.round().clamp(-8, 7).long())
