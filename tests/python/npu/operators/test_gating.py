import torch

from support import BF16, F16, F32, cases

from ..helpers import assert_equal, run, signed

X, BIAS = signed((5, 32), F32) / 3, signed(32, F32) / 30
GROUPS = dict(k_group=2, group_count=4, group_select_mode=1)
VLLM = dict(x=X, k=3, **GROUPS, renorm=1, norm_type=0, out_flag=False)
VLLM |= dict(routed_scaling_factor=1.0, eps=1e-20, bias_opt=BIAS)

CALLS = {
    "npu_moe_gating_top_k": dict(x=X, k=3, bias=BIAS, **GROUPS, norm_type=1),
    "_C_ascend.moe_gating_top_k": VLLM,
    "npu_moe_gating_top_k_softmax": dict(x=X.half(), finished=X[:, 0] > 0, k=2),
}
REFUSED = [
    ("npu_moe_gating_top_k", "renorm", dict(renorm=1)),
    ("npu_moe_gating_top_k", "norm_type", dict(norm_type=2)),
    ("npu_moe_gating_top_k", "group_select_mode", dict(group_select_mode=2)),
    ("npu_moe_gating_top_k", "group_count", dict(group_count=16)),
    ("npu_moe_gating_top_k", "k must", dict(k=17)),
    ("npu_moe_gating_top_k", "bias", dict(x=X.half())),
    ("npu_moe_gating_top_k", "routed_scaling_factor", dict(routed_scaling_factor=1e39)),
    ("_C_ascend.moe_gating_top_k", "renorm", dict(renorm=2)),
    ("_C_ascend.moe_gating_top_k", "bias_opt", dict(bias_opt=BIAS[1:])),
    ("npu_moe_gating_top_k_softmax", "x must", dict(x=X[0])),
    ("npu_moe_gating_top_k_softmax", "k must", dict(k=33)),
    ("npu_moe_gating_top_k_softmax", "k must", dict(k=-1)),
    ("npu_moe_gating_top_k_softmax", "finished", dict(finished=X[:, 0])),
    ("npu_moe_gating_top_k_softmax", "finished", dict(finished=X[1:, 0] > 0)),
]
LACKING = [
    ("npu_moe_gating_top_k", dict(input_ids=torch.arange(5))),
    ("npu_moe_gating_top_k", dict(tid2eid=torch.zeros(9, 3).int())),
]


def in_torch(x, norm_type, group_select_mode=1, renorm=0, factor=1.0):
    scores = x.sigmoid() if norm_type else x.softmax(-1)
    merits = (scores + BIAS).view(-1, 4, 8)
    worst = merits.topk(1 + group_select_mode).values.sum(-1).topk(2, largest=False).indices
    merits = merits.scatter(1, worst[..., None].expand(-1, -1, 8), -torch.inf)
    experts = merits.flatten(1).topk(3).indices
    y = scores.gather(1, experts)
    return (
        y / (y.sum(-1, keepdim=True) if norm_type or renorm else 1) * factor,
        experts.int(),
        scores,
    )


@cases("norm_type", [0, 1])
@cases("mode", [0, 1])
def test_both_forms(norm_type, mode):
    options = GROUPS | dict(group_select_mode=mode, norm_type=norm_type, out_flag=True)
    options["routed_scaling_factor"] = 2.5
    got = run("npu_moe_gating_top_k", X, 3, bias=BIAS, **options)
    torch.testing.assert_close(got, in_torch(X, norm_type, mode, 0, 2.5))
    for renorm in 0, 1:
        got = run("_C_ascend.moe_gating_top_k", **VLLM | options | dict(renorm=renorm))
        torch.testing.assert_close(got, in_torch(X, norm_type, mode, renorm, 2.5))


def test_scores_that_were_not_asked_for_are_zeros():
    assert_equal(run("npu_moe_gating_top_k", X.bfloat16(), 2)[2], torch.zeros(5, 32))


@cases("norm_type", [0, 1])
def test_the_weights_have_a_gradient(norm_type):
    options = dict(bias=BIAS.npu(), **GROUPS, norm_type=norm_type, routed_scaling_factor=2.5)
    x, on_host, grad = X.npu().requires_grad_(), X.clone().requires_grad_(), signed((5, 3), F32)
    y, experts, scores = torch.ops.npu.npu_moe_gating_top_k(x, 3, **options)
    assert not experts.requires_grad and not scores.requires_grad
    assert_equal(y.cpu(), torch.ops.npu.npu_moe_gating_top_k(x.detach(), 3, **options)[0].cpu())
    y.backward(grad.npu())
    in_torch(on_host, norm_type, factor=2.5)[0].backward(grad)
    torch.testing.assert_close(x.grad.cpu(), on_host.grad)


@cases(
    "shape, k, dtype",
    [((6, 2), 2, F32), ((2, 3, 3000), 4, F32), ((6, 9), 0, F16), ((0, 9), 2, BF16)],
)
def test_top_k_softmax(shape, k, dtype):
    x = signed(shape, dtype)
    finished, rows = x[..., 0] > 0, torch.arange(x[..., 0].numel()).view(shape[:-1])
    y, experts, row_idx = run("npu_moe_gating_top_k_softmax", x, finished, k)
    want = x.float().softmax(-1).topk(k)
    torch.testing.assert_close(y, want.values.to(x.dtype))
    assert_equal(experts, want.indices.masked_fill(finished[..., None], shape[-1]).int())
    assert_equal(row_idx, (rows[..., None] + torch.arange(k) * rows.numel()).int())
