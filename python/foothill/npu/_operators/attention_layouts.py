"""torch_npu's layouts of attention tensors, as views that foothill.attention takes.

A layout spells the axes: B sequences, S tokens, N heads of size D, H for N * D, and T for the
tokens of sequences that are laid end to end. Foothill's own are BSND and TND.
"""

from collections.abc import Sequence

import torch
from torch import Tensor

from foothill.npu._operators.poison import has_memory
from foothill.npu._operators.translation import refusal

# For each layout, the permutation that leads to BSND or TND once H is split and B is there.
_ORDERS = {
    "BSH": None,
    "BSND": None,
    "TND": None,
    "SBH": (1, 0, 2, 3),
    "BNSD": (0, 2, 1, 3),
    "NSD": (0, 2, 1, 3),
    "NBSD": (1, 2, 0, 3),
    "NTD": (1, 0, 2),
}


def view_heads(name: str, tensor: Tensor, layout: str, heads: int | None = None) -> Tensor:
    """Views a tensor as BSND or TND. A layout with an H needs `heads`, and others check it."""
    if tensor.ndim != len(layout):
        raise refusal(name, f"must have rank {len(layout)} as {layout}, got {tuple(tensor.shape)}")
    view = tensor[None] if layout == "NSD" else tensor
    if layout.endswith("H"):
        if not heads or tensor.shape[-1] % heads != 0:
            raise refusal(name, f"must divide into {heads} heads, got {tuple(tensor.shape)}")
        view = tensor.unflatten(-1, (heads, tensor.shape[-1] // heads))
    if order := _ORDERS[layout]:
        view = view.permute(order)
    if heads is not None and view.shape[-2] != heads:
        raise refusal(name, f"must have {heads} heads as {layout}, got {tuple(tensor.shape)}")
    return view


def view_cache(name: str, cache: Tensor, heads: int) -> Tensor:
    """Views a paged cache as [blocks, P, heads, ...]. Its rank gives its layout."""
    if cache.ndim != 5:
        return view_heads(name, cache, "BNSD" if cache.ndim == 4 else "BSH", heads)
    if cache.shape[1] != heads:
        raise refusal(name, f"must have {heads} heads as an NZ cache, got {tuple(cache.shape)}")
    return cache.permute(0, 3, 1, 2, 4)


def result_shape(layout: str, query: Tensor, value: Tensor) -> list[int]:
    """Returns the shape of attention's result in a layout, for views of these operands."""
    size = value.shape[3] * value.shape[4] if value.ndim == 5 else value.shape[-1]
    heads = query.shape[-2]
    tokens = query.shape[-3]
    sizes = dict(B=query.shape[0], S=tokens, T=tokens, N=heads, D=size, H=heads * size)
    return [sizes[axis] for axis in layout]


def table_of(values: Sequence[int], like: Tensor) -> Tensor:
    """Makes a tensor of a list. Beside a fake tensor its entries stay unread and symbolic."""
    if not has_memory(like):
        return like.new_empty(len(values), dtype=torch.int64)
    return torch.tensor(values, dtype=torch.int64, device=like.device)


def running_totals(name: str, totals: Sequence[int] | None, like: Tensor) -> Tensor:
    """Returns cu_seqlens for the lengths of a layout with a T, which lack the leading 0."""
    if not totals:
        raise refusal(name, "must be given for a layout with a T")
    return table_of([0, *totals], like)


def lengths_of(name: str, lengths: Sequence[int] | None, count: int, like: Tensor) -> Tensor | None:
    """Returns a length for each of `count` sequences. One serves all, and extras are ignored."""
    if not lengths:
        return None
    if len(lengths) != 1 and len(lengths) < count:
        raise refusal(name, f"must have 1 entry or at least {count}, got {len(lengths)}")
    return table_of([*lengths] * count if len(lengths) == 1 else lengths[:count], like)
