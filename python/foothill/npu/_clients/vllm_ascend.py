"""vllm-ascend, tested as 0.26.0rc1 with vllm 0.26.0.

On a chip it has Triton, CANN's Python package and an extension module of its own. Without Triton it
turns to torch_npu's operators nearly everywhere, and this module supplies the rest.
"""

import functools
import importlib.util
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from foothill.npu._clients.imports import Patch
from foothill.npu._modules import placeholder, provide
from foothill.npu._settings import settings

_DEVICE_TYPES = {"ascend310p": "_310P", "ascend910b": "A2", "ascend910_93": "A3", "ascend950": "A5"}
_LORA_OPERATORS = (
    """bgmv_expand(Tensor! x, Tensor! weight, Tensor! indices, Tensor! y, int slice_offset,
    int slice_size) -> Tensor""",
    """sgmv_expand(Tensor! x, Tensor! weight, Tensor! lora_indices, Tensor! seq_len, Tensor! y,
    int slice_offset, int slice_size) -> Tensor""",
)
_QKV_RMSNORM_ROPE = """(Tensor input, Tensor cos_sin_cache, Tensor positions,
    Tensor q_weight, Tensor k_weight, SymInt q_hidden_size, SymInt kv_hidden_size, SymInt head_dim,
    float eps, Tensor? q_bias=None, Tensor? k_bias=None) -> (Tensor, Tensor, Tensor)"""


@functools.cache
def _library(namespace: str) -> torch.library.Library:
    return torch.library.Library(namespace, "FRAGMENT")


def _define(namespace: str, schema: str, kernel: Callable[..., Any]) -> None:
    """The kernel is made of other operators, so it serves fake tensors too."""
    name = schema.partition("(")[0]
    if not torch._C._jit_get_schemas_for_operator(f"{namespace}::{name}"):
        _library(namespace).define(schema)
        _library(namespace).impl(name, kernel, "CompositeExplicitAutograd")


def _turn_triton_off(importing: Any) -> None:
    """PyPI's torch brings a Triton for GPUs, which vLLM would take for the chip's."""
    if importlib.util.find_spec("vllm_ascend") is not None:
        importing.HAS_TRITON = False


def _report_the_chip(build_info: Any) -> None:
    """The installer wrote a chip's type there, so another `soc` would need another installation."""
    build_info.__device_type__ = _DEVICE_TYPES[settings.soc]


def _provide_acl(package: Any) -> None:
    advice = "Leave vLLM's sleep mode off."
    provide("acl.rt", {"memcpy": placeholder("acl.rt", "memcpy", advice)})


def _define_lora_operators(extension: Any) -> None:
    """Once it has its extension, vllm-ascend registers fake kernels for these."""
    for schema in _LORA_OPERATORS:
        name, advice = schema.partition("(")[0], "Merge the adapter into the model's weights."
        _define("_C_ascend", schema, placeholder("torch.ops._C_ascend", name, advice))


class _SlotMapping:
    """The one Triton kernel that has no fallback. It is launched as `kernel[grid](...)`."""

    def __getitem__(self, grid: tuple[int]) -> Callable[..., None]:
        return functools.partial(_compute_slots, grid[0] - 1)


def _compute_slots(
    requests: int,
    tokens: int,
    max_tokens: int,
    query_start_loc: Tensor,
    positions: Tensor,
    block_table: Tensor,
    block_table_stride: int,
    block_size: int,
    slot_mapping: Tensor,
    **constants: int,
) -> None:
    """Position p of request r has the slot block_table[r, p // size] * size + p % size."""
    if constants["TOTAL_CP_WORLD_SIZE"] != 1:
        raise NotImplementedError("Foothill computes no slots for context parallelism")
    request = torch.repeat_interleave(query_start_loc[: requests + 1].diff())
    position = positions[: len(request)]
    block = block_table[request, position // block_size]
    slot_mapping[: len(request)] = block * block_size + position % block_size
    slot_mapping[tokens:max_tokens] = constants["PAD_ID"]


def _replace_slot_mapping(module: Any) -> None:
    module._compute_slot_mapping_kernel = _SlotMapping()


def _muls_add(x: Tensor, y: Tensor, scale: float) -> Tensor:
    return (x.float() * scale + y).to(x.dtype)


def _replace_muls_add(module: Any) -> None:
    module.muls_add_triton = _muls_add


def _qkv_rmsnorm_rope(
    input: Tensor,
    cos_sin_cache: Tensor,
    positions: Tensor,
    q_weight: Tensor,
    k_weight: Tensor,
    q_hidden_size: int,
    kv_hidden_size: int,
    head_dim: int,
    eps: float,
    q_bias: Tensor | None = None,
    k_bias: Tensor | None = None,
) -> tuple[Tensor, Tensor, Tensor]:
    """Splits the product, then normalizes and rotates each head of the queries and the keys."""

    def normalized(x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        heads: Tensor = torch.ops.npu.npu_rms_norm(x.unflatten(-1, (-1, head_dim)), weight, eps)[0]
        return (heads if bias is None else heads + bias).flatten(-2)

    q, k, v = input.split([q_hidden_size, kv_hidden_size, kv_hidden_size], -1)
    q, k = normalized(q, q_weight, q_bias), normalized(k, k_weight, k_bias)
    q, k = torch.ops.npu.npu_mrope(positions, q, k, cos_sin_cache, head_dim)
    return q, k, v.clone(memory_format=torch.contiguous_format)


def _define_fused_rope(ops: Any) -> None:
    """A compiler pass inserts one of these, the second on a 950. Both need Triton to be defined."""
    for name in "qkv_rmsnorm_rope", "qkv_rmsnorm_rope_simt":
        _define("vllm", name + _QKV_RMSNORM_ROPE, _qkv_rmsnorm_rope)


BINARIES = {"vllm_ascend.vllm_ascend_C"}
PATCHES: dict[str, Patch] = {
    "vllm.triton_utils.importing": _turn_triton_off,
    "vllm_ascend": _provide_acl,
    "vllm_ascend._build_info": _report_the_chip,
    "vllm_ascend.ops": _define_fused_rope,
    "vllm_ascend.ops.triton.compute_slot_mapping": _replace_slot_mapping,
    "vllm_ascend.ops.triton.muls_add": _replace_muls_add,
    "vllm_ascend.vllm_ascend_C": _define_lora_operators,
}
