"""The float grouped product, the router and the sampler's mask, against plain PyTorch."""

from functools import partial

import torch
from torch import Tensor

import foothill

from .buffers import allocate, normal
from .cases import Case, Work


def _layouts(weight: Tensor, dtype: torch.dtype) -> dict[str, Tensor]:
    """Copies [E, K, N] with contiguous rows, and with contiguous columns as a Linear has them."""
    return {
        "row-major": allocate(weight.shape, dtype).copy_(weight),
        "column-major": allocate(weight.mT.shape, dtype).copy_(weight.mT).mT,
    }


def _each_expert(x: Tensor, weight: Tensor) -> Tensor:
    return torch.cat([rows @ w for rows, w in zip(x.chunk(len(weight)), weight, strict=True)])


def _float_product(layout: str, rows: int, experts: int, depth: int, columns: int) -> Work:
    """torch is given the faster of both layouts. One row is bound by memory, so there it has the
    same bfloat16. For more it has float32 operands, made beforehand, and so does the same sums."""
    x = normal(experts * rows, depth, dtype=torch.bfloat16)
    weight = _layouts(normal(experts, depth, columns), torch.bfloat16)[layout]
    totals = torch.arange(1, experts + 1) * rows
    dtype = torch.bfloat16 if rows == 1 else torch.float32
    return Work(
        f"Float matmul, bf16 {experts} x [{rows},{depth}] by {layout} [{depth},{columns}]",
        [x, weight],
        lambda out=None: foothill.grouped_matmul_float(x, weight, totals, out=out),
        lambda x, weight: _each_expert(x.float(), weight.float()),
        {
            f"torch {str(dtype).removeprefix('torch.')}, {name}": partial(
                _each_expert, x.to(dtype), w
            )
            for name, w in _layouts(weight, dtype).items()
        },
        norm_error=2**-8,
    )


def float_product(rows: int) -> Work:
    return _float_product("row-major", rows, 1, 4096, 4096)


def float_product_by_columns(rows: int) -> Work:
    return _float_product("column-major", rows, 1, 4096, 4096)


def float_experts(rows: int) -> Work:
    """The first product of Qwen3-30B-A3B's experts, with this many rows for each of 16."""
    return _float_product("row-major", rows, 16, 2048, 1536)


def _route(x: Tensor) -> tuple[Tensor, Tensor]:
    weights, experts = x.softmax(-1).topk(8)
    return weights / weights.sum(-1, keepdim=True), experts.int()


def router(tokens: int) -> Work:
    x = normal(tokens, 128)
    return Work(
        f"Router, 8 of float32 [{tokens},128]",
        [x],
        lambda: foothill.moe_gating_top_k(x, k=8, renormalize=True)[:2],
        _route,
        {"torch eager": partial(_route, x)},
    )


def _mask(k: int, p: Tensor, logits: Tensor) -> Tensor:
    """Sorts no more than top-k leaves, and so takes no care of ties with the k-th."""
    best, places = logits.topk(k) if k < logits.shape[1] else logits.sort(descending=True)
    probs = best.softmax(-1)
    best.masked_fill_(probs.cumsum(-1) - probs >= p[:, None], -torch.inf)
    return torch.full_like(logits, -torch.inf).scatter_(1, places, best)


def top_k_top_p(k: int) -> Work:
    logits, p, ks = normal(1, 151936).mul_(4), torch.tensor([0.9]), torch.tensor([k])
    exact = _mask(k, p.double(), logits.double()).float()
    return Work(
        f"Top-{k} and top-p of float32 [1,151936]",
        [logits],
        lambda: foothill.top_k_top_p(logits, k=ks, p=p),
        lambda _: exact,
        {"torch eager": partial(_mask, k, p, logits)},
        # Its float32 sum of a whole vocabulary may move the cut by a few tokens.
        judges={"torch eager": lambda masked: bool((masked != exact).sum() < 10)},
    )


CLOSE_TO_PEERS = [
    *(
        Case(product, rows, 1)
        for product in (float_product, float_product_by_columns)
        for rows in (1, 256)
    ),
    *(Case(float_experts, rows, None) for rows in (1, 16)),
]
FASTER_THAN_PEERS = [
    *(Case(router, tokens, None) for tokens in (1, 256)),
    *(Case(top_k_top_p, k, None) for k in (50, 151936)),
]
