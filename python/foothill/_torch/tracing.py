"""A call of one of Foothill's functions, in steps that torch's tracers can record."""

from typing import Any

import torch
from torch import Tensor
from torch._subclasses.fake_tensor import is_fake
from torch.fx.experimental.proxy_tensor import get_proxy_mode
from torch.utils._pytree import tree_map_only

from foothill import _native
from foothill._errors import refusal
from foothill._registry import Definition
from foothill._torch.checks import check
from foothill._torch.library import DEFINITIONS, flatten, from_schema, infer, to_schema
from foothill._torch.memory import is_plain


def trace(name: str, values: tuple[Any, ...], soc: str | None, out: Any) -> Any:
    """Does what `Operator.run` does, by way of torch.ops.foothill."""
    definition = DEFINITIONS[name]
    operands = [x for x in flatten([values[: len(definition.inputs)], out]) if x is not None]
    tensors = [x for x in operands if isinstance(x, Tensor)]
    if not tensors or len(tensors) < len(operands):
        if tensors:  # and otherwise the result is a constant to a tracer, as all of NumPy's are
            _leave_graph(name, values, soc, tensors)
        return _native.operators[name].run(values, soc, out)

    compiling = torch.compiler.is_dynamo_compiling()
    if compiling:
        from foothill._torch.dynamo import check_while_compiling

        if results := check_while_compiling(name, values, soc, out):
            return results[0]
    else:
        check(name, values, soc, out)
    if not compiling and torch._C._is_tracing():
        _check_for_jit(definition, values)
    arguments = *to_schema(definition, values), soc
    if not compiling and torch.onnx.is_in_onnx_export():
        result = _export(definition, arguments)
    else:
        result = getattr(torch.ops.foothill, name).default(*arguments)
    if out is None:
        return result
    for destination, y in zip(flatten(out), flatten(result), strict=True):
        if y is None:
            continue
        if not compiling and is_plain(destination) and destination.is_inference():
            with torch.inference_mode():  # as an eager call may write one anywhere
                destination.copy_(y)
        else:
            destination.copy_(y)
    return out


def _leave_graph(name: str, values: tuple[Any, ...], soc: str | None, tensors: list[Any]) -> None:
    """Only Dynamo can step outside its graph. To the other tracers, a result would be constant."""
    reason = f"{name}: only torch tensors can be traced, not a PackedWeight or an array"
    if torch.compiler.is_dynamo_compiling():
        torch._dynamo.graph_break(msg=reason)
    elif torch._C._is_tracing() or get_proxy_mode() is not None or any(map(is_fake, tensors)):
        check(name, values, soc, None)
        raise TypeError(reason)


def _check_for_jit(definition: Definition, values: tuple[Any, ...]) -> None:
    """Refuses what the tracer of torch.jit, which the older ONNX exporter uses, cannot record."""
    if torch.onnx.is_in_onnx_export():
        raise TypeError(f"{definition.name}: torch.onnx.export needs dynamo=True to record it")
    attributes = values[len(definition.inputs) :]
    for attribute, value in zip(definition.attributes, attributes, strict=True):
        if isinstance(value, Tensor):  # as every size is, under this tracer
            raise refusal(
                definition.name,
                attribute.name,
                "must not be a tensor or a traced size, which torch.jit.trace would freeze",
                kind=_native.ArgumentTypeError,
            )


def _export(definition: Definition, arguments: tuple[Any, ...]) -> Any:
    from foothill.onnx._export import symbolic

    like = infer(definition, *arguments)
    tensors = [y for y in flatten(like) if y is not None]
    results = iter(symbolic(definition, from_schema(definition, arguments[:-1]), tensors))
    return tree_map_only(Tensor, lambda _: next(results), like)
