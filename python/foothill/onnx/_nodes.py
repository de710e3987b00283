"""The nodes that ONNX lacks, read as calls of the registry's operators."""

import contextlib
import dataclasses
import functools
import re
from collections.abc import Iterator
from typing import Any

from onnx import AttributeProto, ModelProto, NodeProto, helper

from foothill import _native, _registry
from foothill._registry import Attribute, Definition
from foothill.onnx._protos import DEFAULT_DOMAINS, all_bodies, canonical, label

DOMAIN = "foothill"
_RECURRENT = "BasicLSTMInplaceFillWindowCache", "BasicGRUInplaceFillWindowCache"
_ATTRIBUTE_TYPES = {
    "bool": ["INT"],
    "int": ["INT"],
    "float": ["FLOAT"],
    "dtype": ["STRING", "INT"],
    "choice": ["STRING"],
    "ints": ["INTS"],
}


@dataclasses.dataclass(frozen=True)
class Kind:
    """What a node's name stands for."""

    definition: Definition
    most_inputs: int
    most_outputs: int
    presets: dict[str, Any]  # attributes that the node does not have


@functools.cache
def kinds() -> dict[tuple[str, str], Kind]:
    """By domain and name."""
    return {
        (domain, name): Kind(_registry.find(op), inputs, outputs, presets)
        for domain, name, op, inputs, outputs, presets in _native.onnx_nodes()
    }


def is_foreign(node: NodeProto) -> bool:
    if node.domain in DEFAULT_DOMAINS:
        return node.op_type.startswith("Ascend") or node.op_type in _RECURRENT
    return node.domain in ("npu", DOMAIN)


def has_foreign_nodes(model: ModelProto) -> bool:
    return any(is_foreign(node) for body in all_bodies(model) for node in body.node)


class NodeError(ValueError):
    """A refusal that names its node."""


@contextlib.contextmanager
def blaming(node: NodeProto) -> Iterator[None]:
    try:
        yield
    except NodeError:
        raise  # from a subgraph
    except (ValueError, TypeError) as refusal:
        reason = re.sub(r"^\w+: ", "", str(refusal))  # the operator's name
        raise NodeError(f"{label(node)}: {reason}") from None


class Foreign:
    """A node of ours. Inputs go by the operator's names, and attributes have their defaults."""

    def __init__(self, node: NodeProto) -> None:
        if node.op_type in _RECURRENT:
            raise ValueError("a quantized LSTM or GRU is not supported")
        kind = kinds().get((canonical(node.domain), node.op_type))
        if kind is None:
            raise ValueError("Foothill does not know this node")
        self.node, self.definition = node, kind.definition
        self.attributes = self._read_attributes(kind)
        self.is_list = self.definition.inputs[0].arity == "list"
        if not self.is_list:
            self._count("inputs", len(node.input), kind.most_inputs)
            self._count("outputs", len(node.output), kind.most_outputs)
        names = [operand.name for operand in self.definition.inputs]
        self.inputs = {name: x for name, x in zip(names, node.input, strict=False) if x}

    def _count(self, what: str, count: int, most: int) -> None:
        if not 1 <= count <= most:
            raise ValueError(f"it has {count} {what}, and must have from 1 to {most}")

    def _read_attributes(self, kind: Kind) -> dict[str, Any]:
        known = {a.name: a for a in kind.definition.attributes if a.name not in kind.presets}
        given = {attribute.name: attribute for attribute in self.node.attribute}
        if kind.definition.name == "ascend_anti_quant":
            given.pop("dst_type", None)  # AMCT writes it, and it means nothing
        if unknown := given.keys() - known.keys():
            raise ValueError(f"attribute {min(unknown)!r} is not one of {list(known)}")
        if missing := [name for name in known if known[name].required and name not in given]:
            raise ValueError(f"attribute {missing[0]} is required")
        values = {n: _value(a, given[n]) if n in given else a.default for n, a in known.items()}
        return values | kind.presets


def _value(attribute: Attribute, given: AttributeProto) -> Any:
    types = _ATTRIBUTE_TYPES[attribute.type]
    found = AttributeProto.AttributeType.Name(given.type)
    if found not in types:
        raise TypeError(f"attribute {given.name} must be {' or '.join(types)}, got {found}")
    value = helper.get_attribute_value(given)
    if isinstance(value, bytes):
        value = value.decode(errors="replace")
    if attribute.is_dtype:
        return _native.dtype_name(value.lower() if found == "STRING" else value, attribute.name)
    return bool(value) if attribute.type == "bool" else value
