"""A deploy model's quantized layers: standard nodes that are given codes, which ONNX forbids.

A layer works on q - z, where z is the offset of the AscendQuant that feeds it. So its padding
stands for real zero, and its bias needs no correction.
"""

from typing import Any

import numpy as np
import onnx
from onnx import NodeProto, TensorProto, helper

from foothill.onnx import _channels_last, _library, _padding
from foothill.onnx._facts import Codes, Sums
from foothill.onnx._files import ONNX_FAULTS, first_line
from foothill.onnx._graph import Graph, Shape, Value, attributes_of
from foothill.onnx._tensors import Array

PRODUCTS = "Conv", "ConvTranspose", "Gemm", "MatMul"

_DEEPEST = 131071  # the K up to which quant_matmul's sums fit in int32


def _centred(graph: Graph, q: str, codes: Codes) -> str:
    return graph.op("Sub", graph.cast(q, "float32"), np.float32(codes.zero_point))


def _check_in_floats(graph: Graph, node: NodeProto, *, with_shapes: bool = True) -> None:
    """ONNX's own checks of attributes and shapes, which do not depend on the forbidden types."""
    shapes = {x: graph.shape(x) if with_shapes else None for x in node.input}
    types = {x: helper.make_tensor_type_proto(TensorProto.FLOAT, shapes[x]) for x in shapes}
    try:
        if schema := graph.schema(node):
            onnx.shape_inference.infer_node_outputs(schema, node, types)
    except ONNX_FAULTS as fault:
        raise ValueError(first_line(fault)) from None
    attributes = attributes_of(node)
    for name, least in {"strides": 1, "dilations": 1, "pads": 0}.items():
        if min(attributes.get(name) or [least]) < least:
            raise ValueError(f"{name} must be at least {least}, got {attributes[name]}")


def average_pool(graph: Graph, node: NodeProto, codes: Codes, pad: NodeProto | None) -> Sums:
    """Pools codes without rounding the mean. `pad` is a Pad between the codes and the pool."""
    _check_in_floats(graph, node)
    x = _centred(graph, (pad or node).input[0], codes)
    if pad is not None:
        rest = list(pad.input[1:])
        if rest[1:] and rest[1]:
            rest[1] = graph.cast(rest[1], "float32")
        x = graph.op("Pad", x, *rest, attributes=pad.attribute)
    return Sums(1, graph.op("AveragePool", x, out=node.output[0], attributes=node.attribute))


def product(graph: Graph, node: NodeProto, codes: Codes, use_library: bool) -> Sums:
    w = _weight(graph, node)
    bias = _bias(graph, node, w)
    attributes = attributes_of(node)
    is_matrix = node.op_type in ("Gemm", "MatMul")
    x, z = node.input[0], codes.zero_point
    if attributes.get("transA"):
        x = graph.op("Transpose", x, perm=[1, 0])
    op_type, attributes = ("MatMul", {}) if is_matrix else (node.op_type, attributes)

    is_int8 = codes.dtype == "int8" and z in range(-128, 128) and (w == w.astype(np.int8)).all()
    in_floats = not is_int8 or op_type == "ConvTranspose"
    x, zero = (_centred(graph, x, codes), np.float32(0)) if in_floats else (x, np.int8(z))
    if op_type == "Conv":
        x, attributes = _padding.explicit(graph, x, zero, w.shape[2:], attributes)

    if in_floats:
        dtype = "float32"
        y = graph.op(op_type, x, graph.cast(w, dtype), **attributes)
        if is_matrix and z.is_integer():  # or ONNX Runtime would scale the partial sums
            y = graph.op("Round", y)
    elif use_library and _suits_library(op_type, graph.shape(x), w, attributes):
        dtype = "int32"
        is_folded = isinstance(bias, np.ndarray) and bias.ndim == 1
        folded, bias = (bias, None) if is_folded else (0, bias)
        multiply = _multiply if is_matrix else _convolve
        y = multiply(graph, x, w.astype(np.int8), int(z), folded, **attributes)
    else:
        # Both unsigned: uint8 by int8 saturates on x86 without VNNI, and int8 by int8 is slow.
        dtype = "int32"
        q = graph.cast(graph.op("Add", graph.cast(x, "int32"), np.int32(128)), "uint8")
        rest = (w.astype(np.int16) + 128).astype(np.uint8), np.uint8(z + 128), np.uint8(128)
        y = graph.op(f"{op_type}Integer", q, *rest, **attributes)

    if bias is not None:
        bias = bias if is_matrix else graph.reshape(bias, [-1] + [1] * (w.ndim - 2))
        y = graph.op("Add", y, graph.cast(bias, dtype))
    if dtype == "int32":
        graph.cast(y, "int32", node.output[0])
        return Sums(-1 if is_matrix else 1)
    within = graph.op("Clip", y, np.float32(-(2**31)), np.float32(2**31 - 128))
    graph.cast(within, "int32", node.output[0])  # for a reader other than AscendDequant
    return Sums(-1 if is_matrix else 1, y)


def _suits_library(op_type: str, x: Shape | None, w: Array, attributes: dict[str, Any]) -> bool:
    if op_type == "MatMul":
        return w.ndim == 2 and len(w) <= _DEEPEST and 2 <= len(x or ()) <= 6
    if w.ndim != 4 or attributes.get("auto_pad", b"NOTSET") != b"NOTSET":
        return False
    group = attributes.get("group", 1)
    is_depthwise = w.shape[:2] == (group, 1)
    return (group == 1 or is_depthwise) and 0 < w.size <= _DEEPEST * len(w)


def _corrected(bias: Any, w: Array, z: int) -> Array:
    """(x - z) @ w + bias = x @ w + this, since int32 wraps alike whichever term comes first."""
    corrected: Array = bias - z * w.sum(axis=0, dtype=np.int64)
    return corrected.astype(np.int32)


def _multiply(graph: Graph, x: str, w: Array, z: int, bias: Any) -> str:
    return _library.op(graph, "QuantBatchMatmulV3", x, w, "", "", _corrected(bias, w, z))


def _convolve(graph: Graph, x: str, w: Array, z: int, bias: Any, **attributes: Any) -> str:
    """Channels go last, so that the weight is the operand that is packed, and only once."""
    window = {"pad_value": z}
    for names, values in {
        ("stride_h", "stride_w"): attributes.get("strides", [1, 1]),
        ("dilation_h", "dilation_w"): attributes.get("dilations", [1, 1]),
        ("pad_top", "pad_left", "pad_bottom", "pad_right"): attributes.get("pads", [0] * 4),
    }.items():
        if len(values) != len(names):
            raise ValueError(f"its attributes must give {', '.join(names)}, got {values}")
        window.update(zip(names, values, strict=True))
    x, taps = _channels_last.to_last(graph, x), w.transpose(2, 3, 1, 0)
    matrix = taps.reshape(-1, len(w))
    if attributes.get("group", 1) > 1:
        operands = x, taps[:, :, 0], _corrected(bias, matrix, z)
        return _channels_last.to_first(
            graph, _library.op(graph, "DepthwiseConv2D", *operands, **window)
        )
    is_pointwise = w.shape[2:] == (1, 1) and not any(attributes.get("pads", ()))
    if not is_pointwise or (window["stride_h"], window["stride_w"]) != (1, 1):
        x = _library.op(graph, "Im2col", x, kernel_h=w.shape[2], kernel_w=w.shape[3], **window)
    return _channels_last.to_first(graph, _multiply(graph, x, matrix, z, bias))


def _weight(graph: Graph, node: NodeProto) -> Array:
    """As the product takes it, once the node has passed its checks."""
    w = graph.constants.freeze(node.input[1]) if len(node.input) > 1 else None
    if w is None:
        raise ValueError(
            "its weight must be constant: an initializer or a Constant, at most transposed"
        )
    if w.dtype not in (np.int8, np.int16):
        raise TypeError(f"its weight must be int8, got {w.dtype}")
    if w.ndim < (3 if "Conv" in node.op_type else 2):
        raise ValueError(f"its weight has too few axes, with shape {list(w.shape)}")
    _check_in_floats(graph, node, with_shapes=False)
    attributes = attributes_of(node)
    if attributes.get("alpha", 1) != 1 or attributes.get("beta", 1) != 1:
        raise ValueError("alpha and beta must be 1")
    if tuple(attributes.get("kernel_shape", w.shape[2:])) != w.shape[2:]:
        raise ValueError(f"kernel_shape is not that of its weight, {list(w.shape)}")
    w = w.T if attributes.get("transB") else w

    axis, taken = {
        "Conv": (1, w.shape[1] * attributes.get("group", 1)),
        "ConvTranspose": (1, w.shape[0]),
        "Gemm": (0 if attributes.get("transA") else -1, w.shape[0]),
        "MatMul": (-1, w.shape[-2]),
    }[node.op_type]
    shape = graph.shape(node.input[0]) or ()
    given = shape[axis] if len(shape) > 1 else None
    if given is not None and given != taken:
        mismatch = f"its weight takes {taken} channels and its input has {given}"
        if (given + 1) // 2 == taken:
            raise ValueError(f"{mismatch}: two 4-bit values in a byte are not supported")
        raise ValueError(mismatch)
    _check_in_floats(graph, node)
    return w


def _bias(graph: Graph, node: NodeProto, w: Array) -> Value | None:
    if len(node.input) < 3 or not (name := node.input[2]):
        return None
    if graph.dtype(name) not in ("int32", None):
        raise TypeError(f"its bias must be int32, got {graph.dtype(name)}")
    group = attributes_of(node).get("group", 1)
    channels = len(w) if node.op_type == "Conv" else w.shape[1] * group
    shape = graph.shape(name)
    if shape is not None and None not in shape:
        broadcasts = (
            node.op_type == "Gemm" and shape[-1:] in [(), (1,), (channels,)] and len(shape) <= 2
        )
        if shape != (channels,) and not broadcasts:
            raise ValueError(f"its bias must have shape [{channels}], got {list(shape)}")
    return name if (values := graph.constants.value(name)) is None else values
