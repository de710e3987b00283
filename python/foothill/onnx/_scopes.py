"""What a name or an attribute reference means at some place in a model."""

import dataclasses
from collections import ChainMap
from collections.abc import Iterator

from onnx import AttributeProto, FunctionProto, NodeProto

from foothill.onnx._protos import label


@dataclasses.dataclass(frozen=True)
class Scope:
    # The new name of each tensor. One that hides an outer tensor has None until it is made.
    names: ChainMap[str, str | None] = dataclasses.field(default_factory=ChainMap)
    function: FunctionProto | None = None
    call: str = ""  # the name of the node that called the function
    # The function's attributes, each with the scope in which it was written.
    arguments: dict[str, tuple[AttributeProto, "Scope"]] | None = None

    def subgraph(self) -> "Scope":
        """A subgraph sees the tensors around it."""
        return dataclasses.replace(self, names=self.names.new_child())

    def callee(self, node: NodeProto, function: FunctionProto) -> "Scope":
        """A function sees only its inputs and its attributes."""
        if len(node.input) > len(function.input) or len(node.output) > len(function.output):
            raise ValueError(f"{label(node)} has more inputs or outputs than its function")
        inner = Scope(function=function, call=node.name or node.op_type)
        for i, name in enumerate(function.input):
            inner.define(name, self.find(node.input[i]) if i < len(node.input) else "")
        arguments = {default.name: (default, inner) for default in function.attribute_proto}
        arguments |= {name: (value, scope) for name, value, scope in self.attributes(node)}
        return dataclasses.replace(inner, arguments=arguments)

    def define(self, name: str, new_name: str | None) -> None:
        if name in self.names.maps[0]:
            raise ValueError(f"tensor {name!r} is defined twice")
        self.names[name] = new_name

    def find(self, name: str) -> str:
        """The empty name stands for an absent input."""
        found = self.names.get(name) if name else ""
        if found is None:
            where = f" in function {self.function.name!r}" if self.function else ""
            raise ValueError(f"tensor {name!r} is read{where} where nothing has defined it")
        return found

    def attributes(self, node: NodeProto) -> Iterator[tuple[str, AttributeProto, "Scope"]]:
        """Name, value and the value's scope. A reference that has no value is left out."""
        for attribute in node.attribute:
            if not attribute.ref_attr_name:
                yield attribute.name, attribute, self
            elif self.arguments is None:
                raise ValueError(
                    f"{label(node)} refers to attribute {attribute.ref_attr_name!r} outside a "
                    "function's body"
                )
            elif attribute.ref_attr_name in self.arguments:
                yield attribute.name, *self.arguments[attribute.ref_attr_name]
