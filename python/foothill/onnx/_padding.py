"""A convolution's auto_pad as explicit padding, since ONNX Runtime refuses it with dilations.

Along an axis of length n, SAME_* makes ceil(n / stride) outputs. With a window that spans
(k - 1) * dilation + 1 elements, that takes max(span - 1 - (n - 1) mod stride, 0) of padding.
Half goes on each side, and an odd element at the end for SAME_UPPER.
"""

from typing import Any

import numpy as np
from onnx import NodeProto

from foothill.onnx._graph import Graph, attributes_of


def _is_refused(attributes: dict[str, Any]) -> bool:
    is_same = attributes.get("auto_pad") in (b"SAME_UPPER", b"SAME_LOWER")
    return is_same and any(n != 1 for n in attributes.get("dilations", ()))


def float_conv(graph: Graph, node: NodeProto) -> None:
    """Adds an unquantized Conv, with explicit padding if it needs that and its kernel is known."""
    x, w = [*node.input, ""][:2]
    attributes, dtype = attributes_of(node), graph.dtype(w) or graph.dtype(x)
    kernel: Any = tuple(attributes.get("kernel_shape") or (graph.shape(w) or ())[2:])
    if _is_refused(attributes) and dtype and kernel and None not in kernel:
        x, attributes = explicit(graph, x, np.dtype(dtype).type(0), kernel, attributes)
        graph.op("Conv", x, *node.input[1:], out=node.output[0], **attributes)
    else:
        graph.keep(node)


def explicit(
    graph: Graph, x: str, fill: np.generic, kernel: tuple[int, ...], attributes: dict[str, Any]
) -> tuple[str, dict[str, Any]]:
    """Returns the input and attributes of an equal Conv. In x, `fill` means zero."""
    attributes = dict(attributes)
    if not _is_refused(attributes):
        return x, attributes
    dilations = np.array(attributes["dilations"])
    is_lower = int(attributes.pop("auto_pad") == b"SAME_LOWER")
    strides = np.array(attributes.get("strides") or [1] * len(kernel))
    reach = (np.array(kernel) - 1) * dilations  # span - 1

    lengths = (graph.shape(x) or ())[2:] or [None] * len(kernel)
    if all(n is not None or stride == 1 for n, stride in zip(lengths, strides, strict=True)):
        total = np.maximum(reach - np.array([(n or 1) - 1 for n in lengths]) % strides, 0)
        before = (total + is_lower) // 2
        return x, attributes | {"pads": [*before.tolist(), *(total - before).tolist()]}

    # The same at run time, in the int64 operators of opset 11, which do not include Max.
    op, i64 = graph.op, np.int64
    last = op("Sub", op("Slice", op("Shape", x), np.array([2]), np.array([2**31])), i64(1))
    wanted = op("Sub", reach, op("Mod", last, strides))
    both = op("Mul", wanted, graph.cast(op("Greater", wanted, i64(0)), "int64"))
    start = op("Div", op("Add", both, i64(is_lower)), i64(2))
    none = np.zeros(2, i64)  # for the batch and the channels
    pads = op("Concat", none, start, none, op("Sub", both, start), axis=0)
    attributes.pop("pads", None)
    return op("Pad", x, pads, fill), attributes
