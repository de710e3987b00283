"""torch_npu's attention for inference: the fused operator, and its prompt and incremental forms."""

import math
from typing import Any

import torch
from torch import Tensor

import foothill
from foothill.npu._operators import attention_schemas as schemas
from foothill.npu._operators.attention_layouts import (
    lengths_of,
    result_shape,
    running_totals,
    view_cache,
    view_heads,
)
from foothill.npu._operators.attention_masks import full_mask, visibility
from foothill.npu._operators.caution import warn
from foothill.npu._operators.gradient import refuse_any_backward
from foothill.npu._operators.poison import wipe
from foothill.npu._operators.translation import choose, lacking, on_chip, operator, refusal
from foothill.npu._settings import settings

# Each input_layout, with the layout of the operands and that of the result.
_LAYOUTS = {
    name: (name.partition("_")[0], name.rpartition("_")[2])
    for name in (
        *("BSH", "BSND", "BNSD", "NSD", "TND", "NTD", "TND_NTD", "NTD_TND"),
        *("BNSD_BSND", "BSH_BNSD", "BSND_BNSD", "BSH_NBSD", "BSND_NBSD", "BNSD_NBSD"),
    )
}
_NAMES = {
    "cu_seqlens_q": "actual_seq_lengths",
    "seqlens_q": "actual_seq_lengths",
    "cu_seqlens_k": "actual_seq_lengths_kv",
    "seqlens_k": "actual_seq_lengths_kv",
    "hide_mask": "atten_mask",
    "bias": "pse_shift",
    "sinks": "learnable_sink",
    "key_scale": "key_antiquant_scale",
    "value_scale": "value_antiquant_scale",
}
_V2_SPELLING = {
    "actual_seq_lengths": "actual_seq_qlen",
    "actual_seq_lengths_kv": "actual_seq_kvlen",
    "key_antiquant_scale": "dequant_scale_key",
    "value_antiquant_scale": "dequant_scale_value",
    "num_heads": "num_query_heads",
    "scale": "softmax_scale",
    "softmax_lse_flag": "return_softmax_lse",
}
_ENDLESS = 2**31 - 1
_FUSED = "npu_fused_infer_attention_score"
_OUT = "Tensor? workspace=None, Tensor(a!)[] out"


@operator(
    f"npu::{_FUSED}({schemas.FUSED}) -> (Tensor, Tensor)",
    names=_NAMES,
    gradient=refuse_any_backward,
)
@operator(f"npu::{_FUSED}.out({schemas.FUSED}, {_OUT}) -> (Tensor, Tensor)", names=_NAMES)
@operator(
    f"npu::{_FUSED}_v2({schemas.FUSED_V2}) -> (Tensor, Tensor)",
    gradient=refuse_any_backward,
    names=_NAMES,
    spelling=_V2_SPELLING,
)
@operator(
    f"npu::{_FUSED}_v2.out({schemas.FUSED_V2}, {_OUT}) -> (Tensor, Tensor)",
    names=_NAMES,
    spelling=_V2_SPELLING,
)
def fused_infer_attention_score(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    *,
    pse_shift: Tensor | None,
    atten_mask: Tensor | None,
    actual_seq_lengths_kv: list[int] | None,
    num_heads: int,
    num_key_value_heads: int,
    scale: float,
    input_layout: str,
    actual_seq_lengths: list[int] | None = None,
    block_table: Tensor | None = None,
    block_size: int = 0,
    query_rope: Tensor | None = None,
    key_rope: Tensor | None = None,
    key_antiquant_scale: Tensor | None = None,
    value_antiquant_scale: Tensor | None = None,
    learnable_sink: Tensor | None = None,
    sparse_mode: int = 0,
    pre_tokens: int = _ENDLESS,
    next_tokens: int = _ENDLESS,
    softmax_lse_flag: bool = False,
    inner_precise: int = 0,  # It only trades accuracy, and ours is the best.
    workspace: Tensor | None = None,
    out: list[Tensor] | None = None,
) -> tuple[Tensor, Tensor]:
    layout, result_layout = choose("input_layout", input_layout, _LAYOUTS)
    key_heads = num_key_value_heads or num_heads
    _check_operands(query, key, num_heads, key_heads)

    def view_keys(name: str, tensor: Tensor) -> Tensor:
        if block_table is None:
            return _unpacked(view_heads(name, tensor, layout, key_heads))
        if tensor.dtype == torch.int32:
            raise lacking(f"{name} of int4 in a paged cache")
        return view_cache(name, tensor, key_heads)

    query = view_heads("query", query, layout, num_heads)
    key, value = view_keys("key", key), view_keys("value", value)
    if query_rope is not None:
        query_rope = view_heads("query_rope", query_rope, layout, num_heads)
    if key_rope is not None:
        key_rope = view_keys("key_rope", key_rope)

    if "T" not in layout and query.shape[1] == 1 and query_rope is None:
        # A chip has a kernel of its own for single queries, which knows only lengths and a mask.
        if atten_mask is not None and sparse_mode >= 2:
            warn(_FUSED, "one query ignores sparse_mode, and reads the first row of atten_mask")
        sparse_mode, actual_seq_lengths = 0 if atten_mask is None else 1, None
        if atten_mask is not None and atten_mask.ndim == 2:
            atten_mask = atten_mask[:, None]
    unpaged = key if block_table is None else None
    options = visibility(sparse_mode, atten_mask, pre_tokens, next_tokens, query, unpaged)
    options |= _sequences(query, actual_seq_lengths, actual_seq_lengths_kv, block_table)
    if block_table is not None and block_size != key.shape[1]:
        raise refusal("block_size", f"must be the cache's, {key.shape[1]}, got {block_size}")
    if settings.soc != "ascend950":
        _check_limits(query, value, query_rope, learnable_sink, actual_seq_lengths)
        if block_table is not None:
            _check_block_size(block_size, query, query_rope)

    y, lse = _results(query, value, result_layout, softmax_lse_flag, out)
    on_chip(foothill.attention)(
        query,
        key,
        value,
        bias=None if pse_shift is None else full_mask("pse_shift", pse_shift, query, unpaged),
        sinks=learnable_sink,
        query_rope=query_rope,
        key_rope=key_rope,
        key_scale=_per_channel("key_antiquant_scale", key_antiquant_scale, key),
        value_scale=_per_channel("value_antiquant_scale", value_antiquant_scale, value),
        scale=scale,
        out=(
            view_heads("out", y, result_layout, num_heads),
            lse[..., 0].T if "T" in layout else lse[..., 0],
        ),
        **options,
    )
    if settings.poison and actual_seq_lengths and "T" in layout:
        wipe(view_heads("out", y, result_layout)[actual_seq_lengths[-1] :])
    if out is not None:
        return out[0], out[1]
    return y, lse if softmax_lse_flag else lse.new_empty(0)


def _check_operands(query: Tensor, key: Tensor, heads: int, key_heads: int) -> None:
    if heads <= 0:
        raise refusal("num_heads", f"must be positive, got {heads}")
    if key_heads < 0 or heads % key_heads != 0:
        raise refusal("num_key_value_heads", f"must divide the {heads} heads, got {key_heads}")
    if query.itemsize == 1:
        raise lacking(f"query of {query.dtype}")
    if key.itemsize == 1 and key.dtype != torch.int8:
        raise lacking(f"key of {key.dtype}")
    if query.dtype not in (torch.float16, torch.bfloat16):
        raise refusal("query", f"must be float16 or bfloat16, got {query.dtype}")


def _unpacked(tokens: Tensor) -> Tensor:
    """Copies to int8 the eight int4 of each int32, the lowest first. Other dtypes pass through."""
    if tokens.dtype != torch.int32:
        return tokens
    pairs = tokens.contiguous().view(torch.int8)
    return torch.stack([pairs << 4 >> 4, pairs >> 4], -1).flatten(-2)


def _sequences(
    query: Tensor, queries: list[int] | None, keys: list[int] | None, block_table: Tensor | None
) -> dict[str, Tensor | None]:
    """With a T the lengths are cumulative sums, but those of a paged cache never are."""
    tables: dict[str, Tensor | None] = {}
    if query.ndim == 4:
        count = query.shape[0]
        tables["seqlens_q"] = lengths_of("actual_seq_lengths", queries, count, query)
    else:
        count = len(queries or ())
        tables["cu_seqlens_q"] = running_totals("actual_seq_lengths", queries, query)
        if block_table is None:
            return tables | {"cu_seqlens_k": running_totals("actual_seq_lengths_kv", keys, query)}
    if block_table is not None:
        spare_rows = block_table.ndim == 2 and block_table.shape[0] > count
        tables["block_table"] = block_table[:count] if spare_rows else block_table
        if block_table.dtype != torch.int32:
            raise refusal("block_table", f"must be int32, got {block_table.dtype}")
    return tables | {"seqlens_k": lengths_of("actual_seq_lengths_kv", keys, count, query)}


def _check_limits(
    query: Tensor,
    value: Tensor,
    query_rope: Tensor | None,
    sinks: Tensor | None,
    totals: list[int] | None,
) -> None:
    """Refuses what is beyond the 910s. The 950's limits are not known."""
    heads, size = query.shape[-2:]
    key_heads = value.shape[2 if value.ndim == 5 else -2]
    if heads > 256 or heads > 64 * key_heads:
        raise refusal("num_heads", f"must be at most 256, and 64 per key head, got {heads}")
    if size > 512:
        raise refusal("query", f"must have a head size of at most 512, got {size}")
    if query.ndim == 3 and len(totals or ()) > 4096:
        raise refusal("actual_seq_lengths", "must describe at most 4096 sequences")
    if query_rope is not None and (query_rope.shape[-1] != 64 or size not in (128, 512)):
        sizes = f"{query_rope.shape[-1]} beside {size}"
        raise refusal("query_rope", f"must have a head size of 64 beside 128 or 512, got {sizes}")
    if sinks is not None and (sinks.dtype != torch.bfloat16 or query.ndim != 3):
        raise refusal("learnable_sink", "must be bfloat16, and needs a layout with a T")


def _check_block_size(block_size: int, query: Tensor, query_rope: Tensor | None) -> None:
    step, most = 16, 1024
    if query.ndim == 4 and query_rope is None:
        step, most = 128 if query.shape[1] > 1 else 16, 512
    if block_size % step != 0 or block_size > most:
        raise refusal("block_size", f"must be a multiple of {step} up to {most}, got {block_size}")


def _per_channel(name: str, scale: Tensor | None, cache: Tensor) -> Tensor | None:
    """Returns [heads, D] for one value, or for that many in any shape."""
    if scale is None:
        return None
    heads, *runs = cache.shape[1 if cache.ndim == 3 else 2 :]
    size = math.prod(runs)
    if scale.numel() == 1:
        return scale.reshape(1, 1).expand(heads, size)
    if scale.numel() != heads * size:
        raise refusal(name, f"must have 1 or {heads * size} values, got {tuple(scale.shape)}")
    return scale.reshape(heads, size)


def _results(
    query: Tensor, value: Tensor, layout: str, wants_lse: bool, out: list[Tensor] | None
) -> tuple[Tensor, Tensor]:
    """Returns the tensors to write. Unless lse is wanted, the second of `out` may be anything."""
    shape = result_shape(layout, query, value)
    lse_shape = [*result_shape("TN" if "T" in layout else "BNS", query, value), 1]
    if out is None:
        return query.new_empty(shape), query.new_empty(lse_shape, dtype=torch.float32)
    if len(out) != 2:
        raise refusal("out", f"must hold the result and lse, got {len(out)} tensors")
    for tensor, wanted in zip(out, [shape, lse_shape] if wants_lse else [shape], strict=False):
        if list(tensor.shape) != wanted:
            raise refusal("out", f"must hold a tensor of shape {wanted}, got {list(tensor.shape)}")
    return out[0], out[1] if wants_lse else query.new_empty(lse_shape, dtype=torch.float32)


@operator(f"npu::_{_FUSED}_get_max_workspace({schemas.FUSED}) -> Tensor")
@operator(f"npu::_{_FUSED}_v2_get_max_workspace({schemas.FUSED_V2}) -> Tensor")
def get_workspace(query: Tensor, **others: Any) -> Tensor:
    """Foothill's kernel has its own scratch memory, so this is only a token."""
    return query.new_zeros(1, dtype=torch.uint8)


@operator(
    f"npu::npu_prompt_flash_attention({schemas.PROMPT}) -> Tensor",
    gradient=refuse_any_backward,
    names=_NAMES,
    spelling={"scale": "scale_value"},
    like=fused_infer_attention_score,
)
def prompt_flash_attention(sparse_mode: int, padding_mask: Tensor | None, **same: Any) -> Tensor:
    """Modes 10 to 14 are 0 to 4 with more precision. A chip ignores padding_mask."""
    mode = sparse_mode - 10 if 10 <= sparse_mode <= 14 else sparse_mode
    return fused_infer_attention_score(sparse_mode=mode, **same)[0]


@operator(
    f"npu::npu_incre_flash_attention({schemas.INCREMENTAL}) -> Tensor",
    gradient=refuse_any_backward,
    names=_NAMES,
    spelling={"scale": "scale_value", "actual_seq_lengths_kv": "actual_seq_lengths"},
    like=fused_infer_attention_score,
)
def incre_flash_attention(
    query: Tensor, input_layout: str, padding_mask: Tensor | None, **same: Any
) -> Tensor:
    axis = choose("input_layout", input_layout, {"BSH": 1, "BSND": 1, "BNSD": 2})
    if query.ndim == len(input_layout) and query.shape[axis] != 1:
        raise refusal("query", f"must have one token per sequence, got {tuple(query.shape)}")
    return fused_infer_attention_score(query, input_layout=input_layout, **same)[0]
