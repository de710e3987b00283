"""What the tests of torch_npu's attention operators share: operands, and attention in float64."""

import numpy as np
import torch

from support.attention import values
from support.tensors import to_torch

TEMPLATE = torch.ones(2048, 2048, dtype=torch.bool).triu(1)
HEADS, KEY_HEADS, SCALE = 4, 2, 0.25


def operand(*shape, dtype=torch.float16, seed=0):
    return to_torch(values(shape, np.float32, seed)).to(dtype)


def operands(queries, keys, sizes=(16, 16), dtype=torch.float16):
    """Returns query, key and value as BSND or TND. `queries` and `keys` are the leading axes."""
    return dict(
        query=operand(*queries, HEADS, sizes[0], dtype=dtype),
        key=operand(*keys, KEY_HEADS, sizes[0], dtype=dtype, seed=1),
        value=operand(*keys, KEY_HEADS, sizes[1], dtype=dtype, seed=2),
    )


def laid_out(layout, tensor):
    """Copies a BSND or TND tensor into a layout."""
    axes = "BSND" if tensor.ndim == 4 else "TND"
    moved = torch.einsum(f"{axes}->{layout.replace('H', 'ND')}", tensor)
    return (moved.flatten(-2) if "H" in layout else moved).contiguous()


def all_laid_out(layout, tensors):
    return {name: laid_out(layout, tensor) for name, tensor in tensors.items()}


def visible_in(mode, queries, keys, mask=None, pre=2**31 - 1, next=2**31 - 1):
    """The table of sparse modes, for one sequence."""
    i, j, d = torch.arange(queries)[:, None], torch.arange(keys), keys - queries
    if mode < 2:
        band = (i - pre <= j) & (j <= i + next) | (mode == 1 or mask is None)
        return band if mask is None else band & (mask[..., :queries, :keys] == 0)
    return {2: j <= i, 3: j <= i + d, 4: (i + d - pre <= j) & (j <= i + d + next)}[mode]


def scores_of(query, key, visible=None, bias=0):
    """Returns [heads, queries, keys] for one sequence's [tokens, heads, size]."""
    key = key.double().repeat_interleave(query.shape[1] // key.shape[1], dim=1)
    scores = SCALE * torch.einsum("ihd,jhd->hij", query.double(), key) + bias
    return scores if visible is None else scores.masked_fill(~visible, -torch.inf)


def attend(query, key, value, visible=None, bias=0, sinks=None):
    """Returns one sequence's result, and its lse as [queries, heads]."""
    scores = scores_of(query, key, visible, bias)
    lse = scores.logsumexp(-1)
    if sinks is not None:
        lse = torch.logaddexp(lse, sinks.double()[:, None])
    weights = (scores - lse.nan_to_num(neginf=0)[..., None]).exp()
    value = value.double().repeat_interleave(query.shape[1] // value.shape[1], dim=1)
    return torch.einsum("hij,jhd->ihd", weights, value), lse.T


def attend_each(tensors, **options):
    """The results of `attend` for a whole batch of BSND tensors."""
    results = [attend(*sequence, **options) for sequence in zip(*tensors.values(), strict=True)]
    return tuple(map(torch.stack, zip(*results, strict=True)))


def assert_rounded(got, want):
    """Allows for one rounding to the result's dtype, and for float32 arithmetic before it."""
    rtol = torch.finfo(got.dtype).eps / 2 + 1e-5
    torch.testing.assert_close(got.double(), want, rtol=rtol, atol=1e-5)


def paged(sequences, block_size):
    """Returns a cache [blocks, P, heads, size] with NaN in unused slots, and its block table."""
    per_row = -(-max(map(len, sequences)) // block_size) + 1
    blocks = torch.arange(len(sequences) * per_row).flip(0).view(per_row, -1).T
    first = sequences[0]
    rubbish = torch.nan if first.is_floating_point() else -128
    cache = first.new_full((blocks.numel(), block_size, *first.shape[1:]), rubbish)
    table = torch.full(blocks.shape, -1, dtype=torch.int32)
    for b, tokens in enumerate(sequences):
        for i, piece in enumerate(tokens.split(block_size) if len(tokens) else ()):
            cache[blocks[b, i], : len(piece)] = piece
            table[b, i] = blocks[b, i]
    return cache, table
