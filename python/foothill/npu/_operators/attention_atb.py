"""The attention operators of ATB, which write into `out` and take their lengths from the host."""

from typing import Any

import torch
from torch import Tensor

import foothill
from foothill.npu._operators.attention_inference import get_workspace
from foothill.npu._operators.attention_layouts import view_heads
from foothill.npu._operators.translation import lacking, on_chip, operator, refusal

_PAGED = """Tensor query, Tensor key_cache, Tensor value_cache, int num_kv_heads, int num_heads,
    float scale_value, Tensor block_table, Tensor context_lens, Tensor(a!) out"""
_PACKED = "Tensor seq_len, float scale_value, int num_heads, int num_kv_heads, Tensor(a!) out"
_PACKED_NAMES = {
    "cu_seqlens_q": "seq_len",
    "cu_seqlens_k": "seq_len",
    "hide_mask": "mask",
    "bias": "mask",
    "scale": "scale_value",
}


def _checked_lengths(name: str, lengths: Tensor, query: Tensor) -> Tensor:
    """Checks what every form requires, and returns the lengths on the query's device."""
    if query.dtype not in (torch.float16, torch.bfloat16):
        raise refusal("query", f"must be float16 or bfloat16, got {query.dtype}")
    if lengths.dtype != torch.int32 or lengths.ndim != 1:
        raise refusal(name, f"must be an int32 vector, got {lengths.dtype} {tuple(lengths.shape)}")
    return lengths.to(query.device)


@operator(
    f"atb::_npu_paged_attention({_PAGED}, *, Tensor? workspace=None) -> ()",
    names={
        "key": "key_cache",
        "value": "value_cache",
        "seqlens_k": "context_lens",
        "scale": "scale_value",
    },
    from_anywhere=["context_lens"],
)
def paged_attention(
    query: Tensor,
    key_cache: Tensor,
    value_cache: Tensor,
    num_kv_heads: int,
    num_heads: int,
    scale_value: float,
    block_table: Tensor,
    context_lens: Tensor,
    out: Tensor,
    workspace: Tensor | None,
) -> None:
    if key_cache.itemsize == 1:
        raise lacking(f"key_cache of {key_cache.dtype}")
    query = view_heads("query", query, "TND", num_heads)[:, None]
    lse = query.new_empty((query.shape[0], num_heads, 1), dtype=torch.float32)
    on_chip(foothill.attention)(
        query,
        view_heads("key_cache", key_cache, "BSND", num_kv_heads),
        view_heads("value_cache", value_cache, "BSND", num_kv_heads),
        seqlens_k=_checked_lengths("context_lens", context_lens, query),
        block_table=block_table,
        scale=scale_value,
        out=(view_heads("out", out, "TND")[:, None], lse),
    )


operator(
    f"atb::_npu_paged_attention_get_workspace({_PAGED}) -> Tensor", from_anywhere=["context_lens"]
)(get_workspace)


@operator(
    f"""atb::_npu_flash_attention(Tensor query, Tensor key, Tensor value, Tensor mask, {_PACKED})
    -> ()""",
    names=_PACKED_NAMES,
    from_anywhere=["seq_len"],
)
@operator(
    f"atb::_npu_flash_attention_unpad(Tensor query, Tensor key, Tensor value, {_PACKED}) -> ()",
    names=_PACKED_NAMES,
    from_anywhere=["seq_len"],
)
def flash_attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    seq_len: Tensor,
    scale_value: float,
    num_heads: int,
    num_kv_heads: int,
    out: Tensor,
    mask: Tensor | None = None,
) -> None:
    query = view_heads("query", query, "TND", num_heads)
    lengths = _checked_lengths("seq_len", seq_len, query)
    totals = torch.cat([lengths.new_zeros(1), lengths]).cumsum(0)
    on_chip(foothill.attention)(
        query,
        view_heads("key", key, "TND", num_kv_heads),
        value,
        cu_seqlens_q=totals,
        cu_seqlens_k=totals,
        scale=scale_value,
        out=(out, query.new_empty((num_heads, query.shape[0]), dtype=torch.float32)),
        **_masking(mask, query),
    )


def _masking(mask: Tensor | None, query: Tensor) -> dict[str, Any]:
    """A float16 mask is added to the scores, and in a bfloat16 one 1 hides a key."""
    if mask is None:
        return {}
    if mask.ndim != 2:
        raise lacking(f"mask of rank {mask.ndim}")
    if mask.dtype != query.dtype:
        raise refusal("mask", f"must be {query.dtype}, as query is, got {mask.dtype}")
    if mask.dtype == torch.float16:
        return dict(bias=mask[None, None])
    tokens = query.shape[0]
    return dict(hide_mask=mask[None, None, :tokens, :tokens] != 0)
