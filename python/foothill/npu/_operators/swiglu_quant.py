"""torch_npu's npu_swiglu_quant, as a composition of swiglu and quantize."""

from typing import Any

import torch
from torch import Tensor
from torch._subclasses.fake_tensor import is_fake
from torch.nn import functional

import foothill
from foothill.npu._operators.poison import wipe
from foothill.npu._operators.translation import choose, operator, refusal

_FORMATS: dict[torch.dtype, Any] = {torch.int8: ("int8", 127), torch.quint4x2: ("int4", 7)}


def _group_of_each_row(group_index: Tensor, is_counts: bool, rows: int) -> Tensor:
    """A row past the last group gets the number of groups."""
    if group_index.dtype != torch.int32 or group_index.ndim != 1 or group_index.numel() == 0:
        got = f"{group_index.dtype} of {group_index.shape}"
        raise refusal("group_index", f"must be an int32 vector that is not empty, got {got}")
    ends = group_index.cumsum(0) if is_counts else group_index.long().contiguous()
    is_readable = ends.is_cpu and not is_fake(ends)
    if is_readable and (ends.diff(prepend=ends.new_zeros(1)).min() < 0 or ends[-1] > rows):
        raise refusal("group_index", f"must divide at most {rows} rows, got {group_index}")
    return torch.bucketize(torch.arange(rows, device=ends.device), ends, right=True)


def _per_element(name: str, table: Tensor, groups: int, group_of_row: Tensor, width: int) -> Tensor:
    """Spreads [groups, width] or [groups] over the rows. Those past the last group get zeros."""
    if table.dtype != torch.float32 or table.shape not in ((groups, width), (groups,)):
        wanted = f"float32 of shape [{groups}, {width}] or [{groups}]"
        raise refusal(name, f"must be {wanted}, got {table.dtype} of {table.shape}")
    padded = functional.pad(table.reshape(groups, -1), (0, 0, 0, 1))
    return padded[group_of_row].expand(-1, width)


@operator(
    """npu::npu_swiglu_quant(Tensor x, *, Tensor? smooth_scales=None, Tensor? offsets=None,
    Tensor? group_index=None, bool activate_left=False, int quant_mode=0, int group_list_type=0,
    ScalarType? dst_type=None) -> (Tensor, Tensor)"""
)
def swiglu_quant(
    x: Tensor,
    smooth_scales: Tensor | None,
    offsets: Tensor | None,
    group_index: Tensor | None,
    activate_left: bool,
    quant_mode: int,
    group_list_type: int,
    dst_type: torch.dtype | None,
) -> tuple[Tensor, Tensor]:
    is_dynamic = choose("quant_mode", quant_mode, {0: False, 1: True})
    is_counts = choose("group_list_type", group_list_type, {0: False, 1: True})
    codes, largest = choose("dst_type", dst_type or torch.int8, _FORMATS)
    step = 4 if codes == "int4" else 2
    if x.dtype not in (torch.float32, torch.float16, torch.bfloat16):
        raise refusal("x", f"must be float32, float16 or bfloat16, got {x.dtype}")
    if x.ndim < 2 or x.shape[-1] % step != 0 or not 0 < x.shape[-1] <= 8192:
        wanted = f"rank 2 or more, and a multiple of {step} columns up to 8192"
        raise refusal("x", f"must have {wanted}, got {x.shape}")
    shapes = [None if table is None else table.shape for table in (smooth_scales, offsets)]
    if not is_dynamic and shapes[0] != shapes[1]:
        raise refusal("offsets", f"must be shaped like smooth_scales, {shapes[0]}, got {shapes[1]}")

    wide, width = x.float().flatten(0, -2), x.shape[-1] // 2
    v = foothill.swiglu(wide if activate_left else wide.roll(width, -1))
    if group_index is None:
        groups, group_of_row = 1, v.new_zeros(v.shape[0], dtype=torch.int64)
    else:
        group_of_row = _group_of_each_row(group_index, is_counts, v.shape[0])
        groups = group_index.shape[0]
    smoothing = v.new_ones(groups) if smooth_scales is None else smooth_scales
    v *= _per_element("smooth_scales", smoothing, groups, group_of_row, width)
    if is_dynamic:  # The scale is a factor here: the reciprocal of npu_dynamic_quant's.
        scale = v.new_full((), largest) / v.abs().amax(-1)
        y = foothill.quantize(v, scale, axis=0, div_mode=False, dst_type=codes)
    else:
        if offsets is not None:
            v += _per_element("offsets", offsets, groups, group_of_row, width)
        scale = wipe(v.new_empty(v.shape[0]))
        y = foothill.quantize(v, v.new_ones(1), dst_type=codes)
    return y.view(torch.int8).view(*x.shape[:-1], y.shape[-1]), scale.view(x.shape[:-1])
