"""npu_fusion_attention and its gradient."""

import pytest
import torch

from support import I8, cases

from ..attention import (
    HEADS,
    SCALE,
    TEMPLATE,
    all_laid_out,
    assert_rounded,
    attend,
    attend_each,
    laid_out,
    operand,
    operands,
    scores_of,
    visible_in,
)
from ..helpers import assert_equal, find, on_npu, run, signed

FUSION, GRAD = "npu_fusion_attention", "npu_fusion_attention_grad"
COMMON = dict(head_num=HEADS, scale=SCALE)
MASK = signed((7, 70), I8) > 60
MASK[:, 0] = False

PACKED = operands((12,), (78,), dtype=torch.float32)
TOTALS = dict(actual_seq_qlen=(7, 10, 0), actual_seq_kvlen=(70, 75, 0), input_layout="TND")
SEQUENCES = (slice(0, 7), slice(0, 70)), (slice(7, 10), slice(70, 75))

STATISTIC = torch.ones(12, HEADS, 8)
CALLS = {
    FUSION: PACKED | COMMON | TOTALS | dict(atten_mask=MASK),
    GRAD: PACKED
    | TOTALS
    | dict(dy=PACKED["query"], head_num=HEADS, attention_in=PACKED["query"] / 2)
    | dict(softmax_max=9 * STATISTIC, softmax_sum=STATISTIC, scale_value=SCALE),
}
REFUSED = [
    (FUSION, "input_layout", dict(input_layout="NTD")),
    (FUSION, "query must have 3 heads", dict(head_num=3)),
    (FUSION, "key must be", dict(key=PACKED["key"].half(), value=PACKED["value"].half())),
    (FUSION, "atten_mask must be bool", dict(atten_mask=MASK.to(torch.int8))),
    (FUSION, "atten_mask must cover", dict(atten_mask=MASK[:6])),
    (FUSION, "atten_mask must be [2048", dict(sparse_mode=3)),
    (FUSION, "actual_seq_kvlen must have", dict(actual_seq_kvlen=(70,))),
    (FUSION, "actual_seq_kvlen must not pass", dict(actual_seq_kvlen=(70, 79, 0))),
    (FUSION, "actual_seq_qlen", dict(actual_seq_qlen=(7, 3, 0))),
    (FUSION, "actual_seq_qlen", dict(actual_seq_qlen=None, actual_seq_kvlen=None)),
    (FUSION, "softmax_layout", dict(softmax_layout="NTD")),
    (GRAD, "softmax_sum", dict(softmax_sum=STATISTIC[..., :1])),
    (GRAD, "attention_in", dict(attention_in=None)),
    (GRAD, "dy", dict(dy=PACKED["query"][1:])),
]
LACKING = [
    (FUSION, dict(keep_prob=0.9)),
    (FUSION, dict(pse=operand(1, HEADS, 7, 70))),
    (FUSION, dict(sink=torch.ones(HEADS))),
    (FUSION, dict(sparse_mode=5)),
    (GRAD, dict(keep_prob=0.9)),
]


def leaves_of(tensors):
    return {name: x.clone().requires_grad_() for name, x in tensors.items()}


def assert_gradients(got, leaves, want, want_leaves, lay_out=lambda x: x):
    dy = operand(*want.shape, dtype=torch.float32, seed=7)
    got.backward(lay_out(dy).npu())
    want.backward(dy.double())
    for leaf, right in zip(leaves.values(), want_leaves.values(), strict=True):
        assert_rounded(leaf.grad.cpu(), lay_out(right.grad).double())


@cases("layout", ["BSH", "SBH", "BSND", "BNSD"])
def test_layouts(layout):
    tensors = operands((2, 7), (2, 70), sizes=(24, 16), dtype=torch.float32)
    leaves, want_leaves = leaves_of(on_npu(all_laid_out(layout, tensors))), leaves_of(tensors)
    y, m, z, *rest = find(FUSION)(**leaves, **COMMON, input_layout=layout.lower())
    want, lse = attend_each(want_leaves)
    assert_rounded(y.cpu(), laid_out(layout, want))
    most = torch.stack(list(map(scores_of, tensors["query"], tensors["key"]))).amax(-1)
    assert_rounded(m.cpu(), most[..., None].expand(2, HEADS, 7, 8))
    assert_rounded((m + z.log()).cpu(), lse.mT[..., None].expand(2, HEADS, 7, 8))
    assert (rest[0].shape, *rest[1:]) == ((0,), 0, 0, 0)
    assert_gradients(y, leaves, want, want_leaves, lambda x: laid_out(layout, x))


@pytest.mark.parametrize(
    "mode, mask", [(0, MASK), (1, MASK), (2, TEMPLATE), (3, TEMPLATE), (4, TEMPLATE), (3, None)]
)
@cases("softmax_layout", ["", "TND"])
def test_sparse_modes_of_packed_sequences(softmax_layout, mode, mask):
    leaves, want_leaves = leaves_of(on_npu(PACKED)), leaves_of(PACKED)
    band = dict(sparse_mode=mode, atten_mask=on_npu(mask), pre_tockens=6, next_tockens=2)
    y, m, z, *_ = find(FUSION)(**leaves, **COMMON, **TOTALS, **band, softmax_layout=softmax_layout)

    query, key, value = want_leaves.values()
    results = []
    for rows, keys in SEQUENCES:
        visible = visible_in(
            mode * (mask is not None), len(query[rows]), len(key[keys]), mask, 6, 2
        )
        results.append(attend(query[rows], key[keys], value[keys], visible))
    want = torch.cat([*(each for each, _ in results), torch.zeros(2, HEADS, 16)])
    assert_rounded(y.cpu(), want)
    lse = torch.cat([(each if softmax_layout else each.T).flatten() for _, each in results])
    assert m.shape == z.shape == (12, HEADS, 8)
    assert_rounded((m + z.log()).cpu()[:10].flatten(0, 1), lse[:, None].expand(-1, 8))
    assert_gradients(y, leaves, want, want_leaves)


@pytest.mark.exhaustive
@pytest.mark.usefixtures("fresh_dynamo")
def test_a_compiled_backward_pass_gives_the_same_bits():
    def loss(tensors):
        results = torch.ops.npu.npu_fusion_attention(**tensors, **COMMON, input_layout="BSND")
        return results[0].square().sum()

    def gradients(function):
        leaves = leaves_of(on_npu(operands((2, 7), (2, 9), dtype=torch.bfloat16)))
        return [grad.cpu() for grad in torch.autograd.grad(function(leaves), list(leaves.values()))]

    assert_equal(
        gradients(torch.compile(loss, fullgraph=True, backend="aot_eager")), gradients(loss)
    )


def test_a_graph_replays_it_on_new_values():
    args = on_npu(CALLS[FUSION])
    with torch.npu.graph(graph := torch.npu.NPUGraph()):
        y = find(FUSION)(**args)[0]
    args["value"].mul_(2)
    graph.replay()
    assert_equal(y.cpu(), 2 * run(FUSION, **CALLS[FUSION])[0])
