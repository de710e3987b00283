"""torch_npu's writes into a paged KV cache."""

import functools
import warnings
from typing import Any

import torch
from torch import Tensor

import foothill
from foothill.npu._device import untraced
from foothill.npu._operators.dtype_codes import Format
from foothill.npu._operators.formats import format_of
from foothill.npu._operators.gradient import no_gradient
from foothill.npu._operators.translation import (
    _is_defined,
    _remove_stub,
    choose,
    lacking,
    on_chip,
    operator,
    refusal,
)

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


# _npu_reshape_and_cache takes its layout from the format of the caches, which a translation cannot
# see on backing tensors. So the public operator reads it, and passes it to a private one.

_RESHAPE_AND_CACHE = """_npu_reshape_and_cache(Tensor key, Tensor value, Tensor(a!) key_cache,
    Tensor(b!) value_cache, Tensor slot_indices"""


@operator(
    f"foothill_npu::{_RESHAPE_AND_CACHE}, bool nz) -> ()", names={"slot_mapping": "slot_indices"}
)
def reshape_and_cache(
    key: Tensor,
    value: Tensor,
    key_cache: Tensor,
    value_cache: Tensor,
    slot_indices: Tensor,
    nz: bool,
) -> None:
    if slot_indices.dtype != torch.int32:
        raise refusal("slot_indices", f"must be int32, got {slot_indices.dtype}")
    tensors = key, value, key_cache, value_cache, slot_indices
    foothill.scatter_pa_kv_cache(*tensors, cache_mode="nz" if nz else "plain")


def _cache_by_format(*tensors: Tensor) -> None:
    nz = all(x.device.type == "npu" and format_of(x) == Format.FRACTAL_NZ for x in tensors[2:4])
    torch.ops.foothill_npu._npu_reshape_and_cache(*tensors, nz)


def _check_by_shape(key: Tensor, value: Tensor, key_cache: Tensor, *others: Tensor) -> None:
    """A fake tensor has no format, so the caches may be of either layout."""
    nz = bool(key_cache.shape[2:] != key.shape[1:])
    torch.ops.foothill_npu._npu_reshape_and_cache(key, value, key_cache, *others, nz)


def register() -> dict[str, object]:
    """Puts the public operator in torch.ops, and returns what the torch_npu module has of it."""
    _remove_stub("atb", "_npu_reshape_and_cache")
    _public_library()
    return {"_npu_reshape_and_cache": torch.ops.atb._npu_reshape_and_cache}


@functools.cache
def _public_library() -> torch.library.Library:
    library, name = torch.library.Library("atb", "FRAGMENT"), "atb::_npu_reshape_and_cache"
    if not _is_defined(name):
        library.define(f"{_RESHAPE_AND_CACHE}) -> ()")
    with warnings.catch_warnings():  # about replacing the kernels of a test suite's stub
        warnings.simplefilter("ignore")
        for key in "PrivateUse1", "CompositeExplicitAutograd":
            library.impl(name, untraced(_cache_by_format), key, allow_override=True)
        torch.library.register_fake(name, _check_by_shape, lib=library, allow_override=True)
        no_gradient(name, library)
    return library
