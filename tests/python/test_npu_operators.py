"""What torch_npu's operators compute, against the oracle or against their formulas in torch."""

from unittest import mock

import numpy as np
import pytest
import torch
from torch.nn.functional import silu
from torch.utils._pytree import tree_map_only

import foothill.npu
import oracle
import support
from support import BF16, F16, F32, I8, I32, assert_same, assert_swiglu_close, cases, map_arrays
from test_torch import to_numpy, to_torch


@pytest.fixture(autouse=True)
def as_910b():
    foothill.npu.install("ascend910b")
    yield
    foothill.npu.install("ascend910b")


def signed(shape, dtype, seed=0):
    return to_torch(support.signed(shape, dtype, seed))


def factors(*shape, dtype=F32, seed=0):
    return to_torch(support.factors(*shape, dtype=dtype, seed=seed))


def on_npu(value):
    return tree_map_only(torch.Tensor, lambda tensor: tensor.npu(), map_arrays(to_torch, value))


def find(name):
    namespace, _, name = name.rpartition(".")
    return getattr(getattr(torch.ops, namespace or "npu"), name)


def run(name, /, *args, **kwargs):
    """Calls an operator on npu copies of its operands, and brings the result back."""
    result = find(name)(*on_npu(args), **on_npu(kwargs))
    assert all(y.device.type == "npu" for y in support.members(result))
    return tree_map_only(torch.Tensor, torch.Tensor.cpu, result)


def assert_equal(got, want):
    torch.testing.assert_close(got, want, rtol=0, atol=0)


def unpack_int4(words):
    nibbles = (words[..., None] >> torch.arange(0, 32, 4)) & 15
    return ((nibbles ^ 8) - 8).flatten(-2)


def test_both_spellings_are_one_operator_and_outlast_a_stub():
    import torch_npu

    real = torch.ops.npu.npu_swiglu
    torch.ops.npu.npu_swiglu = torch.ops._C_ascend = mock.MagicMock()
    foothill.npu.install()
    assert torch_npu.npu_swiglu.default._schema == real.default._schema
    assert torch_npu.npu_swiglu is torch.ops.npu.npu_swiglu
    assert isinstance(torch.ops._C_ascend.npu_dequant_swiglu_quant, torch._ops.OpOverloadPacket)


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
    want = oracle.dynamic_quant(x, dst_type=name, is_symmetrical=symmetric, **smoothing)
    got = run(op, input=x, dst_type=code, **smoothing)
    assert_same(to_numpy(got), want[:2] if symmetric else want)


def test_dynamic_quant_per_tensor_with_a_limit():
    foothill.npu.install("ascend950")
    x, options = support.signed((3, 16), F16), dict(quant_mode="pertensor", dst_type_max=15.0)
    want = oracle.dynamic_quant(x, dst_type="hifloat8", **options)
    assert_same(to_numpy(run("npu_dynamic_quant", x, dst_type=290, **options)), want[:2])


STATIC = dict(quant_scale=support.factors(32), quant_offset=support.signed(32, F32))


@cases(
    ("soc", "args", "theirs", "ours"),
    [
        ("ascend910b", support.swiglu_args(**STATIC), {}, dict(quant_mode="static")),
        ("ascend910b", support.swiglu_args(dtype=BF16, activate_left=True), dict(quant_mode=1), {}),
        (
            "ascend910b",
            support.swiglu_args(groups=[1, 0, 4], swiglu_mode=2),
            dict(quant_mode=1),
            {},
        ),
        (
            "ascend950",
            support.swiglu_args(swiglu_mode=1, glu_bias=0.5),
            dict(quant_mode=1, dst_type=1),
            {},
        ),
        (
            "ascend950",
            support.swiglu_args(activate_dim=0),
            dict(quant_mode=1, dst_type=297, round_mode=2),
            dict(dst_type="float4_e1m2", round_mode="floor"),
        ),
    ],
)
def test_dequant_swiglu_quant(soc, args, theirs, ours):
    foothill.npu.install(soc)
    tensors = {name: value for name, value in args.items() if name != "quant_mode"}
    got = to_numpy(run("npu_dequant_swiglu_quant", **tensors, **theirs))
    want = oracle.dequant_swiglu_quant(**args | ours)
    assert_swiglu_close(got, want, ours.get("dst_type", "int8"))


@cases(
    ("name", "options", "codes", "scale"),
    [
        ("_C_ascend.", dict(clamp_limit=10), [-127, 6], 0.23621),
        ("_C_ascend.", dict(clamp_limit=10, group_index=np.array([1])), [-127, 6], 0.23621),
        ("_C_ascend.", {}, [-127, 3], 0.47244),
        ("npu.", dict(clamp_limit=10, glu_alpha=1, glu_bias=0, dst_type=1), [127, -4], 0.078737),
    ],
)
def test_one_name_two_operators(name, options, codes, scale):
    foothill.npu.install("ascend950" if name == "npu." else "ascend910b")
    y, y_scale = run(
        name + "npu_dequant_swiglu_quant",
        I32([[20, 1, -3, 2]]),
        weight_scale=torch.ones(4),
        activation_scale=torch.ones(1),
        quant_mode=1,
        swiglu_mode=1,
        **options,
    )
    assert (y.tolist(), y_scale.item()) == ([codes], pytest.approx(scale, rel=1e-4))


@cases("dim", [0, -1])
def test_swiglu_activates_the_first_half(dim):
    x = signed((4, 10), F32)
    gate, up = x.chunk(2, dim)
    torch.testing.assert_close(run("npu_swiglu", x, dim), silu(gate) * up)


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


def test_quantize_packs_eight_signed_nibbles():
    x = signed((3, 16), F32)
    words = run("npu_quantize", x, torch.ones(1), None, torch.quint4x2, -1, False)
    assert (words.dtype, words.shape) == (torch.int32, (3, 2))
    assert_equal(unpack_int4(words), x.round().clamp(-8, 7).long())


def test_format_cast_is_a_copy_with_a_gradient():
    import torch_npu

    w = signed((4, 6), F32).npu().requires_grad_()
    cast = torch_npu.npu_format_cast(w.T, torch_npu.Format.FRACTAL_NZ)
    assert cast.data_ptr() != w.data_ptr()
    assert_equal(cast.cpu(), w.T.cpu())
    cast.sum().backward()
    assert_equal(w.grad.cpu(), torch.ones(4, 6))


@cases(
    ("code", "args"),
    [
        (None, dict(offset=F32([-9, 4, 0, 1, 7]))),
        (torch.int32, dict(bias=support.signed(5, I32))),
        (torch.float16, dict(pertoken_scale=support.factors(3), bias=support.signed(5, F32))),
        (15, dict(scale=support.factors(5, dtype=BF16), pertoken_scale=support.factors(3))),
    ],
)
def test_quant_matmul(code, args):
    x1, x2 = support.signed((3, 20), I8), support.signed((20, 5), I8)
    args = dict(x1=x1, x2=x2, scale=F32([3, 5, 7, 9, 11]) / 2048) | args
    name = {None: "int8", 15: "bfloat16"}.get(code, str(code).removeprefix("torch."))
    got = run("npu_quant_matmul", **args, output_dtype=code, x1_dtype=torch.int8)
    assert_same(to_numpy(got), oracle.quant_matmul(**args, output_dtype=name))


X, W = signed((5, 24), I8), signed((3, 24, 64), I8)
EXPERT_OF_ROW = torch.tensor([0, 0, 2, 2, 2])
TOTALS = torch.tensor([2, 2, 5])
PRODUCT = torch.einsum("tk,tkn->tn", X.int(), W.int()[EXPERT_OF_ROW])
GROUPED = dict(x=[X], weight=[W], group_list=TOTALS, group_type=0, split_item=2, output_dtype=3)


@cases("listed", [False, True])
@cases(("form", "table"), enumerate([[2, 2, 5], [2, 0, 3], [[0, 2], [2, 3], [1, 0]]]))
def test_grouped_matmul(form, table, listed):
    bias, scale, per_token = signed((3, 64), I8).int(), factors(3, 64, dtype=BF16), factors(5)
    members = list if listed else lambda stacked: [stacked]
    (y,) = run(
        "npu_grouped_matmul",
        [X],
        members(W),
        bias=members(bias),
        scale=members(scale),
        per_token_scale=[per_token],
        group_list=torch.tensor(table),
        group_list_type=form,
        group_type=0,
        split_item=3,
        output_dtype=torch.bfloat16,
    )
    want = (PRODUCT + bias[EXPERT_OF_ROW]).float() * scale[EXPERT_OF_ROW] * per_token[:, None]
    assert_equal(y, want.bfloat16())


@cases("totals", [TOTALS, TOTALS.tolist()])
def test_grouped_matmul_with_a_result_per_group(totals):
    args = dict(weight=list(W), group_list=totals, split_item=0, output_dtype=torch.int32)
    assert_equal(run("npu_grouped_matmul", **GROUPED | args), list(PRODUCT.split([2, 0, 3])))


@cases("limit", [0.0, 2.0])
@cases("suffix", ["", "_weight_nz", "_weight_nz_tensor_list"])
def test_grouped_matmul_swiglu_quant(suffix, limit):
    w_scale, x_scale = factors(3, 64) / 5000, factors(5)
    members = list if "list" in suffix else lambda stacked: stacked
    name = "_C_ascend.grouped_matmul_swiglu_quant" + suffix
    y, scale, unused = run(
        name, X, members(W), members(w_scale), x_scale, TOTALS, swiglu_limit=limit
    )

    gate, up = (PRODUCT.double() * w_scale[EXPERT_OF_ROW] * x_scale[:, None]).chunk(2, -1)
    if limit:
        gate, up = gate.clamp(max=limit), up.clamp(-limit, limit)
    want = silu(gate) * up
    want_scale = want.abs().amax(-1) / 127
    torch.testing.assert_close(scale, want_scale.float())
    assert (y - want / want_scale[:, None]).abs().max() < 0.501
    assert unused.shape == ((5,) if "list" in suffix else ())


TOKENS, EXPERT_IDX = signed((3, 8), BF16), torch.tensor([[3, 1], [0, 1], [1, 2]]).int()
ROUTING = dict(x=TOKENS, expert_idx=EXPERT_IDX, expert_num=4, expert_tokens_num_flag=True)


@cases(("form", "table"), enumerate([[3, 4], [3, 1], [[1, 3], [2, 1], [0, 0], [0, 0]]]))
def test_routing_to_a_range_of_experts(form, table):
    options = dict(active_expert_range=[1, 3], expert_tokens_num_type=form)
    y, idx, counts, scale = run(
        "npu_moe_init_routing_v2", **ROUTING, **options, scale=F32([5, 6, 7])
    )
    assert_equal(y, torch.cat([TOKENS[[0, 1, 2, 2]], TOKENS.new_zeros(2, 8)]))
    assert idx.tolist() == [-1, 0, -1, 1, 2, 3]
    assert counts.tolist() == table
    assert scale.tolist() == [5, 6, 7, 7, 0, 0]


def test_routing_quantizes_and_gives_the_inverse_map():
    y, idx, _, scale = run("npu_moe_init_routing_v2", **ROUTING, quant_mode=1, row_idx_type=1)
    assert idx.tolist() == [2, 1, 3, 4, 5, 0]
    assert_same(to_numpy((y, scale)), oracle.dynamic_quant(to_numpy(TOKENS[idx // 2]))[:2])


def test_routing_with_a_static_scale_and_fewer_rows():
    options = dict(quant_mode=0, scale=F32([4]), offset=F32([1]), active_num=2)
    y, _, _, scale = run("npu_moe_init_routing_v2", **ROUTING, **options)
    assert_equal(y, (TOKENS[[1, 0]].float() * 4 + 1).round().to(torch.int8))
    assert scale.shape == (2,)


def test_routing_an_empty_batch():
    empty = dict(x=TOKENS[:0], expert_idx=EXPERT_IDX[:0], scale=torch.ones(0), quant_mode=1)
    y, idx, counts, scale = run("npu_moe_init_routing_v2", **ROUTING | empty)
    assert (y.shape, idx.shape, counts.tolist(), scale.shape) == ((0, 8), (0,), [0] * 4, (0,))


def test_unpermute():
    rows, idx, probs = signed((6, 8), F32), torch.tensor([5, 1, 0, 2, 3, 4]).int(), factors(3, 2)
    want = (rows[idx].view(3, 2, 8) * probs[..., None]).sum(1)
    torch.testing.assert_close(run("npu_moe_token_unpermute", rows, idx, probs), want)
    assert_equal(run("npu_moe_token_unpermute", rows, idx), rows[idx])


def test_la_preprocess():
    qkv = [support.signed((1, tokens, 2, 128), BF16) for tokens in (3, 257, 1)]
    assert_same(to_numpy(run("mindiesd.la_preprocess", *qkv)), oracle.la_preprocess(*qkv))


def test_foreach_expm1_is_foothills_for_a_list_of_any_length_and_mix():
    x = [signed((9, 7), dtype, seed).T for seed in range(90) for dtype in (F32, F16, BF16)]
    want = [foothill.foreach_expm1([member])[0] for member in x]
    torch.testing.assert_close(want, [member.expm1() for member in x])
    tensors = on_npu(x)
    assert_equal([y.cpu() for y in torch._foreach_expm1(tensors)], want)
    assert_equal([y.cpu() for y in tensors], x)
    torch._foreach_expm1_(tensors)
    assert_equal([y.cpu() for y in tensors], want)


def test_foreach_expm1_leaves_integers_to_torch_and_refuses_float64():
    (y,) = torch._foreach_expm1([torch.arange(3).npu()])
    assert_equal(y.cpu(), torch.arange(3).expm1())
    tensors = on_npu([torch.ones(1).double()] * 2)
    with pytest.raises(RuntimeError, match="float64"):
        torch._foreach_expm1_(tensors)
    assert tensors[0].item() == 1


def test_outputs_own_their_memory():
    x = torch.ones(1, 8).half().npu()
    y, _ = torch.ops.npu.npu_dynamic_quant(x)
    x.set_(torch.empty(0).half().npu())
    assert y.tolist() == [[127] * 8]


def is_unwritten(tensor, poison):
    if poison and tensor.is_floating_point():
        return bool(tensor.isnan().all())
    return bool((tensor == (torch.iinfo(tensor.dtype).min if poison else 0)).all())


FUSED = dict(x=X, weight=W, weight_scale=factors(3, 64), x_scale=factors(5), group_list=TOTALS)
SWIGLU = support.swiglu_args((5, 64), groups=[2, 0, 1], quant_mode=1)
PAIRS = np.array([[0, 3], [1, 0], [2, 2]])
SHORT = TOTALS.clamp(max=3)


@cases(
    ("name", "args", "written"),  # how many rows of each result a device writes; None for all
    [
        ("npu_dequant_swiglu_quant", SWIGLU, [3, 3]),
        ("npu_dequant_swiglu_quant", SWIGLU | dict(group_index=PAIRS), [3, 3]),
        ("npu_dequant_swiglu_quant", support.swiglu_args(quant_mode=0, **STATIC), [None, 0]),
        ("_C_ascend.npu_dequant_swiglu_quant", SWIGLU, [3, 3]),
        (
            "_C_ascend.npu_dequant_swiglu_quant",
            SWIGLU | dict(group_index=PAIRS[1:].repeat([1, 2], 0)),
            [4, 4],
        ),
        ("_C_ascend.grouped_matmul_swiglu_quant", FUSED | dict(group_list=SHORT), [3, 3, 0]),
        ("npu_grouped_matmul", GROUPED | dict(group_list=SHORT), [3]),
        (
            "npu_grouped_matmul",
            GROUPED | dict(group_list=np.array([1, 0, 1]), group_list_type=1),
            [2],
        ),
        (
            "npu_moe_init_routing_v2",
            ROUTING | dict(expert_tokens_num_flag=False),
            [None, None, 0, 0],
        ),
        (
            "npu_moe_init_routing_v2",
            ROUTING | dict(active_expert_range=[1, 3], quant_mode=1),
            [4, None, None, 4],
        ),
    ],
)
def test_poison_takes_the_place_of_zeros(name, args, written):
    plain = run(name, **args)
    foothill.npu.install(poison=True)
    for clean, marked, rows in zip(plain, run(name, **args), written, strict=True):
        clean, marked = torch.atleast_1d(clean, marked)
        assert_equal(marked[:rows], clean[:rows])
        if rows is not None:
            assert len(clean) > rows
            assert is_unwritten(clean[rows:], False) and is_unwritten(marked[rows:], True)
