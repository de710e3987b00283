"""The tensors of a flat model whose values are known before it runs."""

import functools
import hashlib
from collections import Counter
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import onnx
from onnx import GraphProto, NodeProto, SparseTensorProto, helper

from foothill.onnx._files import ModelFile
from foothill.onnx._flatten import Flat
from foothill.onnx._protos import all_nodes, subgraphs
from foothill.onnx._tensors import Array

SHAPE_SIZED = 64  # the most elements of a constant that shape inference may want to read


class _Step(NamedTuple):
    """How a constant follows from others."""

    compute: Callable[..., Array]
    inputs: list[str]


def _less_offset(x: Array, offset: Array) -> Array:
    """AscendWeightQuant of int8 operands. The result is exact, even beyond int8."""
    x, offset = (each.astype(np.int16).clip(-128, 127) for each in (x, offset))
    return np.asarray(x - (offset.item() if offset.size == 1 else np.broadcast_to(offset, x.shape)))


def _step(node: NodeProto) -> _Step | None:
    match node.domain, node.op_type, len(node.input), len(node.output):
        case "", "Identity", 1, 1:
            return _Step(np.asarray, list(node.input))
        case "", "Transpose", 1, 1:
            perm = next((list(a.ints) for a in node.attribute if a.name == "perm"), None)
            return _Step(functools.partial(np.transpose, axes=perm), list(node.input))
        case "", "AscendWeightQuant", 2, 1:
            return _Step(_less_offset, list(node.input))
    return None


class Constants:
    def __init__(self, file: ModelFile, flat: Flat) -> None:
        self._reader, self._graph, self._names = file.reader, file.model.graph, flat.names
        self.stored = flat.constants
        self._steps: dict[str, _Step] = {}
        self._values: dict[str, Array] = {}
        self._added: dict[tuple[str, tuple[int, ...], bytes], str] = {}
        self._readers: Counter[str] = Counter()
        # Initializers that an input may override, and the constants that follow from them.
        self._overridable = {x.name for x in self._graph.input if x.name in self.stored}
        for node in all_nodes(self._graph):
            self._readers.update(set(node.input))
            if (step := _step(node)) and node.output[0] and all(map(self._knows, step.inputs)):
                self._steps[node.output[0]] = step
                if not self._overridable.isdisjoint(step.inputs):
                    self._overridable.add(node.output[0])

    def value(self, name: str) -> Array | None:
        """Returns a tensor's value, if it is the same in every run."""
        return None if name in self._overridable else self.default(name)

    def freeze(self, name: str) -> Array | None:
        """Returns a tensor's default value, which no input can override from now on."""
        pending = [name] if self._knows(name) else []
        while pending:
            if (each := pending.pop()) in self._overridable:
                self._overridable.remove(each)
                pending += self._steps[each].inputs if each in self._steps else []
        return self.default(name)

    def default(self, name: str) -> Array | None:
        """Returns a tensor's value in a run that overrides no initializer, if that is known."""
        if not self._knows(name):
            return None
        values, pending = self._values, [name]
        while pending:
            each = pending[-1]
            if each in values:
                pending.pop()
            elif each in self.stored:
                values[each] = self._reader.array(self.stored[each])
            elif missing := [x for x in self._steps[each].inputs if x not in values]:
                pending += missing
            else:
                compute, inputs = self._steps[each]
                values[each] = compute(*(values[x] for x in inputs))
                for x in set(inputs):
                    self._release(x)
        return self._release(name)

    def add(self, value: Array, stem: str) -> str:
        """Names a new constant. Equal ones share a name, so a shared weight stays one copy."""
        key = value.dtype.name, value.shape, hashlib.sha256(value.tobytes()).digest()
        if key not in self._added:
            name = self._added[key] = self._names.fresh(stem)
            self.stored[name] = onnx.numpy_helper.from_array(value)
        return self._added[key]

    def store(self) -> None:
        """Puts each constant that is read in the innermost graph that holds all its readers.

        There ONNX Runtime lets a kernel pack it once, rather than in every run.
        """
        main = self._graph
        homes = {y.name: [main] for y in main.output if y.name in self.stored}
        fed = {x.name for x in main.input} & self._overridable  # These stay even if unread.
        homes |= {x.name: [main] for x in main.input if x.name in fed}
        self._find_homes([main], homes)
        inputs = [x for x in main.input if x.name in fed or x.name not in self.stored]
        main.ClearField("input")
        main.input.extend(inputs)

        for name, path in homes.items():
            graph, tensor = path[-1], self.stored.pop(name)
            if not isinstance(tensor, SparseTensorProto):
                graph.initializer.add().CopyFrom(tensor)
                graph.initializer[-1].name = name
            elif name in fed:
                graph.initializer.append(
                    onnx.numpy_helper.from_array(self._reader.array(tensor), name)
                )
            else:  # The checker gives a sparse initializer a type that no operator takes.
                graph.node.insert(0, helper.make_node("Constant", [], [name], sparse_value=tensor))

    def _knows(self, name: str) -> bool:
        return name in self.stored or name in self._steps

    def _release(self, name: str) -> Array:
        """Keeps only the values that may be asked for again, so time and memory stay linear."""
        value = self._values[name]
        if self._readers[name] <= 1 and value.size > SHAPE_SIZED:
            del self._values[name]
        return value

    def _find_homes(self, path: list[GraphProto], homes: dict[str, list[GraphProto]]) -> None:
        """A path leads from the main graph to a subgraph. A home is what its readers' share."""
        for node in path[-1].node:
            for name in filter(self.stored.__contains__, node.input):
                pairs = zip(homes.get(name, path), path, strict=False)
                homes[name] = [ours for ours, theirs in pairs if ours is theirs]
            for graph in subgraphs(node):
                self._find_homes([*path, graph], homes)
