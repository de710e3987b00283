"""The int64 in which a chip's matrix unit takes a scale and an offset.

Bits 13 to 31 are the top 19 bits of the float32 scale, bits 37 to 45 the offset as a signed
integer, and bit 46 is set.
"""

import torch
from torch import Tensor

import foothill
from foothill.npu._operators.translation import on_chip, operator

_DROPPED_BITS = 13
_OFFSET_SHIFT = 37


@operator(
    "npu::npu_trans_quant_param(Tensor scale, Tensor? offset=None, int? round_mode=0) -> Tensor"
)
def trans_quant_param(scale: Tensor, offset: Tensor | None, round_mode: int | None) -> Tensor:
    return on_chip(foothill.trans_quant_param)(scale, offset, round_mode=round_mode or 0)


def cut_scale(scale: Tensor) -> Tensor:
    """Returns the float32 scale that is left after encoding."""
    return (scale.view(torch.int32) & (-1 << _DROPPED_BITS)).view(torch.float32)


def round_offset(offset: Tensor) -> Tensor:
    """Returns the float32 offset that is left after encoding."""
    return offset.round().clamp(-256, 255)


def offset_in(encoded: Tensor) -> Tensor:
    """Returns the float32 offset that each encoded scale holds."""
    return ((((encoded >> _OFFSET_SHIFT) & 0x1FF) ^ 0x100) - 0x100).float()
