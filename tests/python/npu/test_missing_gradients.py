"""An operator without a gradient says so in the backward pass, rather than give a wrong one."""

import pytest
import torch
from torch.utils._pytree import tree_leaves

from support import F32, cases

from .helpers import find, on_npu, signed
from .operators import CALLS


@cases(
    "name, source",
    [
        ("npu_mrope", "query"),
        ("npu_moe_finalize_routing", "scales"),
        ("npu_moe_gating_top_k_softmax", "x"),
        ("npu_fused_infer_attention_score", "key"),
        ("npu_prompt_flash_attention", "query"),
        ("npu_weight_quant_batchmatmul", "x"),
    ],
)
def test_a_result(name, source):
    call = on_npu(CALLS[name])
    call[source] = call[source].clone().requires_grad_()
    y = tree_leaves(find(name)(**call))[0]
    with pytest.raises(NotImplementedError, match=f"{name}: the gradient"):
        y.mul_(2).sum().backward()


def test_float_experts():
    x, weight = signed((3, 8), F32).npu(), signed((2, 8, 4), F32).npu().requires_grad_()
    options = dict(group_list=torch.tensor([1, 3]).npu(), split_item=2, group_type=0)
    (y,) = torch.ops.npu.npu_grouped_matmul([x], [weight], **options)
    with pytest.raises(NotImplementedError, match="npu_grouped_matmul: the gradient"):
        y.sum().backward()


def test_a_tensor_that_is_rotated_in_place():
    leaf = signed((1, 2, 2, 64), F32).npu().requires_grad_()
    key, table = torch.ones_like(leaf), signed((1, 2, 1, 64), F32).npu()
    with pytest.raises(RuntimeError, match="query is written in place"):
        torch.ops.npu.npu_apply_rotary_pos_emb(leaf, key, table, table)
    assert (key == 1).all()

    query, _ = torch.ops.npu.npu_apply_rotary_pos_emb(leaf * 1, key, table, table)
    with pytest.raises(NotImplementedError, match="npu_apply_rotary_pos_emb: the gradient"):
        query.sum().backward()
