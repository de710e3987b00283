"""npu_grouped_matmul: its types of groups, and its lists of tensors."""

import dataclasses
import itertools
from typing import Any

import torch
from torch import Tensor
from torch._subclasses import FakeTensor

import foothill
from foothill.npu._device import native
from foothill.npu._operators.caution import warn_dropped, warn_refused
from foothill.npu._operators.experts import Experts, is_stacked
from foothill.npu._operators.float_matmul import require_ranks
from foothill.npu._operators.gradient import refuse_any_backward
from foothill.npu._operators.low_bit_operands import is_transposed
from foothill.npu._operators.matmul import GROUP_LIST_TYPES
from foothill.npu._operators.poison import has_memory
from foothill.npu._operators.translation import choose, lacking, on_chip, operator, refusal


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
    names={
        "pertoken_scale": "per_token_scale",
        "x_format": "x_dtype",
        "weight_format": "weight_dtype",
    },
    gradient=refuse_any_backward,
)
def grouped_matmul(
    x: list[Tensor],
    weight: list[Tensor],
    bias: list[Tensor] | None,
    scale: list[Tensor] | None,
    antiquant_scale: list[Tensor] | None,
    antiquant_offset: list[Tensor] | None,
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
    _require_operands(x, weight)
    if len(weight) > 128 or (is_stacked(weight) and weight[0].shape[0] > 1024):
        warn_refused("npu_grouped_matmul", "weight of more than 128 tensors or 1024 experts")
    experts = Experts(
        weight, bias, scale, antiquant_scale, antiquant_offset, per_token_scale, output_dtype,
        x_dtype, weight_dtype, scale_dtype, per_token_scale_dtype,
    )  # fmt: skip
    form = choose("group_list_type", group_list_type or 0, GROUP_LIST_TYPES)
    split = _is_split(split_item)
    if group_type == -1 and not split:
        raise refusal("split_item", f"must be 0 or 1 with {group_type=}, got {split_item}")
    if group_type == -1 and group_list is not None:
        raise refusal("group_list", f"must be absent with {group_type=}")
    if group_type == -1 or (group_type == 0 and len(x) > 1):
        if group_list is not None:
            _require_same_rows(x, group_list, form)
        return _separate_products(x, experts, joined=not split)
    if group_list is None:
        raise refusal("group_list", f"is required with {group_type=} and one x")
    if group_type == 2:
        if split:
            raise refusal("split_item", f"must be 2 or 3 with {group_type=}, got {split_item}")
        return [_groups_along_k(x, experts, group_list, form)]
    if split and form != "totals":
        raise refusal("group_list_type", f"must be 0 with {split_item=}, got {group_list_type}")
    if split and native.is_capturing():
        raise refusal(
            "split_item", f"of {split_item} makes the host wait, so a graph cannot capture it"
        )

    y = experts.multiply(x[0], group_list, form)
    if split and isinstance(y, FakeTensor):
        sizes = torch.library.get_ctx().new_dynamic_size
        return [y.new_empty(sizes(), y.shape[1]) for _ in range(len(group_list))]
    if split:
        return _split(y, group_list.tolist())
    return [y]


@operator(
    _grouped_schema(".List", "int[]", "ScalarType? output_dtype=None"), gradient=refuse_any_backward
)
def grouped_matmul_by_list(
    x: list[Tensor],
    weight: list[Tensor],
    bias: list[Tensor] | None,
    scale: list[Tensor] | None,
    antiquant_scale: list[Tensor] | None,
    antiquant_offset: list[Tensor] | None,
    per_token_scale: list[Tensor] | None,
    group_list: list[int] | None,
    split_item: int | None,
    group_type: int | None,
    group_list_type: int | None,
    act_type: int | None,
    output_dtype: torch.dtype | None,
) -> list[Tensor]:
    """The older form, whose cumulative sums are Python's and cover every row."""
    _require_operands(x, weight)
    if len(x) > 1:
        raise lacking("x with more than one tensor")
    rows = x[0]
    warn_dropped(
        "npu_grouped_matmul",
        per_token_scale=bool(per_token_scale),
        group_type=group_type not in (None, -1, 0),
        group_list_type=bool(group_list_type),
        act_type=bool(act_type),
    )
    if is_stacked(weight):
        warn_refused("npu_grouped_matmul", "weight of rank 3 with a list for group_list")
    if not group_list or group_list[-1] != rows.shape[0]:
        raise refusal("group_list", f"must end at the {rows.shape[0]} rows of x, got {group_list}")
    totals = rows.new_tensor(group_list, dtype=torch.int64)
    experts = Experts(weight, bias, scale, antiquant_scale, antiquant_offset, None, output_dtype)
    y = experts.multiply(rows, totals, "totals")
    return _split(y, group_list) if _is_split(split_item) else [y]


def _require_operands(x: list[Tensor], weight: list[Tensor]) -> None:
    if not x or not weight:
        raise refusal("x" if weight else "weight", "must not be an empty list")


def _require_same_rows(x: list[Tensor], group_list: Tensor, form: str) -> None:
    """A table that comes with a list of `x` says nothing new. It is read where the host can."""
    if form == "pairs" or group_list.shape != (len(x),):
        raise refusal("group_list", f"must hold {len(x)} cumulative sums or counts, one for each x")
    if not has_memory(group_list) or native.is_capturing():
        return
    counts = [each.shape[0] if each.ndim else 0 for each in x]
    wanted = counts if form == "counts" else list(itertools.accumulate(counts))
    if group_list.tolist() != wanted:
        raise refusal("group_list", f"must be {wanted} to match x, got {group_list.tolist()}")


def _separate_products(x: list[Tensor], experts: Experts, joined: bool) -> list[Tensor]:
    """Each `x` has a weight of its own, and is the one group of a product."""
    lists = {name: value for name, value in vars(experts).items() if isinstance(value, list)}
    lists = {name: tensors for name, tensors in lists.items() if tensors}
    for name, tensors in lists.items():
        if len(tensors) != len(x):
            raise refusal(name, f"must hold {len(x)} tensors like x, got {len(tensors)}")
    require_ranks("x", x, 2, 2 if joined else 6)
    require_ranks("weight", experts.weight, 2, 2)
    require_ranks("bias", experts.bias or [], 1, 1)
    if any(each.dtype != x[0].dtype for each in x):
        raise refusal("x", "must have one dtype throughout")

    products = []
    for i, each in enumerate(x):
        members: dict[str, Any] = {name: [tensors[i]] for name, tensors in lists.items()}
        rows = each.flatten(0, -2)
        totals = rows.new_full((1,), rows.shape[0], dtype=torch.int64)
        y = dataclasses.replace(experts, **members).multiply(rows, totals, "totals")
        products.append(y if each.ndim == 2 else y.view(*each.shape[:-1], y.shape[-1]))
    if joined and any(y.shape[1] != products[0].shape[1] for y in products):
        raise refusal("weight", "must have the same columns throughout for a single result")
    return [torch.cat(products)] if joined else products


def _groups_along_k(x: list[Tensor], experts: Experts, group_list: Tensor, form: Any) -> Tensor:
    if len(x) > 1:
        raise lacking("x with more than one tensor, for group_type=2,")
    if not x[0].is_floating_point() or x[0].itemsize == 1:
        raise refusal("group_type", f"must not be 2 for x of {x[0].dtype}")
    experts.require_plain_floats(x[0])
    y: Tensor = on_chip(foothill.grouped_matmul_float)(
        x[0],
        experts.weight,
        group_list,
        bias=experts.bias[0] if experts.bias else None,
        group_list_type=form,
        groups_along_k=True,
    )
    if not is_transposed(x[0]) and 1 not in x[0].shape:
        warn_refused("npu_grouped_matmul", "x that is not transposed, with group_type=2")
    return y


def _is_split(split_item: int | None) -> bool:
    return choose("split_item", split_item or 0, {0: True, 1: True, 2: False, 3: False})


def _split(y: Tensor, totals: list[int]) -> list[Tensor]:
    """The rows of each group, in memory of their own."""
    return [y[start:end].clone() for start, end in itertools.pairwise([0, *totals])]
