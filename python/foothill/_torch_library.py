"""Each operator of the registry as torch.ops.foothill.NAME, which is what tracers see of it."""

import functools
import operator
from typing import Any

import numpy as np
import torch
from torch import Tensor

from foothill import _native, _registry
from foothill._explain import TensorSpec
from foothill._registry import Attribute, Definition, Operand

DEFINITIONS = _registry.definitions()
_INPUT_TYPES = {"required": "Tensor", "optional": "Tensor?", "list": "Tensor[]"}
# An absent result is an undefined tensor, None in Python: torch.jit cannot trace a `Tensor?`.
_OUTPUT_TYPES = _INPUT_TYPES | {"optional": "Tensor"}
_ATTRIBUTE_TYPES = {
    "bool": "bool",
    "int": "int",
    "float": "float",
    "dtype": "str",
    "choice": "str",
    "ints": "int[]",
}


def flatten(value: Any) -> list[Any]:
    if isinstance(value, (list, tuple)):
        return [leaf for item in value for leaf in flatten(item)]
    return [value]


def to_schema(definition: Definition, values: tuple[Any, ...]) -> tuple[Any, ...]:
    """The arguments of the schema without `soc`, from checked ones of `Operator.run`."""
    count = len(definition.inputs)
    attributes = zip(definition.attributes, values[count:], strict=True)
    return *values[:count], *[_schema_value(attribute, value) for attribute, value in attributes]


def _schema_value(attribute: Attribute, value: Any) -> Any:
    if value is None or attribute.type == "choice":
        return value
    if attribute.type == "dtype":
        return _dtype_as_text(value)
    if attribute.type == "ints":
        return [operator.index(int(member)) for member in value]
    if attribute.type == "int":
        return operator.index(value)
    return bool(value) if attribute.type == "bool" else float(value)


def _dtype_as_text(dtype: Any) -> str:
    """A schema has no type for hifloat8 or int4, so every dtype travels as its name or its code."""
    if isinstance(dtype, (str, torch.dtype)):
        return str(dtype)
    if isinstance(dtype, (np.dtype, type)):
        return str(np.dtype(dtype).name)
    return str(operator.index(dtype))  # which, unlike int, pins a symbol to its value


def from_schema(definition: Definition, arguments: tuple[Any, ...]) -> tuple[Any, ...]:
    """The arguments of `Operator.run`, from those of the schema without `soc`."""
    return tuple(
        int(value) if isinstance(value, str) and value.isdigit() else value for value in arguments
    )


def _run(definition: Definition, *arguments: Any) -> Any:
    values = from_schema(definition, arguments[:-1])
    return _native.operators[definition.name].run(values, arguments[-1], None)


def _spec(value: Any) -> Any:
    if isinstance(value, (list, tuple)):
        return [_spec(member) for member in value]
    return TensorSpec(value.dtype, value.shape) if isinstance(value, Tensor) else value


def infer(definition: Definition, *arguments: Any) -> Any:
    values = tuple(map(_spec, from_schema(definition, arguments[:-1])))
    inferred = _registry.infer(definition.name, values, arguments[-1])
    first = flatten(arguments[0])[0]
    results: list[Any] = []
    for output, specs in zip(definition.outputs, inferred, strict=True):
        tensors = [first.new_empty(shape, dtype=getattr(torch, dtype)) for dtype, shape in specs]
        results.append(tensors if output.arity == "list" else next(iter(tensors), None))
    return results[0] if len(results) == 1 else tuple(results) or None


def _input_type(operand: Operand) -> str:
    """A mutated input has an alias set of its own, which is named after it."""
    alias = f"({operand.name}!)" if operand.mutated else ""
    return _INPUT_TYPES[operand.arity].replace("Tensor", f"Tensor{alias}")


def _attribute_type(attribute: Attribute) -> str:
    return _ATTRIBUTE_TYPES[attribute.type] + "?" * attribute.optional


def _schema(definition: Definition) -> str:
    inputs = [f"{_input_type(each)} {each.name}" for each in definition.inputs]
    attributes = [f"{_attribute_type(each)} {each.name}" for each in definition.attributes]
    outputs = ", ".join(_OUTPUT_TYPES[operand.arity] for operand in definition.outputs)
    return f"{definition.name}({', '.join([*inputs, *attributes])}, str? soc) -> ({outputs})"


def _define() -> torch.library.Library:
    library = torch.library.Library("foothill", "DEF")
    for name, definition in DEFINITIONS.items():
        library.define(_schema(definition))
        library.impl(name, functools.partial(_run, definition), "CompositeExplicitAutograd")
        # As in an eager call, results never require grad.
        library.impl(name, torch.library.fallthrough_kernel, "Autograd")
        torch.library.register_fake(
            f"foothill::{name}", functools.partial(infer, definition), lib=library
        )
    return library


_library = _define()
