"""A convolution's auto_pad as explicit padding, since ONNX Runtime refuses it with dilations.

Along an axis of length n, SAME_* makes ceil(n / stride) outputs. With a window that spans
(k - 1) * dilation + 1 elements, that takes max(span - 1 - (n - 1) mod stride, 0) of padding.
Half goes on each side, and an odd element at the end for SAME_UPPER.
"""

from typing import Any

import numpy as np

from foothill.onnx._graph import Graph


def explicit(
    graph: Graph, x: str, fill: np.generic, kernel: tuple[int, ...], attributes: dict[str, Any]
) -> tuple[str, dict[str, Any]]:
    """The input and attributes of an equal Conv. `fill` is the element of x that means zero."""
    attributes = dict(attributes)
    dilations = np.array(attributes.get("dilations") or [1])
    if attributes.get("auto_pad") not in (b"SAME_UPPER", b"SAME_LOWER") or (dilations == 1).all():
        return x, attributes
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
