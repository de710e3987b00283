"""The weights and parameters of npu_grouped_matmul, and which product their types call for."""

import dataclasses
from typing import Any

import torch
from torch import Tensor

import foothill
from foothill._native import ArgumentError
from foothill.npu._operators import low_bit_matmul as low_bit
from foothill.npu._operators import low_bit_operands as operands
from foothill.npu._operators.dtype_codes import dtype_name
from foothill.npu._operators.translation import lacking, on_chip, refusal

_FLOATS = "float32", "float16", "bfloat16"


def is_stacked(weight: list[Tensor]) -> bool:
    return len(weight) == 1 and weight[0].ndim == 3


def per_expert(name: str, tensors: list[Tensor] | None, weight: list[Tensor]) -> Tensor | None:
    """Returns [E, ...], from a list that has a member for each of weight's."""
    if not tensors:
        return None
    if len(tensors) != len(weight):
        raise refusal(name, f"must hold {len(weight)} tensors like weight, got {len(tensors)}")
    if is_stacked(weight):
        return tensors[0]
    if any((each.dtype, each.shape) != (tensors[0].dtype, tensors[0].shape) for each in tensors):
        raise refusal(name, "must hold tensors of one dtype and shape")
    return torch.stack(tensors) if len(tensors) > 1 else tensors[0][None]


@dataclasses.dataclass
class Experts:
    """Holds these arguments as the caller gave them."""

    weight: list[Tensor]
    bias: list[Tensor] | None
    scale: list[Tensor] | None
    antiquant_scale: list[Tensor] | None
    antiquant_offset: list[Tensor] | None
    per_token_scale: list[Tensor] | None
    output_dtype: int | torch.dtype | None
    x_dtype: int | None = None
    weight_dtype: int | None = None
    scale_dtype: int | None = None
    per_token_scale_dtype: int | None = None

    def multiply(self, x: Tensor, group_list: Tensor, form: str) -> Tensor:
        """Multiplies each group of the rows of `x` by its expert."""
        left = operands.value_type("x_dtype", self.x_dtype, x)
        right = operands.weight_type("weight_dtype", self.weight_dtype, self.weight[0], x)
        groups: dict[str, Any] = dict(group_list=group_list, group_list_type=form)
        if left in _FLOATS and right in _FLOATS:
            self.require_plain_floats(x)
            product = on_chip(foothill.grouped_matmul_float)
            return product(x, self.weight, bias=self._stacked("bias"), **groups)
        if left in _FLOATS:
            return self._weight_only(x, right, groups)
        if left in operands.SMALL_FLOATS and right in operands.SMALL_FLOATS:
            return self._small_floats(x, left, right, groups)
        if (left, right) in (("int8", "int8"), ("int8", "int4"), ("int4", "int4")):
            return self._integers(x, left, right, groups)
        blamed = "weight" if left in ("int8", "int4", *operands.SMALL_FLOATS) else "x"
        raise refusal(blamed, f"must not make a matmul of {left} by {right}")

    def require_plain_floats(self, x: Tensor) -> None:
        self._require_absent(
            f"a weight of {self.weight[0].dtype}", "antiquant_scale", "antiquant_offset"
        )
        self._require_float_result(x)

    def _weight_only(self, x: Tensor, values: str, groups: dict[str, Any]) -> Tensor:
        self._require_float_result(x)
        scale = self._antiquant_scale(values)
        try:
            y: Tensor = on_chip(foothill.weight_quant_matmul)(
                x,
                scale=scale,
                offset=self._stacked("antiquant_offset"),
                bias=self._stacked("bias"),
                **low_bit.coded_weight(self.weight, values),
                **groups,
            )
        except ArgumentError as error:
            raise _renamed(error, scale="antiquant_scale", offset="antiquant_offset") from None
        return y

    def _small_floats(self, x: Tensor, left: str, right: str, groups: dict[str, Any]) -> Tensor:
        # The scale of a weight that is narrower than x comes under another name.
        is_mixed = left not in operands.FLOAT4 and right in operands.FLOAT4
        own, other = ("antiquant_scale", "scale") if is_mixed else ("scale", "antiquant_scale")
        self._require_absent(f"{left} by {right}", other, "antiquant_offset")
        codes = low_bit.float_operands(x, left, self.weight, right)
        if left in operands.FLOAT4 and codes["x"].shape[-1:] == (1,):
            raise refusal("x", f"must not have K = 2 when it holds {left}")
        try:
            y: Tensor = on_chip(foothill.quant_matmul_float)(
                scale=self._antiquant_scale(right) if is_mixed else self._scale(),
                pertoken_scale=self._row_scales(),
                bias=self._stacked("bias"),
                output_dtype=self._output_name(),
                **codes,
                **groups,
            )
        except ArgumentError as error:
            raise _renamed(error, scale=own) from None
        return y

    def _integers(self, x: Tensor, left: str, right: str, groups: dict[str, Any]) -> Tensor:
        self._require_absent(f"x of {left}", "antiquant_scale", "antiquant_offset")
        scale, bias, rows = self._scale(), self._stacked("bias"), self._row_scales()
        if self.output_dtype is None and scale is not None and scale.is_floating_point():
            raise refusal("output_dtype", f"must be given with a scale of {scale.dtype}")
        groups |= dict(output_dtype=self._output_name())
        if right == "int8":
            product = on_chip(foothill.grouped_matmul)
            return product(x, self.weight, scale=scale, pertoken_scale=rows, bias=bias, **groups)
        if scale is None:
            raise refusal("scale", "is required for a weight of int4")
        if left == "int4":
            self._require_absent("int4 by int4", "bias")
        rows = operands.row_scales(rows)
        try:
            return low_bit.int4_product(x, self.weight, scale, bias, pertoken_scale=rows, **groups)
        except ArgumentError as error:
            raise _renamed(error, offset="bias") from None

    def _stacked(self, name: str) -> Tensor | None:
        return per_expert(name, getattr(self, name), self.weight)

    def _scale(self) -> Tensor | None:
        scales = [operands.as_scale("scale_dtype", self.scale_dtype, s) for s in self.scale or ()]
        return per_expert("scale", scales, self.weight)

    def _antiquant_scale(self, values: str) -> Tensor:
        scales = [operands.as_antiquant_scale(each) for each in self.antiquant_scale or ()]
        scale = per_expert("antiquant_scale", scales, self.weight)
        if scale is None:
            raise refusal("antiquant_scale", f"is required for a weight of {values}")
        return scale

    def _row_scales(self) -> Tensor | None:
        if not self.per_token_scale:
            return None
        if len(self.per_token_scale) > 1:
            raise lacking("per_token_scale with more than one tensor")
        tag = "per_token_scale_dtype"
        return operands.as_scale(tag, self.per_token_scale_dtype, self.per_token_scale[0])

    def _output_name(self) -> str:
        if isinstance(self.output_dtype, torch.dtype):
            return str(self.output_dtype).removeprefix("torch.")
        return dtype_name("output_dtype", self.output_dtype)

    def _require_absent(self, case: str, *names: str) -> None:
        for name in names:
            if getattr(self, name):
                raise refusal(name, f"must be absent for {case}")

    def _require_float_result(self, x: Tensor) -> None:
        self._require_absent(f"x of {x.dtype}", "scale", "per_token_scale")
        if self.output_dtype is not None and f"torch.{self._output_name()}" != str(x.dtype):
            raise refusal("output_dtype", f"must be that of x, got {self._output_name()}")


def _renamed(error: ArgumentError, **names: str) -> ArgumentError:
    """Blames the argument that took a parameter's place in this form."""
    return refusal(names[error.parameter], error.reason) if error.parameter in names else error
