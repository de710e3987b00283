"""ATB's float product, as a grouped product with one expert."""

import torch
from torch import Tensor

import foothill
from foothill.npu._operators.translation import operator, refusal


def require_ranks(name: str, tensors: list[Tensor], low: int, high: int) -> None:
    for each in tensors:
        if not low <= each.ndim <= high:
            ranks = low if low == high else f"{low} to {high}"
            raise refusal(name, f"must have rank {ranks}, got shape {list(each.shape)}")


@operator("atb::_npu_matmul_add_fp32(Tensor x, Tensor weight, Tensor(a!) C) -> ()")
def matmul_add_fp32(x: Tensor, weight: Tensor, C: Tensor) -> None:
    """C += x.T @ weight, which accumulates a weight's gradient in float32."""
    require_ranks("x", [x], 2, 2)
    require_ranks("weight", [weight], 2, 2)
    shape = [x.shape[1], weight.shape[1]]
    if C.dtype != torch.float32 or list(C.shape) != shape:
        got = f"{C.dtype} of shape {list(C.shape)}"
        raise refusal("C", f"must be float32 of shape {shape}, got {got}")
    totals = x.new_full((1,), shape[0], dtype=torch.int64)
    C.add_(foothill.grouped_matmul_float(x.T, weight[None], totals, float32_output=True))
