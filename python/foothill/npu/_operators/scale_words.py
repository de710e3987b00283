"""The int64 word in which a chip's matrix unit takes a scale and an offset.

Bits 13 to 31 are the top 19 bits of the float32 scale, bits 37 to 45 the offset as a signed
integer, and bit 46 is set.
"""

import torch
from torch import Tensor

from foothill.npu._operators.library import choose, operator

_DROPPED_BITS = 13
_OFFSET_SHIFT = 37


@operator(
    "npu::npu_trans_quant_param(Tensor scale, Tensor? offset=None, int? round_mode=0) -> Tensor"
)
def trans_quant_param(scale: Tensor, offset: Tensor | None, round_mode: int | None) -> Tensor:
    shorten = choose("round_mode", round_mode or 0, {0: cut_scale, 1: _round_scale})
    for name, tensor in ("scale", scale), ("offset", offset):
        if tensor is not None and (tensor.dtype != torch.float32 or tensor.ndim not in (1, 2)):
            raise ValueError(
                f"{name} must be float32 of rank 1 or 2, got {tensor.dtype} {tensor.shape}"
            )
    words = (shorten(scale.contiguous()).view(torch.int32).long() & 0xFFFFFFFF) | (1 << 46)
    if offset is None:
        return words
    for name, tensor in ("scale", scale), ("offset", offset):
        if tensor.ndim == 2 and tensor.shape[0] != 1:
            raise ValueError(f"{name} must be one row when there is an offset, got {tensor.shape}")
    columns, given = scale.shape[-1], offset.shape[-1]
    if given not in (1, columns) and scale.shape != (1,):
        raise ValueError(f"offset must have 1 or {columns} columns like scale, got {given}")
    return words | ((round_offset(offset).flatten().long() & 0x1FF) << _OFFSET_SHIFT)


def cut_scale(scale: Tensor) -> Tensor:
    """The float32 scale that a word holds."""
    return (scale.view(torch.int32) & (-1 << _DROPPED_BITS)).view(torch.float32)


def _round_scale(scale: Tensor) -> Tensor:
    """The nearest scale that a word can hold, with ties to even."""
    bits = scale.view(torch.int32)
    carry = (1 << (_DROPPED_BITS - 1)) - 1 + ((bits >> _DROPPED_BITS) & 1)
    return cut_scale(torch.where(scale.isnan(), bits, bits + carry).view(torch.float32))


def round_offset(offset: Tensor) -> Tensor:
    """The float32 offset that a word holds."""
    return offset.round().clamp(-256, 255)


def offset_in(words: Tensor) -> Tensor:
    return ((((words >> _OFFSET_SHIFT) & 0x1FF) ^ 0x100) - 0x100).float()
