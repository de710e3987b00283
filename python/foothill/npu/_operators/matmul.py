"""npu_quant_matmul, in all its forms."""

from typing import Any

import torch
from torch import Tensor

import foothill
from foothill.npu._operators import low_bit_matmul as low_bit
from foothill.npu._operators import low_bit_operands as operands
from foothill.npu._operators.dtype_codes import dtype_name
from foothill.npu._operators.encoded_scales import cut_scale, offset_in, round_offset
from foothill.npu._operators.translation import lacking, on_chip, operator, refusal

GROUP_LIST_TYPES: dict[int, Any] = {0: "totals", 1: "counts", 2: "pairs"}


@operator(
    """npu::npu_quant_matmul(Tensor x1, Tensor x2, Tensor scale, *, Tensor? offset=None,
    Tensor? pertoken_scale=None, Tensor? bias=None, int? output_dtype=None, int? x1_dtype=None,
    int? x2_dtype=None, int? pertoken_scale_dtype=None, int? scale_dtype=None,
    int[]? group_sizes=None, Tensor? y_scale=None) -> Tensor""",
    names={"x": "x1", "weight": "x2", "x_format": "x1_dtype", "weight_format": "x2_dtype"},
)
def quant_matmul(
    x1: Tensor,
    x2: Tensor,
    scale: Tensor,
    offset: Tensor | None,
    pertoken_scale: Tensor | None,
    bias: Tensor | None,
    output_dtype: int | None,
    x1_dtype: int | None,
    x2_dtype: int | None,
    pertoken_scale_dtype: int | None,
    scale_dtype: int | None,
    group_sizes: list[int] | None,
) -> Tensor:
    left = operands.value_type("x1_dtype", x1_dtype, x1)
    right = operands.weight_type("x2_dtype", x2_dtype, x2, x1)
    scale = operands.as_scale("scale_dtype", scale_dtype, scale)
    if pertoken_scale is not None:
        tag = "pertoken_scale_dtype"
        pertoken_scale = operands.as_scale(tag, pertoken_scale_dtype, pertoken_scale)
    if bias is not None and bias.ndim == 3:
        raise lacking("bias with a batch axis")
    dtype = dtype_name("output_dtype", output_dtype)
    is_a8w4, is_float = (left, right) == ("int8", "int4"), left in operands.SMALL_FLOATS
    if is_a8w4:
        _require_groups_of_256(group_sizes, x1, scale)
    elif scale.dtype == torch.uint8:
        _require_group_sizes(group_sizes, 32)
    elif group_sizes and group_sizes != [0, 0, 0]:  # zeros say that there are no groups
        raise lacking("group_sizes")
    elif left != "int8" and scale.ndim == 2 and scale.shape[0] != 1:
        raise lacking("scale for blocks or groups of float32")

    # Here torch_npu hands the chip npu_trans_quant_param's result, unless it was given one.
    keeps_scale = dtype == "int32" or (dtype == "bfloat16" and x1_dtype is None and not is_float)
    if pertoken_scale is None and not keeps_scale and not is_a8w4:
        scale, offset = _as_encoded(scale, offset, dtype)
    common: dict[str, Any] = dict(pertoken_scale=pertoken_scale, bias=bias, output_dtype=dtype)
    if (left, right) == ("int8", "int8"):
        return on_chip(foothill.quant_matmul)(x1, x2, scale=scale, offset=offset, **common)
    if offset is not None and not is_a8w4:
        raise refusal("offset", f"must be absent for {left} by {right}")
    if left in ("int8", "int4") and right == "int4":
        common["pertoken_scale"] = operands.row_scales(pertoken_scale)
        return low_bit.int4_product(x1, [x2], scale, offset, **common)
    if not is_float or right not in operands.SMALL_FLOATS or "float4_e1m2" in (left, right):
        blamed = "x2" if left in ("int8", "int4", *operands.SMALL_FLOATS) else "x1"
        raise refusal(blamed, f"must not make a matmul of {left} by {right}")
    low_bit.require_same_layout("x1", x1, pertoken_scale)
    low_bit.require_same_layout("x2", x2, scale)
    codes = low_bit.float_operands(x1, left, [x2], right)
    return low_bit.batched_float_product(scale=scale, **common, **codes)


def _require_group_sizes(group_sizes: list[int] | None, size: int) -> None:
    """A 0, or no list, leaves a size to the shapes."""
    if not group_sizes:
        return
    if len(group_sizes) != 3 or any(
        given not in (0, wanted) for given, wanted in zip(group_sizes, (1, 1, size), strict=True)
    ):
        raise refusal("group_sizes", f"must be [1, 1, {size}], or zeros, got {group_sizes}")


def _require_groups_of_256(group_sizes: list[int] | None, x1: Tensor, scale: Tensor) -> None:
    """For int8 by int4, there is a row of scales for each 256 values of K."""
    _require_group_sizes(group_sizes, 256)
    if scale.ndim != 2 or x1.ndim == 0 or scale.shape[0] * 256 != x1.shape[-1]:
        got = f"{list(scale.shape)} for x1 of {list(x1.shape)}"
        raise refusal("scale", f"must have shape [K / 256, N] for int8 by int4, got {got}")


def _as_encoded(scale: Tensor, offset: Tensor | None, dtype: str) -> tuple[Tensor, Tensor | None]:
    """The values that reach the chip. Other dtypes pass, for the operator to judge."""
    if scale.ndim == 2 and scale.shape[0] == 1:
        scale = scale[0]
    if offset is not None and offset.dtype == torch.float32:
        offset = round_offset(offset)
    elif offset is None and scale.dtype == torch.int64 and dtype == "int8":
        offset = offset_in(scale)
    return cut_scale(scale) if scale.dtype == torch.float32 else scale, offset
