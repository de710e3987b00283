"""Takes the scopes out of a model, so that no later step needs to know of them.

Afterwards every local function is inlined, a name means one tensor in the whole model, and nodes
are sorted. Initializers and Constant nodes have left the graphs, so that inlining copies none.
onnx.inliner is not used, as it ignores the defaults of attributes and copies every constant.
"""

import functools
from collections.abc import Hashable

import numpy as np
import onnx
from onnx import AttributeProto, GraphProto, NodeProto, TensorProto, ValueInfoProto, helper

from foothill.onnx._files import ModelFile
from foothill.onnx._protos import Body, Names, all_nodes, canonical, in_order, label
from foothill.onnx._scopes import Scope
from foothill.onnx._tensors import Stored, is_external, place_of, values_of

DEEPEST_SUBGRAPH = 30  # Protobuf reads 100 levels of messages, and a subgraph takes three.

_NUMBERS = {
    AttributeProto.INT: np.int64,
    AttributeProto.INTS: np.int64,
    AttributeProto.FLOAT: np.float32,
    AttributeProto.FLOATS: np.float32,
}


class Flat:
    """Flattens the file's model in place. The main graph's tensors keep their names."""

    def __init__(self, file: ModelFile) -> None:
        model, graph = file.model, file.model.graph
        self._functions = file.functions
        self.opsets = {canonical(each.domain): each.version for each in model.opset_import}
        self.constants: dict[str, Stored] = {}
        self._shared: dict[Hashable, tuple[str, object]] = {}

        initializers = _initializers(graph)
        inputs = [x for x in graph.input if _is_fed(x, initializers.get(x.name), model.ir_version)]
        kept = [
            *initializers,
            *(x.name for x in inputs),
            *(y for n in graph.node for y in n.output),
        ]
        self.names = Names(kept)
        self.node_names = Names(node.name for node in all_nodes(graph))

        scope = Scope()
        for x in inputs:
            scope.define(x.name, x.name)
            if x.name in initializers:
                self.constants[x.name] = initializers.pop(x.name)
        for name, tensor in initializers.items():
            scope.define(name, self._constant(tensor, name))
        nodes = self._body(graph, scope, {name: name for name in kept}, depth=0)
        for y in graph.output:
            nodes += _rename(scope.find(y.name), y.name)

        for field in "input", "initializer", "sparse_initializer", "node", "value_info":
            graph.ClearField(field)
        graph.input.extend(inputs)
        graph.node.extend(in_order(nodes))
        model.ClearField("functions")

    def _body(self, body: Body, scope: Scope, given: dict[str, str], depth: int) -> list[NodeProto]:
        """Its nodes, flattened. Tensors in `given` take that name, and the others a fresh one."""
        made = {}
        for node in body.node:
            for name in filter(None, node.output):
                made[name] = given.get(name) or self.names.fresh(name)
                if (value := _constant_value(node, scope)) is not None:
                    made[name] = self._constant(value, made[name])
                scope.define(name, None if name in scope.names else made[name])

        nodes = []
        for node in body.node:
            outputs = [made.get(name, "") for name in node.output]
            if function := self._functions.called_by(node):
                nodes += self._call(node, function, outputs, scope, depth)
            elif _constant_value(node, scope) is None:
                nodes.append(self._node(node, outputs, scope, depth))
            scope.names.update(zip(node.output, outputs, strict=True))
        return nodes

    def _call(
        self,
        node: NodeProto,
        function: onnx.FunctionProto,
        outputs: list[str],
        scope: Scope,
        depth: int,
    ) -> list[NodeProto]:
        for opset in function.opset_import:
            self.opsets.setdefault(canonical(opset.domain), opset.version)
        inner = scope.callee(node, function)
        pairs = [pair for pair in zip(function.output, outputs, strict=False) if pair[1]]
        nodes = self._body(function, inner, dict(pairs), depth)
        for formal, actual in pairs:
            nodes += _rename(inner.find(formal), actual)
        return nodes

    def _node(self, node: NodeProto, outputs: list[str], scope: Scope, depth: int) -> NodeProto:
        new = NodeProto(
            name=node.name,
            domain=canonical(node.domain),
            op_type=node.op_type,
            input=[scope.find(name) for name in node.input],
            output=outputs,
            metadata_props=node.metadata_props,
        )
        if scope.function:
            self._check_opset(new, scope.function)
            new.name = node.name and self.node_names.fresh(f"{scope.call}/{node.name}")
        for name, value, home in scope.attributes(node):
            attribute = new.attribute.add(type=value.type)
            if value.HasField("g"):
                self._subgraph(value.g, attribute.g, node, home, depth + 1)
            elif value.graphs:
                for graph in value.graphs:
                    self._subgraph(graph, attribute.graphs.add(), node, home, depth + 1)
            else:
                attribute.CopyFrom(value)
            attribute.name = name
        return new

    def _subgraph(
        self, graph: GraphProto, new: GraphProto, owner: NodeProto, outer: Scope, depth: int
    ) -> None:
        if depth > DEEPEST_SUBGRAPH:
            raise ValueError(f"{label(owner)} nests subgraphs over {DEEPEST_SUBGRAPH} deep")
        new.name = graph.name
        scope, initializers = outer.subgraph(), _initializers(graph)
        # Before IR version 4, initializers were also inputs, which the owner does not feed.
        feeds_all = owner.op_type != "If" and len(graph.input) <= len(owner.input)
        for x in graph.input:
            if feeds_all or x.name not in initializers:
                initializers.pop(x.name, None)
                scope.define(x.name, self.names.fresh(x.name))
                new.input.append(_named(x, scope.find(x.name)))
        for name, tensor in initializers.items():
            scope.define(name, self._constant(tensor, self.names.fresh(name)))
        nodes = self._body(graph, scope, {}, depth)

        own = {x.name for x in new.input} | {name for node in nodes for name in node.output}
        for y in graph.output:
            source = scope.find(y.name)
            name = source if source in own else self.names.fresh(y.name)
            nodes += _rename(source, name)
            new.output.append(_named(y, name))
        new.node.extend(in_order(nodes))

    def _constant(self, value: Stored | AttributeProto, name: str) -> str:
        """Its name, which is `name` unless the same message or external data has one already."""
        key: Hashable = id(value)
        if isinstance(value, TensorProto) and is_external(value):
            key = value.data_type, tuple(value.dims), frozenset(place_of(value).items())
        if key not in self._shared:
            self._shared[key] = name, value  # Holding the message keeps its id its own.
            self.constants[name] = _numbers(value) if isinstance(value, AttributeProto) else value
        return self._shared[key][0]

    def _check_opset(self, node: NodeProto, function: onnx.FunctionProto) -> None:
        """An inlined node takes the model's opset, as it does in ONNX Runtime.

        An operator that changed its meaning, as Softmax did in opset 13, also changed a default.
        """
        ours = self.opsets.get(node.domain, 0)
        theirs = {canonical(o.domain): o.version for o in function.opset_import}.get(
            node.domain, ours
        )
        before, after = (_defaults(node.domain, node.op_type, v) for v in (theirs, ours))
        if any(before[name] != after[name] for name in before.keys() & after.keys()):
            raise ValueError(
                f"{label(node)} has opset {theirs} in function {function.name!r}, and would mean "
                f"something else in the model's opset, {ours}"
            )


@functools.lru_cache
def _defaults(domain: str, op_type: str, opset: int) -> dict[str, AttributeProto]:
    if not onnx.defs.has(op_type, opset, domain):
        return {}
    attributes = onnx.defs.get_schema(op_type, opset, domain).attributes
    return {name: a.default_value for name, a in attributes.items() if a.default_value.type}


def _initializers(graph: GraphProto) -> dict[str, Stored]:
    tensors: list[Stored] = [*graph.initializer, *graph.sparse_initializer]
    return {values_of(tensor).name: tensor for tensor in tensors}


def _is_fed(x: ValueInfoProto, default: Stored | None, ir_version: int) -> bool:
    """From IR version 4, an input may override the initializer of its name.

    A declaration that the initializer does not fit is left over from before quantization.
    """
    if default is None:
        return True
    declared = x.type.tensor_type
    dims = [d.dim_value if d.HasField("dim_value") else -1 for d in declared.shape.dim]
    fits = not declared.HasField("shape") or (
        len(dims) == len(default.dims)
        and all(want < 0 or want == got for want, got in zip(dims, default.dims, strict=True))
    )
    return ir_version >= 4 and fits and declared.elem_type == values_of(default).data_type


def _constant_value(node: NodeProto, scope: Scope) -> Stored | AttributeProto | None:
    """What a Constant node holds: a tensor, or an attribute of numbers."""
    if node.op_type != "Constant" or canonical(node.domain) or len(node.output) != 1:
        return None
    for _, value, _ in scope.attributes(node):
        if value.HasField("t"):
            return value.t
        if value.HasField("sparse_tensor"):
            return value.sparse_tensor
        if value.type in _NUMBERS:
            return value
    return None


def _numbers(value: AttributeProto) -> TensorProto:
    numbers = np.array(helper.get_attribute_value(value), _NUMBERS[value.type])
    return onnx.numpy_helper.from_array(numbers)


def _rename(source: str, target: str) -> list[NodeProto]:
    return [] if source == target else [helper.make_node("Identity", [source], [target])]


def _named(info: ValueInfoProto, name: str) -> ValueInfoProto:
    new = ValueInfoProto()
    new.CopyFrom(info)
    new.name = name
    return new
