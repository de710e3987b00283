"""Keeps images in [N, H, W, C] from one of the library's convolutions to the next.

Such a convolution lies between two Transposes. An elementwise node that reads the second is moved
before it, and the next convolution reads what it made. Transposes that nobody reads are dropped.
"""

from onnx import NodeProto

from foothill.onnx import _library, _saturation
from foothill.onnx._check import check
from foothill.onnx._graph import FIRST_OPSET, Graph, attributes_of
from foothill.onnx._nodes import Foreign

_TO_FIRST, _TO_LAST = [0, 3, 1, 2], [0, 2, 3, 1]
_IMAGE_INPUTS = {"Relu": 1, "Clip": 1, "Add": 2}  # Any others are scalars.


def to_first(graph: Graph, x: str, out: str = "") -> str:
    return graph.op("Transpose", x, perm=_TO_FIRST, out=out)


def to_last(graph: Graph, x: str) -> str:
    return _source(graph, x) or graph.op("Transpose", x, perm=_TO_LAST)


def _source(graph: Graph, x: str) -> str | None:
    """Returns the tensor with its channels last of which x is the transpose."""
    if graph.edits.opset < FIRST_OPSET:  # Such a model can run, but cannot be rewritten.
        return None
    while (maker := graph.edits.makers.get(x)) and not maker.domain and len(maker.input) == 1:
        x = maker.input[0]
        if maker.op_type == "Transpose" and attributes_of(maker).get("perm") == _TO_FIRST:
            return x
        if maker.op_type != "Identity":
            break
    return None


def move_standard(graph: Graph, node: NodeProto) -> bool:
    """Adds a standard node with its channels last, if that suits it, and says whether it did."""
    count = _IMAGE_INPUTS.get(node.op_type, 0)
    images, scalars = node.input[:count], node.input[count:]
    if not any(_source(graph, x) for x in images) or len(node.output) != 1:
        return False
    if any(len(graph.shape(x) or ()) != 4 for x in images):
        return False
    inputs = *(to_last(graph, x) for x in images), *scalars
    to_first(graph, graph.op(node.op_type, *inputs, attributes=node.attribute), node.output[0])
    return True


def move_foreign(graph: Graph, node: Foreign) -> bool:
    """Does the same for an AscendQuant or an AscendDequant that has passed its checks."""
    proto = node.node
    if node.definition.name not in ("ascend_quant", "ascend_dequant") or not proto.output[0]:
        return False
    x, scales = _source(graph, proto.input[0]), proto.input[1:]
    if x is None or any(len(graph.shape(scale) or ()) != 1 for scale in scales):
        return False
    if node.definition.name == "ascend_quant":
        x = _saturation.unclipped(graph, node, x)
    per_channel = (graph.reshape(scale, [1, 1, 1, -1]) for scale in scales)
    twin = graph.new_node(proto.op_type, [x, *per_channel], "", domain=proto.domain)
    twin.name = proto.name  # for errors at run time
    twin.attribute.extend(proto.attribute)
    moved = Foreign(twin)
    _library.keep(graph, moved, check(graph, moved))
    to_first(graph, twin.output[0], proto.output[0])
    return True
