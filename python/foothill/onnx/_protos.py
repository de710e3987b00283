"""Ways through ONNX's messages. Protobuf limits their nesting, so recursion is safe here."""

import graphlib
import itertools
from collections.abc import Iterable, Iterator

from onnx import AttributeProto, FunctionProto, GraphProto, ModelProto, NodeProto

DEFAULT_DOMAINS = "", "ai.onnx"

Body = GraphProto | FunctionProto


def canonical(domain: str) -> str:
    return "" if domain in DEFAULT_DOMAINS else domain


def graphs_in(attributes: Iterable[AttributeProto]) -> Iterator[GraphProto]:
    for attribute in attributes:
        yield from [attribute.g] if attribute.HasField("g") else attribute.graphs


def subgraphs(node: NodeProto) -> Iterator[GraphProto]:
    return graphs_in(node.attribute)


def attributes_in(body: Body) -> Iterator[AttributeProto]:
    """Those of its own nodes, and a function's defaults."""
    if isinstance(body, FunctionProto):
        yield from body.attribute_proto
    for node in body.node:
        yield from node.attribute


def bodies(*roots: Body) -> Iterator[Body]:
    """Each root, and the graphs within it at any depth."""
    for root in roots:
        yield root
        yield from bodies(*graphs_in(attributes_in(root)))


def all_bodies(model: ModelProto) -> Iterator[Body]:
    return bodies(model.graph, *model.functions)


def all_nodes(body: Body) -> Iterator[NodeProto]:
    """Its nodes, each after those of its subgraphs."""
    for node in body.node:
        for graph in subgraphs(node):
            yield from all_nodes(graph)
        yield node


def reads(node: NodeProto) -> Iterator[str]:
    """Its inputs, and those of the nodes within it. No name may have two meanings."""
    yield from filter(None, node.input)
    for graph in subgraphs(node):
        for inner in graph.node:
            yield from reads(inner)


def in_order(nodes: list[NodeProto]) -> list[NodeProto]:
    """ONNX asks for sorted nodes, but ONNX Runtime does not."""
    maker = {name: i for i, node in enumerate(nodes) for name in node.output}
    needs = {i: {maker[x] for x in reads(node) if x in maker} for i, node in enumerate(nodes)}
    if all(earlier < i for i, before in needs.items() for earlier in before):
        return nodes
    try:
        return [nodes[i] for i in graphlib.TopologicalSorter(needs).static_order()]
    except graphlib.CycleError as cycle:
        raise ValueError(f"{label(nodes[cycle.args[1][0]])} is part of a cycle") from None


def label(node: NodeProto) -> str:
    kind = node.op_type if node.op_type.isidentifier() else repr(node.op_type)
    if node.name or not node.output:
        return f"{kind} node {node.name!r}"
    return f"{kind} node that makes {node.output[0]!r}"


class Names:
    """A namespace that gives out each name once."""

    def __init__(self, taken: Iterable[str]) -> None:
        self._taken = {"", *taken}
        self._numbers = itertools.count()

    def fresh(self, stem: str) -> str:
        name = stem
        while name in self._taken:
            name = f"{stem}_{next(self._numbers)}"
        self._taken.add(name)
        return name
