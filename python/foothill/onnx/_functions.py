"""A model's local functions, which are measured before anything inlines them."""

import graphlib
from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

import onnx
from onnx import AttributeProto, FunctionProto, ModelProto, NodeProto

from foothill.onnx._protos import bodies, canonical, graphs_in

MOST_NODES = 2**20  # once all calls are inlined
MOST_LEVELS = 100  # of calls and subgraphs together

_Key = tuple[str, str, str]  # domain, name and overload


class _Cost(NamedTuple):
    """Inlined, some nodes become `nodes` nodes, and copies[a] copies of their function's @a."""

    nodes: int
    copies: Counter[str]
    levels: int


class Functions:
    """Refuses recursion, and a model that inlining would make too large or too deep."""

    def __init__(self, model: ModelProto) -> None:
        self._table: dict[_Key, FunctionProto] = {}
        for function in model.functions:
            key = canonical(function.domain), function.name, function.overload
            if key in self._table:
                raise ValueError(f"function {function.name!r} is defined twice")
            if not onnx.defs.has(function.name, key[0]):  # ONNX Runtime prefers the operator
                self._table[key] = function
        self._costs: dict[_Key, _Cost] = {}
        for key in self._callees_first():
            function = self._table[key]
            self._costs[key] = _within_limits(self._function(function), f"function {key[1]!r}")
        if self._table:
            _within_limits(self._nodes(model.graph.node), "the model")

    def called_by(self, node: NodeProto) -> FunctionProto | None:
        return self._table.get(_key(node))

    def _callees_first(self) -> list[_Key]:
        calls = {
            key: [_key(n) for body in bodies(function) for n in body.node if _key(n) in self._table]
            for key, function in self._table.items()
        }
        try:
            return list(graphlib.TopologicalSorter(calls).static_order())
        except graphlib.CycleError as cycle:
            caller, callee = cycle.args[1][-1], cycle.args[1][-2]
            way = "" if caller == callee else f" through {callee[1]!r}"
            raise ValueError(f"function {caller[1]!r} calls itself{way}") from None

    def _function(self, function: FunctionProto) -> _Cost:
        """Every default is counted, as if no call replaced it."""
        nodes, copies, levels = self._nodes(function.node)
        defaults = {a.name: self._attribute(a) for a in function.attribute_proto}
        nodes += sum(copies[name] * cost.nodes for name, cost in defaults.items())
        levels += max((cost.levels for cost in defaults.values()), default=0)
        return _Cost(nodes, copies, levels + 1)

    def _nodes(self, nodes: Iterable[NodeProto]) -> _Cost:
        count, levels = 0, 0
        copies: Counter[str] = Counter()
        for node in nodes:
            callee = self._costs.get(_key(node))
            count += 1 + (callee.nodes if callee else 0)
            below = 0
            for attribute in node.attribute:
                times = callee.copies[attribute.name] if callee else 1
                cost = self._attribute(attribute)
                count += times * cost.nodes
                copies.update({name: times * n for name, n in cost.copies.items()})
                below = max(below, cost.levels)
            levels = max(levels, below + (callee.levels if callee else 0))
        return _Cost(count, copies, levels)

    def _attribute(self, attribute: AttributeProto) -> _Cost:
        if attribute.ref_attr_name:
            return _Cost(0, Counter([attribute.ref_attr_name]), 0)
        if graphs := list(graphs_in([attribute])):
            nodes, copies, levels = self._nodes(node for graph in graphs for node in graph.node)
            return _Cost(nodes, copies, levels + 1)
        # A Constant's tensor is shared by all calls. Other data counts as a node for each KiB.
        is_tensor = attribute.HasField("t") or attribute.HasField("sparse_tensor")
        return _Cost(0 if is_tensor else attribute.ByteSize() // 1024, Counter(), 0)


def _key(node: NodeProto) -> _Key:
    return canonical(node.domain), node.op_type, node.overload


def _within_limits(cost: _Cost, what: str) -> _Cost:
    if cost.nodes > MOST_NODES:
        raise ValueError(f"{what} would have over {MOST_NODES} nodes once its calls are inlined")
    if cost.levels > MOST_LEVELS:
        raise ValueError(f"{what} nests calls and subgraphs over {MOST_LEVELS} deep")
    return cost
