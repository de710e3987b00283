"""torch_npu's products of low-bit operands, for one weight and for a weight per expert."""

import itertools
import math
from typing import Any

import torch
from torch import Tensor

import foothill
from foothill.npu._operators import low_bit_operands as operands
from foothill.npu._operators.gradient import refuse_any_backward
from foothill.npu._operators.translation import choose, lacking, on_chip, operator, refusal

_MOST_PER_AXIS = 65535


def int4_product(
    x: Tensor, weight: list[Tensor], scale: Tensor, shift: Tensor | None, **others: Any
) -> Tensor:
    """For an int8 `x` a chip multiplies x - 8, and `shift` is the offset that makes up for it."""
    if x.dtype == torch.int8 and scale.dtype != torch.int64:
        raise refusal("scale", f"must be int64 for int8 by int4, got {scale.dtype}")
    y: Tensor = on_chip(foothill.quant_matmul_int4)(
        x if x.dtype == torch.int8 else operands.packed_along_k("x", x, "int4"),
        weight,
        scale,
        offset=shift,
        zero_point=8 if x.dtype == torch.int8 else 0,
        packed_axis=operands.packed_axis("weight", weight, "int4"),
        **others,
    )
    return y


def float_operands(
    x: Tensor, x_type: str, weight: list[Tensor], weight_type: str
) -> dict[str, Any]:
    """Returns the arguments that tell quant_matmul_float of its two operands."""
    if weight[0].dtype == torch.float32:
        raise lacking(f"weight of packed float32 with an x of {x_type}")
    return dict(
        x=operands.packed_along_k("x", x, x_type),
        x_format=operands.format_of(x_type),
        **coded_weight(weight, weight_type),
    )


def coded_weight(weight: list[Tensor], values: str) -> dict[str, Any]:
    return dict(
        weight=[operands.as_codes(each, values) for each in weight],
        weight_format=operands.format_of(values),
        packed_axis=operands.packed_axis("weight", weight, values),
    )


def batched_float_product(
    x: Tensor,
    weight: list[Tensor],
    scale: Tensor,
    pertoken_scale: Tensor | None,
    bias: Tensor | None,
    **others: Any,
) -> Tensor:
    """Broadcasts the batch axes, and makes each of a weight's matrices an expert."""
    (w,), is_mx = weight, scale.dtype == torch.uint8
    for name, tensor in ("x", x), ("weight", w):
        if not 2 <= tensor.ndim <= 6:
            raise refusal(name, f"must have rank 2 to 6, got shape {list(tensor.shape)}")
    batch = [1] * (w.ndim - x.ndim) + list(x.shape[:-2])
    for axis in range(-1, 1 - w.ndim, -1):
        batch[axis] = w.shape[axis - 2] if batch[axis] == 1 else batch[axis]

    def broadcast(name: str, tensor: Tensor, rank: int) -> Tensor:
        own = tensor.shape[:-rank]
        fits = all(a in (1, b) for a, b in zip(own[::-1], batch[::-1], strict=False))
        if not fits or not rank <= tensor.ndim <= rank + len(batch):
            reason = f"must have {rank} axes after some that broadcast to {batch}"
            raise refusal(name, f"{reason}, got shape {list(tensor.shape)}")
        return tensor.expand(*batch, *tensor.shape[-rank:])

    def stack(name: str, tensor: Tensor, rank: int) -> Tensor:
        """Returns one of the tensor's last `rank` axes for each product."""
        return broadcast(name, tensor, rank).reshape(math.prod(batch), *tensor.shape[-rank:])

    def matrices_of(w: Tensor) -> list[Tensor]:
        """Lists views, if stacking would copy a weight that several products share."""
        if len(batch) == 1 or math.prod(batch) in (0, math.prod(w.shape[:-2])):
            return [stack("weight", w, 2)]
        shared = broadcast("weight", w, 2)
        return [shared[index] for index in itertools.product(*map(range, batch))]

    rows, experts = x.shape[-2], weight
    if batch:
        x = stack("x", x, 2).flatten(0, 1)
    if batch and pertoken_scale is not None and pertoken_scale.shape != (1,):
        pertoken_scale = stack("pertoken_scale", pertoken_scale, 3 if is_mx else 1).flatten(0, 1)
    if w.ndim > 2:
        experts = matrices_of(w)
        scale = scale if scale.shape == (1,) else stack("scale", scale, 3 if is_mx else 1)
        bias = None if bias is None else stack("bias", bias, 1)
        counts = x.new_full((math.prod(batch),), rows, dtype=torch.int64)
        others |= dict(group_list=counts, group_list_type="counts")
    y: Tensor = on_chip(foothill.quant_matmul_float)(
        x, experts, scale=scale, pertoken_scale=pertoken_scale, bias=bias, **others
    )
    return y.view(*batch, rows, y.shape[-1])


def require_same_layout(name: str, operand: Tensor, scale: Tensor | None) -> None:
    """An operand and its MX scale must both be transposed, or neither. An axis of 1 is either."""
    if scale is None or scale.dtype != torch.uint8 or min(scale.ndim - 1, operand.ndim) < 2:
        return
    if 1 in (*operand.shape[-2:], *scale.shape[-3:-1]):
        return
    is_transposed = scale.stride(-3) == 2 and scale.stride(-2) == 2 * scale.shape[-3]
    if bool(is_transposed) != operands.is_transposed(operand):
        raise refusal(name, "and its scale's transpose are not same, please check input.")


@operator(
    """npu::npu_weight_quant_batchmatmul(Tensor x, Tensor weight, Tensor antiquant_scale,
    Tensor? antiquant_offset=None, Tensor? quant_scale=None, Tensor? quant_offset=None,
    Tensor? bias=None, int antiquant_group_size=0, int inner_precise=0, int? weight_dtype=None)
    -> Tensor""",
    gradient=refuse_any_backward,
    names={
        "scale": "antiquant_scale",
        "offset": "antiquant_offset",
        "group_size": "antiquant_group_size",
        "weight_format": "weight_dtype",
    },
)
def weight_quant_batchmatmul(
    x: Tensor,
    weight: Tensor,
    antiquant_scale: Tensor,
    antiquant_offset: Tensor | None,
    bias: Tensor | None,
    antiquant_group_size: int,
    inner_precise: int,
    weight_dtype: int | None,
) -> Tensor:
    choose("inner_precise", inner_precise, {0: "precise", 1: "fast"})  # both are precise here
    if antiquant_scale.dtype == torch.int64:
        raise lacking("antiquant_scale of int64")
    if weight.ndim > 2:
        raise lacking("weight with a batch axis")
    if x.ndim < 2 or x.numel() == 0:
        raise refusal("x", f"must have rank 2 or more and not be empty, got shape {list(x.shape)}")
    depth, size = x.shape[-1], antiquant_group_size
    if size != 0 and not (size % 32 == 0 and 32 <= size < depth):
        raise refusal("group_size", f"must be 0 or a multiple of 32 below K = {depth}, got {size}")
    if size == 0 and antiquant_scale.ndim == 2 and antiquant_scale.shape[0] != 1:
        raise refusal("group_size", f"must be given for a scale of {list(antiquant_scale.shape)}")

    def one_or_many(parameter: Tensor) -> Tensor:
        return parameter.reshape(1) if parameter.numel() == 1 else parameter

    y: Tensor = on_chip(foothill.weight_quant_matmul)(
        x.flatten(0, -2),
        scale=one_or_many(operands.as_antiquant_scale(antiquant_scale)),
        offset=None if antiquant_offset is None else one_or_many(antiquant_offset),
        bias=bias[0] if bias is not None and bias.shape[:-1] == (1,) else bias,
        group_size=size,
        **coded_weight([weight], operands.weight_type("weight_dtype", weight_dtype, weight, x)),
    )
    columns = y.shape[-1]
    if columns == 0 or depth > _MOST_PER_AXIS or columns > _MOST_PER_AXIS:
        reason = f"must have K and N from 1 to {_MOST_PER_AXIS}"
        raise refusal("weight", f"{reason}, got {depth} and {columns}")
    return y.view(*x.shape[:-1], columns)


@operator("npu::npu_convert_weight_to_int4pack(Tensor weight, int inner_k_tiles=0) -> Tensor")
def convert_weight_to_int4pack(weight: Tensor, inner_k_tiles: int) -> Tensor:
    """A chip wants it contiguous, but so is what its casts return, where ours keep the strides."""
    if weight.numel() == 0:
        raise refusal("weight", "must not be empty")
    words: Tensor = on_chip(foothill.pack_int4)(weight)
    return words.view(weight.dtype)
