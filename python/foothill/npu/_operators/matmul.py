"""torch_npu's int8 matrix product, and its grouped product of int8 or of floats."""

import itertools
from typing import Any

import torch
from torch import Tensor
from torch._subclasses import FakeTensor

import foothill
from foothill.npu._device import native
from foothill.npu._operators.caution import warn_dropped, warn_refused
from foothill.npu._operators.dtype_codes import dtype_name, require_own_dtype
from foothill.npu._operators.encoded_scales import cut_scale, offset_in, round_offset
from foothill.npu._operators.float_matmul import separate_products
from foothill.npu._operators.translation import choose, lacking, on_chip, operator, refusal

GROUP_LIST_TYPES: dict[int, Any] = {0: "totals", 1: "counts", 2: "pairs"}
_FLOATS = torch.float32, torch.float16, torch.bfloat16


@operator(
    """npu::npu_quant_matmul(Tensor x1, Tensor x2, Tensor scale, *, Tensor? offset=None,
    Tensor? pertoken_scale=None, Tensor? bias=None, int? output_dtype=None, int? x1_dtype=None,
    int? x2_dtype=None, int? pertoken_scale_dtype=None, int? scale_dtype=None,
    int[]? group_sizes=None, Tensor? y_scale=None) -> Tensor"""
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
    if group_sizes and group_sizes != [0, 0, 0]:  # zeros say that there are no groups
        raise lacking("group_sizes")
    require_own_dtype("x1_dtype", x1_dtype, x1)
    require_own_dtype("x2_dtype", x2_dtype, x2)
    require_own_dtype("pertoken_scale_dtype", pertoken_scale_dtype, pertoken_scale)
    require_own_dtype("scale_dtype", scale_dtype, scale)
    require_int8(x1=x1, x2=x2)
    if bias is not None and bias.ndim == 3:
        raise lacking("bias with a batch axis")
    dtype = dtype_name("output_dtype", output_dtype)
    # Here torch_npu hands the chip npu_trans_quant_param's result, unless it was given one.
    if (
        pertoken_scale is None
        and dtype != "int32"
        and (dtype != "bfloat16" or x1_dtype is not None)
    ):
        scale, offset = _as_encoded(scale, offset, dtype)
    return on_chip(foothill.quant_matmul)(
        x1,
        x2,
        scale=scale,
        pertoken_scale=pertoken_scale,
        bias=bias,
        offset=offset,
        output_dtype=dtype,
    )


def _as_encoded(scale: Tensor, offset: Tensor | None, dtype: str) -> tuple[Tensor, Tensor | None]:
    """The values that reach the chip. Other dtypes pass, for the operator to judge."""
    if scale.ndim == 2 and scale.shape[0] == 1:
        scale = scale[0]
    if offset is not None and offset.dtype == torch.float32:
        offset = round_offset(offset)
    elif offset is None and scale.dtype == torch.int64 and dtype == "int8":
        offset = offset_in(scale)
    return cut_scale(scale) if scale.dtype == torch.float32 else scale, offset


def _grouped_schema(overload: str, group_list: str, last: str) -> str:
    return f"""npu::npu_grouped_matmul{overload}(Tensor[] x, Tensor[] weight, *,
    Tensor[]? bias=None, Tensor[]? scale=None, Tensor[]? offset=None,
    Tensor[]? antiquant_scale=None, Tensor[]? antiquant_offset=None, Tensor[]? per_token_scale=None,
    {group_list}? group_list=None, Tensor[]? activation_input=None,
    Tensor[]? activation_quant_scale=None, Tensor[]? activation_quant_offset=None,
    int? split_item=0, int? group_type=None, int? group_list_type=0, int? act_type=0,
    {last}) -> Tensor[]"""


@operator(
    _grouped_schema(
        "",
        "Tensor",
        """int[]? tuning_config=None, int? output_dtype=None, int? x_dtype=None,
        int? weight_dtype=None, int? scale_dtype=None, int? per_token_scale_dtype=None""",
    ),
    names={"pertoken_scale": "per_token_scale"},
)
def grouped_matmul(
    x: list[Tensor],
    weight: list[Tensor],
    bias: list[Tensor] | None,
    scale: list[Tensor] | None,
    per_token_scale: list[Tensor] | None,
    group_list: Tensor | None,
    split_item: int | None,
    group_type: int | None,
    group_list_type: int | None,
    tuning_config: list[int] | None,  # a hint about speed
    output_dtype: int | None,
    x_dtype: int | None,
    weight_dtype: int | None,
    scale_dtype: int | None,
    per_token_scale_dtype: int | None,
) -> list[Tensor]:
    # Callers' tests match the wording of these two.
    if group_type is None:
        raise refusal("group_type", "is None. Requires manual passing group_type: 0 groups rows")
    if group_type not in (-1, 0, 2):
        raise refusal("group_type", f"is {group_type}. The group type must be -1, 0 or 2")
    _check_operands(x, weight, output_dtype, scale=scale, per_token_scale=per_token_scale)
    require_own_dtype("x_dtype", x_dtype, x[0])
    require_own_dtype("weight_dtype", weight_dtype, weight[0])
    is_separate = group_type == -1 or (group_type == 0 and len(x) > 1)
    if is_separate and x[0].dtype in _FLOATS and group_list is None:
        if group_type == -1 and not _is_split(split_item):
            raise refusal("split_item", f"must be 0 or 1 with {group_type=}, got {split_item}")
        return separate_products(x, weight, bias, joined=not _is_split(split_item))
    if group_type != 0:
        raise lacking(f"{group_type=}")
    _require_one(x=x, per_token_scale=per_token_scale)
    row_scales = per_token_scale[0] if per_token_scale else None
    scales = per_expert("scale", scale, weight)
    require_own_dtype("scale_dtype", scale_dtype, scales)
    require_own_dtype("per_token_scale_dtype", per_token_scale_dtype, row_scales)
    if group_list is None:
        raise refusal("group_list", "is required to group the rows of x")
    form = choose("group_list_type", group_list_type or 0, GROUP_LIST_TYPES)
    split = _is_split(split_item)
    if split and form != "totals":
        raise refusal("group_list_type", f"must be 0 with {split_item=}, got {group_list_type}")
    if split and native.is_capturing():
        raise refusal(
            "split_item", f"of {split_item} makes the host wait, so a graph cannot capture it"
        )
    if output_dtype is None and scales is not None and scales.is_floating_point():
        raise refusal("output_dtype", f"must be given with a scale of {scales.dtype}")

    y = _multiply_groups(x[0], weight, group_list, bias, form, scales, row_scales, output_dtype)
    if split and isinstance(y, FakeTensor):
        sizes = torch.library.get_ctx().new_dynamic_size
        return [y.new_empty(sizes(), y.shape[1]) for _ in range(len(group_list))]
    if split:
        return _split(y, group_list.tolist())
    return [y]


@operator(_grouped_schema(".List", "int[]", "ScalarType? output_dtype=None"))
def grouped_matmul_by_list(
    x: list[Tensor],
    weight: list[Tensor],
    bias: list[Tensor] | None,
    scale: list[Tensor] | None,
    per_token_scale: list[Tensor] | None,
    group_list: list[int] | None,
    split_item: int | None,
    group_type: int | None,
    group_list_type: int | None,
    act_type: int | None,
    output_dtype: torch.dtype | None,
) -> list[Tensor]:
    """The older form, whose running totals are Python's and cover every row."""
    _check_operands(x, weight, output_dtype, scale=scale)
    _require_one(x=x)
    rows = x[0]
    warn_dropped(
        "npu_grouped_matmul",
        per_token_scale=bool(per_token_scale),
        group_type=group_type not in (None, -1, 0),
        group_list_type=bool(group_list_type),
        act_type=bool(act_type),
    )
    if _is_stacked(weight):
        warn_refused("npu_grouped_matmul", "weight of rank 3 with a list for group_list")
    if not group_list or group_list[-1] != rows.shape[0]:
        raise refusal("group_list", f"must end at the {rows.shape[0]} rows of x, got {group_list}")
    totals = rows.new_tensor(group_list, dtype=torch.int64)
    scales = per_expert("scale", scale, weight)
    y = _multiply_groups(rows, weight, totals, bias, "totals", scales, None, output_dtype)
    return _split(y, group_list) if _is_split(split_item) else [y]


def _multiply_groups(
    x: Tensor,
    weight: list[Tensor],
    group_list: Tensor,
    bias: list[Tensor] | None,
    form: Any,
    scale: Tensor | None,
    pertoken_scale: Tensor | None,
    output_dtype: int | torch.dtype | None,
) -> Tensor:
    operands, biases = (x, _experts(weight), group_list), per_expert("bias", bias, weight)
    if x.dtype in _FLOATS:
        return on_chip(foothill.grouped_matmul_float)(*operands, bias=biases, group_list_type=form)
    return on_chip(foothill.grouped_matmul)(
        *operands,
        scale=scale,
        pertoken_scale=pertoken_scale,
        bias=biases,
        group_list_type=form,
        output_dtype=_output_name(output_dtype),
    )


def _output_name(output_dtype: int | torch.dtype | None) -> str:
    if isinstance(output_dtype, torch.dtype):
        return str(output_dtype).removeprefix("torch.")
    return dtype_name("output_dtype", output_dtype)


def per_expert(name: str, tensors: list[Tensor] | None, weight: list[Tensor]) -> Tensor | None:
    """Returns [E, N], from a list that has a member for each of weight's."""
    if not tensors:
        return None
    if len(tensors) != len(weight):
        raise refusal(name, f"must hold {len(weight)} tensors like weight, got {len(tensors)}")
    if _is_stacked(weight):
        return tensors[0]
    if any((each.dtype, each.shape) != (tensors[0].dtype, tensors[0].shape) for each in tensors):
        raise refusal(name, "must hold tensors of one dtype and shape")
    return torch.stack(tensors)


def _is_stacked(weight: list[Tensor]) -> bool:
    return len(weight) == 1 and weight[0].ndim == 3


def _experts(weight: list[Tensor]) -> Tensor | list[Tensor]:
    return weight[0] if _is_stacked(weight) else weight


def _check_operands(
    x: list[Tensor],
    weight: list[Tensor],
    output_dtype: int | torch.dtype | None,
    **scales: list[Tensor] | None,
) -> None:
    """Checks that a grouped product is of int8, or of floats with nothing quantized."""
    if not x or not weight:
        raise refusal("x" if weight else "weight", "must not be an empty list")
    dtype = x[0].dtype
    if dtype not in _FLOATS:
        return require_int8(x=x[0], weight=weight[0])
    if weight[0].dtype not in _FLOATS:
        raise lacking(f"x of {dtype} with weight of {weight[0].dtype}")
    for name in filter(scales.get, scales):
        raise refusal(name, f"must be absent for x of {dtype}")
    if output_dtype is not None and _output_name(output_dtype) != _output_name(dtype):
        raise refusal("output_dtype", f"must be that of x, got {_output_name(output_dtype)}")


def _require_one(**lists: list[Tensor] | None) -> None:
    for name, tensors in lists.items():
        if tensors and len(tensors) > 1:
            raise lacking(f"{name} with more than one tensor")


def require_int8(**operands: Tensor) -> None:
    for name, tensor in operands.items():
        if tensor.dtype != torch.int8:
            raise lacking(f"{name} of {tensor.dtype} rather than int8")


def _is_split(split_item: int | None) -> bool:
    return choose("split_item", split_item or 0, {0: True, 1: True, 2: False, 3: False})


def _split(y: Tensor, totals: list[int]) -> list[Tensor]:
    """The rows of each group, in memory of their own."""
    return [y[start:end].clone() for start, end in itertools.pairwise([0, *totals])]
