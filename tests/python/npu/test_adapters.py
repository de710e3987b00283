"""What torch_npu's adapters do to a call before a chip's kernel sees it."""

import math
import struct

import numpy as np
import pytest
import torch

import foothill.npu
import support
from ops import quant_matmul
from support import F16, F32, I8, I32, assert_same, cases
from support.tensors import to_numpy

from .calls import GROUPED, PRODUCT, SWIGLU, W
from .helpers import assert_equal, factors, on_npu, run, signed

pytestmark = support.no_soc_warnings


def warns(text):
    return pytest.warns(foothill.SocWarning, match=text)


def shortened(scale, rounding=math.trunc):
    """To 11 significant bits, which with the sign and the exponent make 19."""
    fraction, exponent = math.frexp(scale)
    return math.ldexp(rounding(fraction * 2**11), exponent - 11)


def word(scale, offset=0.0, rounding=math.trunc):
    (low,) = struct.unpack("<I", struct.pack("<f", shortened(scale, rounding)))
    return low + min(max(round(offset), -256), 255) % 512 * 2**37 + 2**46


def test_the_manuals_word():
    assert run("npu_trans_quant_param", F32([0.1]), F32([-3])).tolist() == [0x7FA0_3DCC_C000]


@cases(("mode", "rounding"), [(None, math.trunc), (0, math.trunc), (1, round)])
def test_a_word_holds_19_bits_of_scale_and_9_of_offset(mode, rounding):
    ties = [1 + 2**-11, 1 + 3 * 2**-11, -(2 - 2**-11)]
    scale = F32([*ties, *support.signed(5, F32)])
    offset = F32([0.5, 1.5, -2.5, 255.4, 300, -256, -999, -0.2])
    want = [word(s, o, rounding) for s, o in zip(scale.tolist(), offset.tolist(), strict=True)]
    assert run("npu_trans_quant_param", scale, offset, mode).tolist() == want


@cases(
    ("scale", "offset", "shape"),
    [((1,), (4,), (4,)), ((4,), (1,), (4,)), ((1, 4), (4,), (1, 4)), ((4,), (1, 4), (4,))],
)
def test_scale_and_offset_broadcast(scale, offset, shape):
    words = run("npu_trans_quant_param", torch.full(scale, 0.1), torch.full(offset, -3.0))
    assert_equal(words, torch.full(shape, word(0.1, -3)))


OPERANDS = dict(x1=support.signed((9, 40), I8), x2=support.signed((40, 32), I8))
SCALE, OFFSET = support.factors(32) / 999, support.signed(32, F32)
CUT = F32([shortened(scale) for scale in SCALE.tolist()])


@cases(
    ("dtype", "options", "scale"),
    [
        ("float16", {}, CUT),
        ("int8", {}, CUT),
        ("bfloat16", dict(x1_dtype=1), CUT),
        ("bfloat16", {}, SCALE),
    ],
)
def test_quant_matmul_cuts_a_lone_float32_scale(dtype, options, scale):
    code = getattr(torch, dtype)
    got = run("npu_quant_matmul", **OPERANDS, scale=SCALE, output_dtype=code, **options)
    assert_same(to_numpy(got), quant_matmul.oracle(**OPERANDS, scale=scale, output_dtype=dtype))


def test_every_way_to_pass_an_offset_rounds_it_and_adds_it_once():
    want = quant_matmul.oracle(**OPERANDS, scale=CUT, offset=np.rint(OFFSET), output_dtype="int8")
    words = run("npu_trans_quant_param", SCALE, OFFSET)
    for options in (
        dict(scale=SCALE, offset=OFFSET),
        dict(scale=words),
        dict(scale=words, offset=OFFSET),
        dict(scale=words[None], scale_dtype=torch.uint64, group_sizes=[0, 0, 0]),
    ):
        assert_same(to_numpy(run("npu_quant_matmul", **OPERANDS, **options)), want)


IDS = I32([[0, 1], [2, 3], [0, 1], [2, 3]])
ROUTING = dict(x=signed((4, 8), F16), expert_idx=IDS, expert_num=4)


def assert_routed_by_310p(**options):
    foothill.npu.install("ascend310p")
    y, idx, totals, before_capacity = run("npu_moe_init_routing_v2", **ROUTING, **options)
    assert_equal(y, ROUTING["x"][[0, 2, 0, 2, 1, 3, 1, 3]])
    assert idx.tolist() == [0, 2, 4, 6, 1, 3, 5, 7]
    assert_equal(totals, torch.tensor([2, 4, 6, 8]).int())
    assert_equal(before_capacity, torch.zeros(4).int())


def test_a_310p_always_gives_int32_cumulative_sums():
    assert_routed_by_310p()


@cases(
    "options",
    [
        dict(expert_tokens_num_type=1),
        dict(expert_tokens_num_type=2),
        dict(row_idx_type=1),
        dict(scale=support.factors(4)),
    ],
)
def test_a_310p_ignores_the_newer_options(options):
    with warns(f"{next(iter(options))} is ignored"):
        assert_routed_by_310p(**options)


@cases(
    "options",
    [dict(quant_mode=1), dict(active_expert_range=[1, 3]), dict(x=support.signed((4, 8), I8))],
)
def test_routing_that_a_310p_refuses_still_runs(options):
    want = run("npu_moe_init_routing_v2", **ROUTING | options)
    foothill.npu.install("ascend310p")
    with warns(f": {next(iter(options))}.* ascend310p refuses it"):
        assert_equal(run("npu_moe_init_routing_v2", **ROUTING | options)[:2], want[:2])


def test_an_empty_batch_has_zero_counts_without_the_flag():
    foothill.npu.install(poison=True)
    empty = dict(x=ROUTING["x"][:0], expert_idx=IDS[:0], scale=factors(3, dtype=F16), quant_mode=0)
    assert run("npu_moe_init_routing_v2", **ROUTING | empty)[2].tolist() == [0] * 4


def test_x_dtype_tags_only_rows_that_are_copied():
    foothill.npu.install("ascend950")
    quantized = ROUTING | dict(quant_mode=1)
    got = run("npu_moe_init_routing_v2", **quantized, x_dtype=torch.int8)
    assert_equal(got, run("npu_moe_init_routing_v2", **quantized))
    codes = signed((4, 8), np.uint8)
    y = run("npu_moe_init_routing_v2", **ROUTING | dict(x=codes, x_dtype=290))[0]
    assert_equal(y, codes[[0, 2, 0, 2, 1, 3, 1, 3]])


def test_a_950_routes_float8_with_mx_scales_only():
    foothill.npu.install("ascend950")
    args = ROUTING | dict(x=ROUTING["x"].to(torch.float8_e5m2))
    with warns("scale of float32"):
        run("npu_moe_init_routing_v2", **args, scale=factors(4))
    ones = torch.ones(4, 1, 2, dtype=torch.uint8)
    assert_equal(run("npu_moe_init_routing_v2", **args, scale=ones)[3], ones.repeat(2, 1, 1))


@cases("options", [dict(dst_type=291), dict(round_mode=9), dict(activate_dim=0)])
def test_a_910_ignores_the_950s_options_of_swiglu(options):
    with warns(f"{next(iter(options))} is ignored"):
        got = run("npu_dequant_swiglu_quant", **SWIGLU, **options)
    assert_equal(got, run("npu_dequant_swiglu_quant", **SWIGLU))


def test_a_mode_that_torch_npu_would_drop_on_a_950_is_honoured_with_a_warning():
    foothill.npu.install("ascend950")
    args = on_npu(SWIGLU | dict(swiglu_mode=1))
    with warns("computes mode 0") as caught:
        y, _ = torch.ops.npu.npu_dequant_swiglu_quant(**args)
    assert [warning.filename for warning in caught] == [__file__]
    assert_equal(y.cpu(), run("npu_dequant_swiglu_quant", **args, round_mode=0)[0])


@cases("options", [dict(round_mode=5), dict(dst_type=torch.float4_e2m1fn_x2)])
def test_options_of_swiglu_that_a_950_refuses(options):
    foothill.npu.install("ascend950")
    with pytest.raises(RuntimeError, match=f"{next(iter(options))} must be"):
        run("npu_dequant_swiglu_quant", **SWIGLU, **options)


LISTED = GROUPED | dict(weight=list(W), group_list=[2, 2, 5], output_dtype=torch.int32)


@cases(
    "options",
    [
        dict(per_token_scale=[factors(5)]),
        dict(group_type=2),
        dict(group_list_type=1),
        dict(act_type=1),
        dict(weight=[W]),
    ],
)
def test_grouped_matmul_by_a_list_has_fewer_options(options):
    with warns(f": {next(iter(options))} "):
        assert_equal(run("npu_grouped_matmul", **LISTED | options), [PRODUCT])


@cases(
    ("soc", "tensors"),
    [
        ("ascend910b", [torch.ones(2).double(), torch.ones(2)]),
        ("ascend310p", [torch.ones(2).double()]),
    ],
)
def test_expm1_of_float64_runs_off_the_fused_route(soc, tensors):
    foothill.npu.install(soc)
    assert torch._foreach_expm1(on_npu(tensors))[0].tolist() == pytest.approx([math.e - 1] * 2)


def test_expm1_is_fused_only_for_dense_tensors():
    x = torch.zeros(4, 4, dtype=torch.complex64).npu()
    torch._foreach_expm1([x[:, ::2]])
    with warns("self of torch.complex64"):
        torch._foreach_expm1([x.T])


def test_torch_npus_dtypes_are_canns_codes_plus_256():
    import torch_npu

    x = signed((2, 8), F16)
    assert (torch_npu.float32, torch_npu.int8, torch_npu.float6_e2m3) == (256, 258, 295)
    assert_equal(run("npu_dynamic_quant", x, dst_type=torch_npu.int8), run("npu_dynamic_quant", x))
    for name in "int8", "int32", "float16", "bfloat16":
        y = run("npu_quant_matmul", **OPERANDS, scale=SCALE, output_dtype=getattr(torch_npu, name))
        assert y.dtype == getattr(torch, name)


def test_ways_to_cast_a_format():
    import torch_npu

    w, cast = W.npu(), torch_npu.npu_format_cast
    for y in (
        cast(w, 29, torch.int32),
        cast(w, 29, customize_dtype=torch.float8_e4m3fn, input_dtype=torch_npu.float4_e2m1fn_x2),
        cast(self=w, acl_format=29, input_dtype=torch.float4_e2m1fn_x2),
        cast(w, w[0]),
        *(cast(w, number) for number in range(50, 55)),
    ):
        assert_equal(y.cpu(), W)
    assert str(torch_npu.Format(50)) == "FRACTAL_NZ_C0_16"
    foothill.npu.install("ascend310p")
    with warns("customize_dtype"):
        cast(w, 29, torch.int32)


@cases(("soc", "halves"), [("ascend310p", 1), ("ascend910b", 2)])
def test_the_float_types_of_a_chip(soc, halves):
    foothill.npu.install(soc)
    assert torch.npu.is_bf16_supported(including_emulation=True) == (halves == 2)
    want = [*[torch.float16, torch.bfloat16][:halves], torch.float32]
    assert torch.npu.get_amp_supported_dtype() == want
