"""A graph that is built again node by node, knowing each tensor's type as it goes."""

import contextlib
from collections.abc import Iterable
from typing import Any

import numpy as np
import numpy.typing as npt
import onnx
from onnx import AttributeProto, GraphProto, NodeProto, TensorProto, TypeProto, helper

from foothill._explain import TensorSpec
from foothill.onnx._constants import SHAPE_SIZED, Constants
from foothill.onnx._files import ONNX_FAULTS, ModelFile
from foothill.onnx._flatten import Flat
from foothill.onnx._protos import reads, subgraphs
from foothill.onnx._tensors import Array, Stored, values_of

Value = str | Array | np.generic  # a tensor's name, or a constant
Shape = tuple[int | None, ...]

FIRST_OPSET = 11  # the first with Round


def element_type(dtype: npt.DTypeLike) -> int:
    return int(helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))


def attributes_of(node: NodeProto) -> dict[str, Any]:
    return {a.name: helper.get_attribute_value(a) for a in node.attribute}


def _type_of(tensor: Stored) -> TypeProto:
    return helper.make_tensor_type_proto(values_of(tensor).data_type, tensor.dims)


class Edits:
    """What the graphs of one model share, once it is flat."""

    def __init__(self, file: ModelFile) -> None:
        self.changed = bool(file.model.functions)
        flat = Flat(file)
        self.opsets, self.names, self.node_names = flat.opsets, flat.names, flat.node_names
        self.opset = self.opsets.get("", 0)
        self.constants = Constants(file, flat)
        self.types = {name: _type_of(tensor) for name, tensor in flat.constants.items()}
        self.makers: dict[str, NodeProto] = {}


class Graph:
    def __init__(self, proto: GraphProto, edits: Edits) -> None:
        self.proto, self.edits = proto, edits
        self.types, self.constants = edits.types, edits.constants
        self.stem = ""  # for the names of new nodes: that of the node they replace
        self._nodes: list[NodeProto] = []
        self._declared: list[str] = []
        self.types.update((x.name, x.type) for x in proto.input if x.type.WhichOneof("value"))

    def dtype(self, name: str) -> str | None:
        code = self.types[name].tensor_type.elem_type if name in self.types else 0
        if code and code not in helper.get_all_tensor_dtypes():
            raise ValueError(f"{name!r} has element type {code}, which ONNX does not know")
        return helper.tensor_dtype_to_np_dtype(code).name if code else None

    def shape(self, name: str) -> Shape | None:
        if name not in self.types or not self.types[name].tensor_type.HasField("shape"):
            return None
        dims = self.types[name].tensor_type.shape.dim
        return tuple(
            d.dim_value if d.HasField("dim_value") and d.dim_value >= 0 else None for d in dims
        )

    def keep(self, node: NodeProto) -> None:
        """Adds a node as it is. Whatever cannot be inferred is left for the runtime to judge."""
        self._nodes.append(node)
        self.edits.makers.update((name, node) for name in node.output if name)
        schema = self.schema(node)
        if schema is None or any(name not in self.types for name in node.input if name):
            return
        if any(subgraphs(node)):  # on which onnx 1.19 crashes
            return
        types = {name: self.types[name] for name in node.input if name}
        opsets = [helper.make_opsetid("", self.edits.opset)]
        small = {name: t for name in node.input if (t := self._small_constant(name)) is not None}
        with contextlib.suppress(*ONNX_FAULTS, ValueError):
            self.types.update(
                onnx.shape_inference.infer_node_outputs(schema, node, types, small, None, opsets)
            )

    def schema(self, node: NodeProto) -> onnx.defs.OpSchema | None:
        if not node.domain and onnx.defs.has(node.op_type, self.edits.opset):
            return onnx.defs.get_schema(node.op_type, self.edits.opset)
        return None

    def op(
        self,
        op_type: str,
        *inputs: Value,
        out: str = "",
        attributes: Iterable[AttributeProto] = (),
        **more: Any,
    ) -> str:
        """Adds a standard node with one output, and returns that output's name."""
        if self.edits.opset < FIRST_OPSET:
            raise ValueError(
                f"rewriting it needs opset {FIRST_OPSET} or later, and the model has "
                f"{self.edits.opset}"
            )
        self.edits.changed = True
        node = self.new_node(op_type, inputs, out, **more)
        node.attribute.extend(attributes)
        self.keep(node)
        return str(node.output[0])

    def new_node(
        self, op_type: str, inputs: Iterable[Value], out: str, /, **more: Any
    ) -> NodeProto:
        stem = f"{self.stem}/{op_type}"
        names = [self.name_of(value) for value in inputs]
        out = out or self.edits.names.fresh(stem)
        return helper.make_node(op_type, names, [out], self.edits.node_names.fresh(stem), **more)

    def cast(self, x: Value, dtype: str, out: str = "") -> str:
        x = self.name_of(x)
        if self.dtype(x) != dtype:
            return self.op("Cast", x, to=element_type(dtype), out=out)
        return self.op("Identity", x, out=out) if out else x

    def reshape(self, x: Value, shape: list[int]) -> Value:
        return (
            self.op("Reshape", x, np.array(shape, np.int64))
            if isinstance(x, str)
            else x.reshape(shape)
        )

    def name_of(self, value: Value) -> str:
        if isinstance(value, str):
            return value
        name = self.constants.add(np.asarray(value), f"{self.stem}/constant")
        self.types[name] = _type_of(self.constants.stored[name])
        return name

    def declare(self, name: str, spec: TensorSpec) -> None:
        """Gives its type to a tensor that ONNX cannot infer."""
        self.types[name] = helper.make_tensor_type_proto(element_type(str(spec.dtype)), spec.shape)
        self._declared.append(name)

    def finish(self) -> None:
        """Replaces the graph's nodes with those added, less what nothing needs."""
        graph = self.proto
        needed = {output.name for output in graph.output}
        nodes = []
        for node in reversed(self._nodes):
            if not needed.isdisjoint(node.output):
                nodes.append(NodeProto.FromString(node.SerializeToString()))
                needed.update(reads(node))
        del graph.node[:]
        graph.node.extend(reversed(nodes))

        inner = needed - {output.name for output in graph.output}
        graph.value_info.extend(
            helper.make_value_info(x, self.types[x]) for x in self._declared if x in inner
        )
        for output in graph.output:
            if not output.type.tensor_type.HasField("shape") and self.dtype(output.name):
                output.type.CopyFrom(self.types[output.name])

    def _small_constant(self, name: str) -> TensorProto | None:
        shape = self.shape(name)
        if shape is None or len(shape) > 1 or (shape and (shape[0] or 0) > SHAPE_SIZED):
            return None
        value = self.constants.value(name)
        return None if value is None else onnx.numpy_helper.from_array(value, name)
