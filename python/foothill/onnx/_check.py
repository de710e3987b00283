"""The registry's checks and shape inference, for a node in its graph."""

from typing import Any

import numpy as np

import foothill
from foothill import TensorSpec, _registry
from foothill.onnx._facts import Sums
from foothill.onnx._graph import Graph
from foothill.onnx._nodes import Foreign


def check(graph: Graph, node: Foreign, sums: Sums | None = None) -> dict[str, TensorSpec]:
    """Gives the type of each output by its name. `sums` is what an AscendDequant follows."""
    specs = _inputs(graph, node)
    if sums:
        specs["x"] = _sums_as_seen(graph, specs, sums)
    made = foothill.explain(node.definition.name, **specs, **node.attributes).outputs
    _check_scales(graph, node)

    results: list[Any] = list(made.values())
    if sums:
        results = [TensorSpec(results[0].dtype, graph.shape(node.inputs["x"]))]
    elif node.is_list:
        results = results[0]
        if len(results) != len(node.node.output):
            raise ValueError(f"it has {len(node.node.output)} outputs for {len(results)} inputs")
        if graph.dtype(node.node.input[0]) is None:
            return {}
    outputs = {name: spec for name, spec in zip(node.node.output, results, strict=False) if name}
    if unmade := [name for name, spec in outputs.items() if spec is None]:
        raise ValueError(f"its attributes do not ask for the output {unmade[0]!r}")
    return outputs


def _sums_as_seen(graph: Graph, specs: dict[str, TensorSpec], sums: Sums) -> TensorSpec:
    """AscendDequant's x in the operator's terms: int32, with a [C] scale going along axis 1."""
    x, scale = specs["x"], specs["deq_scale"].shape
    shape = graph.shape(sums.as_floats) if sums.as_floats else x.shape
    if scale is None or (len(scale) == 1 and scale != (1,)):
        if sums.channel_axis is None and len(shape or ()) not in (1, 2):
            raise ValueError(
                "the nodes since its matmul leave the axis of deq_scale in doubt: give it the "
                "rank of x"
            )
        if sums.channel_axis == -1:
            shape = shape and shape[-1:]
    return TensorSpec("int32" if sums.as_floats else x.dtype, shape)


def _inputs(graph: Graph, node: Foreign) -> dict[str, Any]:
    """A type that is not known is taken to be one that goes with those that are."""
    operands = [operand.name for operand in node.definition.inputs]
    inputs = {
        operand: name
        for operand, name in node.inputs.items()
        if not (node.node.domain == "npu" and operand != "x" and 0 in (graph.shape(name) or ()))
    }
    known = {operands.index(operand): graph.dtype(name) for operand, name in inputs.items()}
    rows = _registry.signatures(node.definition.rows)
    guess = max(rows, key=lambda row: sum(row[i] == dtype for i, dtype in known.items()))

    def spec(operand: str, name: str) -> TensorSpec:
        return TensorSpec(graph.dtype(name) or guess[operands.index(operand)], graph.shape(name))

    if node.is_list:
        return {operands[0]: [spec(operands[0], name) for name in node.node.input]}
    for operand in node.definition.inputs:
        if operand.arity == "required" and operand.name not in inputs:
            raise ValueError(f"input {operand.name} is required")
    return {operand: spec(operand, name) for operand, name in inputs.items()}


def _check_scales(graph: Graph, node: Foreign) -> None:
    """The operator judges constant encoded scales, in a call with no rows."""
    name = node.inputs.get("deq_scale") or node.inputs.get("req_scale")
    if name and (encoded := graph.constants.default(name)) is not None:
        x = np.empty((0, encoded.size), node.definition.rows[0][0][0])
        getattr(foothill, node.definition.name)(x, encoded.ravel())
