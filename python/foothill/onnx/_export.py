"""The operators as ONNX nodes, while torch.onnx.export traces them."""

from typing import Any

import torch

from foothill import _native
from foothill._registry import Definition
from foothill.onnx._nodes import DOMAIN, kinds

_AS_ONNX = {"bool": int, "int": int, "float": float, "dtype": str, "choice": str, "ints": list}


def symbolic(
    definition: Definition, values: tuple[Any, ...], like: list[torch.Tensor]
) -> list[torch.Tensor]:
    """The results of a node that stands for this call, which are to be as those in `like`."""
    if all(kind.definition is not definition for kind in kinds().values()):
        raise ValueError(f"{definition.name}: it has no ONNX node")
    count = len(definition.inputs)
    inputs = list(values[0] if definition.inputs[0].arity == "list" else values[:count])
    while inputs[-1] is None:
        inputs.pop()
    attributes: dict[str, Any] = {}
    suffix = ""
    for attribute, value in zip(definition.attributes, values[count:], strict=True):
        if attribute.is_dtype:
            value = _native.dtype_name(value, attribute.name)
            suffix = "Typed" if value != attribute.default else suffix
        if value is not None:
            attributes[attribute.name] = _AS_ONNX[attribute.type](value)
    domain = "" if definition.onnx_opsets and not suffix else DOMAIN
    return list(
        torch.onnx.ops.symbolic_multi_out(
            f"{domain}::{definition.cann_name}{suffix}",
            inputs,
            attributes,
            dtypes=[y.dtype for y in like],
            shapes=[y.shape for y in like],
            version=1 if domain else None,
        )
    )
