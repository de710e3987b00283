"""torch_npu's write into a paged KV cache."""

from typing import Any

from torch import Tensor

import foothill
from foothill.npu._operators.translation import choose, lacking, on_chip, operator

_CACHE_MODES: dict[str | None, Any] = {"PA_NZ": "nz", "Norm": "plain", None: "plain"}


@operator(
    """npu::npu_scatter_pa_kv_cache(Tensor key, Tensor value, Tensor(a!) key_cache,
    Tensor(b!) value_cache, Tensor slot_mapping, *, Tensor? compress_lens=None,
    Tensor? compress_seq_offsets=None, Tensor? seq_lens=None, str? cache_mode='PA_NZ') -> ()"""
)
def scatter_pa_kv_cache(
    key: Tensor,
    value: Tensor,
    key_cache: Tensor,
    value_cache: Tensor,
    slot_mapping: Tensor,
    cache_mode: str | None,
) -> None:
    if key.ndim == 4:
        raise lacking("key of rank 4")
    mode = choose("cache_mode", cache_mode, _CACHE_MODES)
    tensors = key, value, key_cache, value_cache, slot_mapping
    on_chip(foothill.scatter_pa_kv_cache)(*tensors, cache_mode=mode)
