"""Nodes that are left to the custom-op library."""

from typing import Any

from foothill import TensorSpec
from foothill.onnx._check import check
from foothill.onnx._graph import Graph, Value
from foothill.onnx._nodes import DOMAIN, Foreign


def keep(graph: Graph, node: Foreign, outputs: dict[str, TensorSpec]) -> None:
    """One whose attribute chooses another type than the default becomes its twin."""
    proto = node.node
    defaults = {a.name: a.default for a in node.definition.attributes if a.is_dtype}
    if any(node.attributes[name] != default for name, default in defaults.items()):
        if proto.domain == "npu":
            raise ValueError(f"dst_type must be int8, got {node.attributes['dst_type']}")
        proto.domain, proto.op_type = DOMAIN, f"{node.definition.cann_name}Typed"
    graph.edits.changed |= proto.op_type.endswith("Typed")  # which needs its outputs declared
    graph.keep(proto)
    for name, spec in outputs.items():
        graph.declare(name, spec)


def op(graph: Graph, op_type: str, *inputs: Value, **attributes: Any) -> str:
    """As Graph.op, for a node of Foothill's domain."""
    node = Foreign(graph.new_node(op_type, inputs, "", domain=DOMAIN, **attributes))
    keep(graph, node, check(graph, node))
    return str(node.node.output[0])
