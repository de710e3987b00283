"""npu_grouped_matmul of floats, and _npu_matmul_add_fp32."""

import pytest
import torch
from torch._dynamo.testing import CompileCounterWithBackend

import foothill
from support import BF16, F16, F32, I8, cases
from support.tracing import compiled

from ..calls import EXPERT_OF_ROW, TOTALS
from ..helpers import assert_equal, on_npu, run, signed


def whole(shape, dtype, seed=0):
    """Small integers, whose products sum exactly in any order."""
    return (signed(shape, I8, seed) % 7 - 3).to(signed(1, dtype).dtype)


X, W = whole((5, 24), F16), whole((3, 24, 64), F16)
GROUPED = dict(x=[X], weight=[W], group_list=TOTALS, group_type=0, split_item=2, output_dtype=None)
PRODUCT = torch.einsum("tk,tkn->tn", X.float(), W.float()[EXPERT_OF_ROW])
SEPARATE = GROUPED | dict(x=[X, X], weight=list(W[:2]), group_list=None)

CALLS = {"atb._npu_matmul_add_fp32": dict(x=X[:, :4], weight=X, C=signed((4, 24), F32))}
REFUSED = [
    ("npu_grouped_matmul", "weight", GROUPED | dict(weight=[W.float()])),
    ("npu_grouped_matmul", "bias", GROUPED | dict(bias=[signed((3, 64), F32)])),
    ("npu_grouped_matmul", "scale", GROUPED | dict(scale=[signed((3, 64), F32)])),
    ("npu_grouped_matmul", "per_token_scale", GROUPED | dict(per_token_scale=[signed(5, F32)])),
    ("npu_grouped_matmul", "output_dtype", GROUPED | dict(output_dtype=torch.float32)),
    ("npu_grouped_matmul", "group_list_type", GROUPED | dict(group_list_type=2)),
    ("npu_grouped_matmul", "split_item", SEPARATE | dict(group_type=-1)),
    ("npu_grouped_matmul", "weight", SEPARATE | dict(weight=list(W))),
    ("npu_grouped_matmul", "weight", SEPARATE | dict(weight=[W[0], W[1, :, :8]])),
    ("npu_grouped_matmul", "group_list", SEPARATE | dict(group_list=torch.tensor([4, 10]))),
    ("npu_grouped_matmul", "weight", GROUPED | dict(group_type=2)),
    ("npu_grouped_matmul", "split_item", GROUPED | dict(group_type=2, split_item=0)),
    ("npu_grouped_matmul", "bias", SEPARATE | dict(bias=[W[0, 0]])),
    ("npu_grouped_matmul", "x must", SEPARATE | dict(x=[X, X[None]])),
    (
        "npu_grouped_matmul",
        "x must",
        SEPARATE | dict(x=[X, X.float()], weight=[W[0], W[1].float()]),
    ),
    ("atb._npu_matmul_add_fp32", "C must", dict(C=signed((4, 24), F16))),
    ("atb._npu_matmul_add_fp32", "C must", dict(C=signed((24, 4), F32))),
    ("atb._npu_matmul_add_fp32", "weight", dict(weight=X[1:])),
    ("atb._npu_matmul_add_fp32", "x must", dict(x=X[0])),
]


@cases("dtype, bias_dtype", [(F16, F16), (BF16, F32), (F32, F32)])
@cases(("form", "table"), enumerate([[2, 2, 5], [2, 0, 3]]))
@cases("listed", [False, True])
def test_groups_of_rows(dtype, bias_dtype, form, table, listed):
    x, bias = X.to(whole(1, dtype).dtype), whole((3, 64), bias_dtype)
    members = list if listed else lambda stacked: [stacked]
    args = dict(x=[x], weight=members(W.to(x.dtype).mT.contiguous().mT), bias=members(bias))
    args |= dict(group_list=torch.tensor(table), group_list_type=form, output_dtype=x.dtype)
    want = (PRODUCT + bias[EXPERT_OF_ROW]).to(x.dtype)
    assert_equal(run("npu_grouped_matmul", **GROUPED | args), [want])


@cases("totals", [TOTALS, TOTALS.tolist()])
def test_a_result_per_group(totals):
    args = GROUPED | dict(weight=list(W), group_list=totals, split_item=0)
    assert_equal(run("npu_grouped_matmul", **args), list(PRODUCT.half().split([2, 0, 3])))


def test_a_weight_for_each_x():
    x, weight = [whole((2, 3, 5), F32), X.float()], [whole((5, 7), F32), W[0].float()]
    bias = [whole(7, F32), whole(64, F32)]
    want = [rows @ w + b for rows, w, b in zip(x, weight, bias, strict=True)]
    assert_equal(run("npu_grouped_matmul", x, weight, bias=bias, group_type=-1), want)
    joined = torch.cat([X.float() @ w for w in W[:2].float()])
    assert_equal(run("npu_grouped_matmul", **SEPARATE), [joined.half()])
    args = SEPARATE | dict(group_list=torch.tensor([5, 10]))
    assert_equal(run("npu_grouped_matmul", **args), [joined.half()])


@cases("is_separate", [False, True])
def test_compiled(is_separate, fresh_dynamo):
    args = on_npu(SEPARATE if is_separate else GROUPED)
    (y,) = compiled(lambda: torch.ops.npu.npu_grouped_matmul(**args))()
    assert_equal(y.cpu(), torch.ops.npu.npu_grouped_matmul(**args)[0].cpu())


def test_a_graph_reads_the_groups_when_it_is_replayed():
    args, graph = on_npu(GROUPED | dict(group_list=torch.tensor([0, 0, 0]))), torch.npu.NPUGraph()
    with torch.npu.graph(graph):
        (y,) = torch.ops.npu.npu_grouped_matmul(**args)
    args["group_list"].copy_(TOTALS)
    graph.replay()
    assert_equal(y.cpu(), PRODUCT.half())


@cases(("form", "table"), enumerate([[2, 2, 5], [2, 0, 3]]))
def test_groups_along_k(form, table):
    args = dict(x=[X.T], weight=[W[0, :5]], group_list=torch.tensor(table), group_list_type=form)
    pieces = zip(X.float().split([2, 0, 3]), W[0, :5].float().split([2, 0, 3]), strict=True)
    want = torch.stack([x.T @ w for x, w in pieces]).half()
    assert_equal(run("npu_grouped_matmul", **GROUPED | args | dict(group_type=2)), [want])


@cases(
    "message, changes",
    [
        ("not transposed", dict(x=[X.T.contiguous()], weight=[W[0, :5]], group_type=2)),
        ("more than 128", dict(weight=[W[0]] * 129, group_list=torch.full((129,), 5))),
    ],
)
def test_what_a_chip_refuses_runs_with_a_warning(message, changes):
    with pytest.warns(foothill.SocWarning, match=message):
        run("npu_grouped_matmul", **GROUPED | changes)


def test_matmul_add_fp32_does_not_round_to_the_operands_type():
    import torch_npu

    x, weight, c = whole((300, 4), BF16) + 9, whole((300, 5), BF16) + 9, whole((4, 5), F32) / 2
    total = c.npu()
    assert torch_npu._npu_matmul_add_fp32(x.npu(), weight.npu(), total) is None
    assert_equal(total.cpu(), c + x.float().T @ weight.float())


def test_one_graph_serves_a_float_layer_at_every_batch_size(fresh_dynamo):
    ops, weight = torch.ops.npu, whole((4, 4, 8), F32)

    def layer(x, weight):
        probs, experts, _ = ops.npu_moe_gating_top_k(x, 2)
        rows, row_idx = ops.npu_moe_token_permute(x, experts)
        totals = (experts.reshape(-1, 1) <= torch.arange(4, device=x.device)).sum(0)
        (y,) = ops.npu_grouped_matmul(
            [rows], [weight], group_list=totals, group_type=0, split_item=2
        )
        return ops.npu_moe_finalize_routing(y, None, None, None, probs, row_idx, None, 2)

    counter = CompileCounterWithBackend("aot_eager")
    traced = compiled(layer, counter)
    for tokens in 3, 7, 20:
        x = signed((tokens, 4), F32)
        probs, experts = x.softmax(-1).topk(2)
        want = torch.einsum("tj,tk,tjkn->tn", probs, x, weight[experts])
        torch.testing.assert_close(traced(x.npu(), weight.npu()).cpu(), want)
    assert counter.frame_count == 1
