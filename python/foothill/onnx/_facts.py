"""What a deploy model leaves unsaid about its tensors, followed from node to node."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from onnx import NodeProto

from foothill.onnx._graph import Graph

# These only move the elements of their first input.
_MOVERS = {
    *("Identity", "Reshape", "Flatten", "Squeeze", "Unsqueeze", "Transpose", "Slice", "Split"),
    *("Gather", "Expand", "Tile", "DepthToSpace", "SpaceToDepth", "MaxPool"),
}
# These leave each sum in its place, and mean the same for floats.
_IN_PLACE = "Identity", "Add", "Sub", "Relu"


@dataclass(frozen=True)
class Codes:
    """A tensor that an AscendQuant made."""

    zero_point: float
    dtype: str


@dataclass(frozen=True)
class Sums:
    """A quantized layer's result, on its way to an AscendDequant."""

    channel_axis: Literal[1, -1] | None  # None if nodes since have left it in doubt
    as_floats: str | None = None  # the tensor that the layer made, if it had to work in float32

    def moved(self, as_floats: str | None = None) -> "Sums":
        """Axis 1 is the rule for any tensor, and the last axis only for a product as it was."""
        return Sums(1 if self.channel_axis == 1 else None, as_floats)


class Facts:
    def __init__(self, graph: Graph, outer: "Facts | None") -> None:
        self.graph = graph
        self.known: dict[str, Codes | Sums] = outer.known if outer else {}

    def codes(self, name: str) -> Codes | None:
        return fact if isinstance(fact := self.known.get(name), Codes) else None

    def sums(self, name: str) -> Sums | None:
        return fact if isinstance(fact := self.known.get(name), Sums) else None

    def follow(self, node: NodeProto) -> None:
        """Carries what is known through a standard node that is no quantized layer."""
        self._follow_codes(node)
        if any(map(self.sums, node.input)) and node.op_type not in ("Shape", "Size"):
            self._follow_sums(node)

    def cross(self, sources: Iterable[str], targets: Iterable[str]) -> None:
        """Sums among `sources` pass a subgraph's border, as any of the `targets`."""
        found = {name: sums for name in sources if (sums := self.sums(name))}
        for name, sums in found.items():
            self._require_integers(name, sums)
        if found:
            moved = Sums(1 if all(sums.channel_axis == 1 for sums in found.values()) else None)
            for target in targets:
                if moved.channel_axis != 1 or target not in self.known:
                    self.known[target] = moved

    def _follow_codes(self, node: NodeProto) -> None:
        schema = self.graph.schema(node)
        for position, name in enumerate(node.input):
            if schema is not None and schema.inputs and (codes := self.codes(name)):
                parameter = schema.inputs[min(position, len(schema.inputs) - 1)]
                if f"tensor({codes.dtype})" not in parameter.types:
                    raise ValueError(
                        f"it reads the quantized {name!r}, but is no quantized layer that Foothill "
                        f"knows, and opset {self.graph.edits.opset} has no {codes.dtype} form of it"
                    )
        codes = self.codes(node.input[0])
        joins = node.op_type == "Concat" and all(self.codes(q) == codes for q in node.input)
        if codes and (joins or node.op_type in _MOVERS):
            moved = node.output if node.op_type == "Split" else node.output[:1]
            self.known.update(dict.fromkeys(moved, codes))

    def _follow_sums(self, node: NodeProto) -> None:
        graph, op_type = self.graph, node.op_type
        found = {name: sums for name in node.input if (sums := self.sums(name))}
        first = next(iter(found.values()))
        floats = {name: sums.as_floats for name, sums in found.items() if sums.as_floats}
        if op_type == "Cast" and graph.dtype(node.input[0]) == graph.dtype(node.output[0]):
            op_type = "Identity"

        if op_type in _IN_PLACE:
            axes = {sums.channel_axis for sums in found.values()}
            terms = (graph.cast(floats.get(name, name), "float32") for name in node.input)
            twin = graph.op(op_type, *terms) if floats else None
            result = Sums(first.channel_axis if len(axes) == 1 else None, twin)
        elif op_type in _MOVERS and node.input[0] in floats and len(node.output) == 1:
            inputs = floats[node.input[0]], *node.input[1:]
            result = first.moved(graph.op(op_type, *inputs, attributes=node.attribute))
        else:
            for name, sums in found.items():
                self._require_integers(name, sums)
            if graph.dtype(node.output[0]) not in ("int32", None):
                return
            result = Sums(1 if all(s.channel_axis == 1 for s in found.values()) else None)
        self.known.update(dict.fromkeys(node.output, result))

    def _require_integers(self, name: str, sums: Sums) -> None:
        if sums.as_floats not in (None, name):  # a pool's are floats under their own name
            raise ValueError(f"{name!r} holds sums in float32, which cannot pass through it")
