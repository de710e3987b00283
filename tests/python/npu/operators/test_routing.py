import torch
from torch._dynamo.testing import CompileCounterWithBackend

import foothill.npu
from ops import dynamic_mx_quant, dynamic_quant
from support import BF16, F32, I8, assert_same, cases
from support.tensors import to_numpy
from support.tracing import compiled

from ..calls import EXPERT_IDX, ROUTING, TOKENS
from ..helpers import assert_equal, factors, on_npu, run, signed

CALLS = {
    "npu_moe_init_routing_v2": ROUTING,
    "npu_moe_token_unpermute": dict(
        permuted_tokens=signed((6, 8), BF16),
        sorted_indices=torch.arange(6).int(),
        probs=factors(3, 2, dtype=BF16),
    ),
}
REFUSED = [
    ("npu_moe_init_routing_v2", "quant_mode=13", dict(x_dtype=285, quant_mode=1)),
    ("npu_moe_init_routing_v2", "quant_mode", dict(quant_mode=3)),
    ("npu_moe_init_routing_v2", "expert_num", dict(expert_num=-1)),
    ("npu_moe_init_routing_v2", "active_expert_range", dict(active_expert_range=[0, 5])),
    ("npu_moe_init_routing_v2", "active_expert_range", dict(active_expert_range=[0, -1])),
    ("npu_moe_init_routing_v2", "expert_tokens_num_type", dict(expert_tokens_num_type=3)),
    ("npu_moe_init_routing_v2", "row_idx_type", dict(row_idx_type=2)),
    ("npu_moe_token_unpermute", "sorted_indices", dict(sorted_indices=torch.arange(6))),
]
REFUSED_ON_950 = [
    ("npu_moe_init_routing_v2", "x", dict(quant_mode=13, x=TOKENS.half())),
    ("npu_moe_init_routing_v2", "x_dtype", dict(quant_mode=13, x_dtype=290)),
    ("npu_moe_init_routing_v2", "scale", dict(x=TOKENS.byte(), x_dtype=296, scale=factors(3))),
    ("npu_moe_init_routing_v2", "scale", dict(scale=torch.ones(3, 1, 2).byte())),
]
LACKING = [
    ("npu_moe_init_routing_v2", dict(drop_pad_mode=1)),
    ("npu_moe_init_routing_v2", dict(quant_mode=4)),
    ("npu_moe_init_routing_v2", dict(x_dtype=296)),
    ("npu_moe_token_unpermute", dict(padded_mode=True)),
]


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
    assert_same(to_numpy((y, scale)), dynamic_quant.oracle(to_numpy(TOKENS[idx // 2]))[:2])


@cases(
    ("mode", "options"),
    [
        (2, dict(dst_type="float8_e5m2", scale_alg="round_up")),
        (3, dict(dst_type="float8_e4m3fn", scale_alg="round_up")),
        (9, dict(dst_type="float4_e2m1")),
    ],
)
def test_routing_to_mx_and_of_mx(mode, options):
    foothill.npu.install("ascend950")
    x = signed((3, 72), BF16)
    routing = ROUTING | dict(x=x, row_idx_type=1)
    y, idx, _, scale = run("npu_moe_init_routing_v2", **routing, quant_mode=mode)
    layout = (torch.uint8, (6, 2, 2)) if mode == 9 else (torch.float8_e8m0fnu, (6, 4))
    assert (scale.dtype, scale.shape) == layout
    want = dynamic_mx_quant.oracle(to_numpy(x[idx // 2]), **options)
    assert_same(to_numpy((y, scale.view(torch.uint8).view(6, 2, 2))), want)

    rows, scales = on_npu(dynamic_mx_quant.oracle(to_numpy(x), **options))
    quantized = dict(x=rows, scale=scales.view(layout[0]), x_dtype=296 if mode == 9 else None)
    y, _, _, scale = run("npu_moe_init_routing_v2", **routing | quantized)
    assert_same(to_numpy((y, scale)), want)


def test_routing_to_int4():
    foothill.npu.install("ascend950")
    options = dict(quant_mode=13, row_idx_type=1, x_dtype=285, scale=factors(1, 8))
    y, idx, _, scale = run("npu_moe_init_routing_v2", **ROUTING, **options)
    smoothing = to_numpy(options["scale"][0])
    want = dynamic_quant.oracle(
        to_numpy(TOKENS[idx // 2]), smooth_scales=smoothing, dst_type="int4"
    )
    assert_same(to_numpy((y, scale)), want[:2])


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


@cases("slots", [None, 2])
def test_unpermutes_gradients(slots):
    """Row 1 has two pairs, rows 2 and 4 have none, and one pair has no row."""
    idx = torch.tensor([5, 1, -1, 0, 3, 1]).int()
    inputs = [signed((6, 8), F32), *([factors(3, slots)] if slots else [])]
    ours, theirs = ([x.requires_grad_() for x in each] for each in (on_npu(inputs), inputs))
    y = torch.ops.npu.npu_moe_token_unpermute(ours[0], idx.npu(), *ours[1:])
    want = theirs[0][idx] * (idx >= 0)[:, None]
    want = (want.view(3, 2, 8) * theirs[1][..., None]).sum(1) if slots else want
    grad = signed(want.shape, F32, 1)
    got = [x.cpu() for x in torch.autograd.grad(y, ours, grad.npu())]
    torch.testing.assert_close(got, torch.autograd.grad(want, theirs, grad))


def test_one_graph_serves_an_expert_layer_at_every_batch_size(fresh_dynamo):
    import torch_npu

    w1, w2 = on_npu([signed((4, 16, 64), I8), signed((4, 32, 16), I8)])
    s1, s2 = on_npu([factors(4, 64) / 300, factors(4, 16, dtype=BF16)])

    def layer(x, ids, probs):
        q, idx, counts, scale = torch_npu.npu_moe_init_routing_v2(
            x,
            ids,
            expert_num=4,
            expert_tokens_num_type=1,
            expert_tokens_num_flag=True,
            quant_mode=1,
        )
        groups = dict(group_list=counts, group_list_type=1, group_type=0, split_item=2)
        (h,) = torch_npu.npu_grouped_matmul([q], [w1], output_dtype=torch.int32, **groups)
        q, scale = torch_npu.npu_dequant_swiglu_quant(
            h, weight_scale=s1, activation_scale=scale, group_index=counts, quant_mode=1
        )
        (y,) = torch_npu.npu_grouped_matmul(
            [q], [w2], scale=[s2], per_token_scale=[scale], output_dtype=x.dtype, **groups
        )
        return torch_npu.npu_moe_token_unpermute(y, idx, probs)

    counter = CompileCounterWithBackend("aot_eager")
    traced = compiled(layer, counter)
    for tokens in 3, 7, 20:
        ids = signed((tokens, 2), I8).int() % 4
        args = on_npu([signed((tokens, 16), BF16), ids, factors(tokens, 2, dtype=BF16)])
        assert_equal(traced(*args).cpu(), layer(*args).cpu())
    assert counter.frame_count == 1
