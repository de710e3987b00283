"""Float products that have no table of groups, as grouped products with one expert."""

import math

import torch
from torch import Tensor

import foothill
from foothill.npu._operators.translation import operator, refusal
from foothill.npu._settings import settings


def _product(
    x: Tensor, weight: Tensor, bias: Tensor | None, soc: str | None, float32_output: bool = False
) -> Tensor:
    """Returns x @ weight + bias, for x [..., K], weight [K, N] and bias [N]."""
    rows = math.prod(x.shape[:-1])
    y: Tensor = foothill.grouped_matmul_float(
        x.reshape(rows, x.shape[-1]),
        weight[None],
        x.new_full((1,), rows, dtype=torch.int64),
        bias=None if bias is None else bias[None],
        float32_output=float32_output,
        soc=soc,
    )
    return y.view(*x.shape[:-1], y.shape[-1])


def separate_products(
    x: list[Tensor], weight: list[Tensor], bias: list[Tensor] | None, joined: bool
) -> list[Tensor]:
    """npu_grouped_matmul's form in which each x has a weight of its own."""
    for name, tensors in ("weight", weight), ("bias", bias or weight):
        if len(tensors) != len(x):
            raise refusal(name, f"must hold {len(x)} tensors like x, got {len(tensors)}")
    _require_ranks("x", x, 2, 2 if joined else 6)
    _require_ranks("weight", weight, 2, 2)
    _require_ranks("bias", bias or [], 1, 1)
    if any(each.dtype != x[0].dtype for each in x):
        raise refusal("x", "must have one dtype throughout")
    if joined and any(each.shape[1] != weight[0].shape[1] for each in weight):
        raise refusal("weight", "must have the same columns throughout for a single result")
    products = [
        _product(x[i], weight[i], bias[i] if bias else None, settings.soc) for i in range(len(x))
    ]
    return [torch.cat(products)] if joined else products


def _require_ranks(name: str, tensors: list[Tensor], low: int, high: int) -> None:
    for each in tensors:
        if not low <= each.ndim <= high:
            ranks = low if low == high else f"{low} to {high}"
            raise refusal(name, f"must have rank {ranks}, got shape {list(each.shape)}")


@operator("atb::_npu_matmul_add_fp32(Tensor x, Tensor weight, Tensor(a!) C) -> ()")
def matmul_add_fp32(x: Tensor, weight: Tensor, C: Tensor) -> None:
    """C += x.T @ weight, which accumulates a weight's gradient in float32."""
    _require_ranks("x", [x], 2, 2)
    _require_ranks("weight", [weight], 2, 2)
    shape = [x.shape[1], weight.shape[1]]
    if C.dtype != torch.float32 or list(C.shape) != shape:
        got = f"{C.dtype} of shape {list(C.shape)}"
        raise refusal("C", f"must be float32 of shape {shape}, got {got}")
    C.add_(_product(x.T, weight, None, soc=None, float32_output=True))
