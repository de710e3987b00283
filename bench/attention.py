"""Attention: a causal prefill against torch's, and decoding against a read of its cache."""

from functools import partial

import torch
from torch import Tensor
from torch.nn.functional import scaled_dot_product_attention

import foothill

from .buffers import allocate, normal
from .cases import Case, Work
from .peers import Peers

SEQUENCES, BLOCK_SIZE = 8, 128
BFLOAT16_ERROR = 0.01


def causal_attention(tokens: int) -> Work:
    """Both sides read the same [B, H, S, D] tensors, which is the layout that torch prefers."""
    inputs = [normal(1, 16, tokens, 128, dtype=torch.bfloat16) for _ in range(3)]
    query, key, value = (x.transpose(1, 2) for x in inputs)

    def in_torch(query: Tensor, key: Tensor, value: Tensor) -> Tensor:
        return scaled_dot_product_attention(query, key, value, is_causal=True).transpose(1, 2)

    floats = [x.float() for x in inputs]
    return Work(
        f"Causal attention, bf16, {tokens} tokens, 16 heads of 128",
        inputs,
        lambda: foothill.attention(query, key, value, causal=True)[0],
        lambda *operands: in_torch(*(x.double() for x in operands)),
        {
            "scaled_dot_product_attention": partial(in_torch, *inputs),
            "scaled_dot_product_attention, from fp32": partial(in_torch, *floats),
        },
        norm_error=BFLOAT16_ERROR,
    )


def paged_attention(keys: int) -> Work:
    """The blocks of the cache are shuffled, and all are in use."""
    blocks = SEQUENCES * keys // BLOCK_SIZE
    cache = allocate((2, blocks, BLOCK_SIZE, 8, 128), torch.bfloat16).normal_()
    query = normal(SEQUENCES, 1, 16, 128, dtype=torch.bfloat16)
    table, lengths = torch.randperm(blocks).view(SEQUENCES, -1), torch.full([SEQUENCES], keys)

    def reference(query: Tensor, cache: Tensor) -> Tensor:
        key, value = (x[table].flatten(1, 2).transpose(1, 2).float() for x in cache)
        groups = query.float().view(SEQUENCES, 8, 2, 128)
        return scaled_dot_product_attention(groups, key, value).view(query.shape)

    words = cache.view(torch.int64)
    rivals: Peers = {
        "reading the cache, torch.sum": words.sum,
        "reading the cache, torch.amax": words.amax,
        "reading the cache, numpy.max": words.numpy().max,
    }
    return Work(
        f"Paged decoding, bf16, {SEQUENCES} x {keys} keys, 16 and 8 heads of 128",
        [query, cache],
        lambda: foothill.attention(query, cache[0], cache[1], block_table=table, seqlens_k=lengths)[
            0
        ],
        reference,
        rivals,
        norm_error=BFLOAT16_ERROR,
        judges=dict.fromkeys(rivals, lambda _: True),  # They are a floor, and compute no attention.
    )


CLOSE_TO_PEERS = [Case(causal_attention, 1024, 1.0), Case(paged_attention, 4096, 2.0)]
