"""Ascend's nodes spelled in standard ones, to the bit. Only forms that opset 11 has are used."""

from collections.abc import Callable

import numpy as np

from foothill.onnx import _library, _words
from foothill.onnx._facts import Sums
from foothill.onnx._graph import Graph, Value
from foothill.onnx._nodes import Foreign
from foothill.onnx._tensors import Array

f32 = np.float32

_RANGES = {"int4": (-8, 7), "int8": (-128, 127), "int16": (-32768, 32767)}


class NeedsLibrary(ValueError):
    def __init__(self, reason: str) -> None:
        super().__init__(
            f"it needs Foothill's library, as {reason}. Run it with foothill.onnx.InferenceSession"
        )


class Channels:
    """Shapes per-channel parameters so that they broadcast against x."""

    def __init__(self, graph: Graph, x: str, parameters: list[str], last: bool = False) -> None:
        self.graph, self.x = graph, x
        shape = graph.shape(x)
        # How many axes follow the channels', if that is known.
        self.trailing = 0 if last else None if shape is None else max(len(shape) - 2, 0)
        varying = [dims for dims in map(graph.shape, parameters) if dims is None or set(dims) - {1}]
        self.unchecked = False
        for dims in varying:
            if dims is None or (len(dims) > 1 and None in dims):
                raise ValueError("rewriting it needs the shapes of its per-channel parameters")
            if len(dims) > 1:
                self.trailing = next(i for i, n in enumerate(reversed(dims)) if n != 1)
            self.unchecked |= None in dims
        if varying and (not shape or shape[-1 - (self.trailing or 0)] is None):
            self.unchecked = True

    def spread(self, values: Value) -> Value:
        graph = self.graph
        if not isinstance(values, str) and values.size == 1:
            return values.reshape(())
        if self.trailing is not None:
            return graph.reshape(values, [-1] + [1] * self.trailing)
        rest = graph.op("Slice", graph.op("Shape", self.x), np.array([2]), np.array([2**31]))
        ones = graph.op("Add", graph.op("Mul", rest, np.int64(0)), np.int64(1))
        return graph.op("Reshape", values, graph.op("Concat", np.array([-1]), ones, axis=0))

    def finish(self, y: str, dtype: str, out: str) -> None:
        self.graph.cast(_shaped_like(self.graph, y, self.x) if self.unchecked else y, dtype, out)


def _shaped_like(graph: Graph, y: str, x: str) -> str:
    """Fails at run time if broadcasting has let a parameter of the wrong shape enlarge x."""
    return graph.op("Reshape", y, graph.op("Shape", x))


def _saturate(graph: Graph, t: str, dtype: str) -> str:
    return graph.op("Clip", t, *map(f32, _RANGES[dtype]))


def _scale(graph: Graph, t: str, scale: Value, sqrt_mode: bool) -> str:
    """The scale goes first, where ONNX Runtime does not fold it into a convolution's weights."""
    t = graph.op("Mul", scale, t)
    return graph.op("Mul", scale, t) if sqrt_mode else t


def _shift(graph: Graph, x: str, divisor: Value) -> str:
    """x >> n, as float32. Mod has the divisor's sign, so this floors where Div would truncate."""
    multiple = graph.op("Sub", x, graph.op("Mod", x, divisor))
    return graph.cast(graph.op("Div", multiple, divisor), "float32")


def _scale_words(graph: Graph, name: str) -> Array:
    words = graph.constants.freeze(name)
    if words is None:
        raise NeedsLibrary("only that can check scale words that are not constant")
    return words


def _quant(graph: Graph, node: Foreign) -> None:
    x, attributes = node.inputs["x"], node.attributes
    offset, mode, dtype = (
        f32(attributes["offset"]),
        attributes["round_mode"],
        attributes["dst_type"],
    )
    t = _scale(graph, graph.cast(x, "float32"), f32(attributes["scale"]), attributes["sqrt_mode"])
    if mode == "Round" and offset.is_integer():
        t = _saturate(graph, graph.op("Add", graph.op("Round", t), offset), dtype)
    else:
        t = _saturate(graph, graph.op("Add", t, offset), dtype)
        t = t if mode == "Trunc" else graph.op(mode, t)  # the cast truncates
    graph.cast(t, "int8" if dtype == "int4" else dtype, node.node.output[0])


def dequant(
    graph: Graph, node: Foreign, sums: Sums | None = None, use_library: bool = False
) -> None:
    x, scale = (sums and sums.as_floats) or node.inputs["x"], node.inputs["deq_scale"]
    channels = Channels(graph, x, [scale], last=sums is not None and sums.channel_axis == -1)
    m: Value
    if graph.dtype(scale) == "float16":
        m = graph.cast(scale, "float32")
    elif use_library and graph.constants.value(scale) is None:
        words = graph.reshape(scale, [-1])
        ones = graph.op("Expand", np.int32(1), graph.op("Shape", words))
        m = _library.op(graph, "AscendDequantTyped", ones, words)
    else:
        m = _words.multiplier(_scale_words(graph, scale))
    m = channels.spread(m)
    y = _scale(graph, graph.cast(x, "float32"), m, node.attributes["sqrt_mode"])
    y = graph.op("Relu", y) if node.attributes["relu_flag"] else y
    channels.finish(y, node.attributes["dtype"], node.node.output[0])


def _anti_quant(graph: Graph, node: Foreign) -> None:
    a = node.attributes
    t = graph.op("Sub", graph.cast(node.inputs["x"], "float32"), f32(a["offset"]))
    graph.cast(_scale(graph, t, f32(a["scale"]), a["sqrt_mode"]), a["dtype"], node.node.output[0])


def _weight_quant(graph: Graph, node: Foreign) -> None:
    x, offset = (graph.cast(name, "float32") for name in node.inputs.values())
    t = _shaped_like(graph, graph.op("Sub", x, offset), x)
    graph.cast(_saturate(graph, t, "int8"), "int8", node.node.output[0])


def _dequant_s16(graph: Graph, node: Foreign) -> None:
    x, scale, *bias = node.inputs.values()
    channels = Channels(graph, x, [scale, *bias])
    words = graph.constants.value(scale)
    divisor: Value
    lowest: Value
    if words is not None:
        divisor = (1 << _words.shift(words)).astype(np.int32)
        lowest = f32(0 if _words.asks_for_relu(words) else -32768)
    else:
        divisor, lowest = _decode_at_run_time(graph, scale)
    t = _saturate(graph, _shift(graph, x, channels.spread(divisor)), "int16")
    for name in bias:
        t = graph.op("Add", t, channels.spread(graph.cast(name, "float32")))
    t = graph.op("Clip", t, f32(0) if node.attributes["relu_flag"] else lowest, f32(32767))
    channels.finish(t, "int16", node.node.output[0])


def _decode_at_run_time(graph: Graph, scale: str) -> tuple[str, str]:
    """AscendDequantS16's divisors, and the lowest result: 0 if a lone word has bit 47 set."""
    words = graph.reshape(scale, [-1])

    def field(low: int, bits: int) -> str:
        high = graph.op("BitShift", words, np.uint64(64 - low - bits), direction="LEFT")
        return graph.cast(
            graph.op("BitShift", high, np.uint64(64 - bits), direction="RIGHT"), "int64"
        )

    is_alone = graph.cast(graph.op("Equal", graph.op("Size", words), np.int64(1)), "int64")
    relu = graph.op("Mul", graph.op("Gather", field(47, 1), np.int64(0)), is_alone)
    divisors = 2 << np.arange(16, dtype=np.int32)
    return graph.op("Gather", divisors, field(32, 4)), graph.op(
        "Gather", np.array([-32768, 0], f32), relu
    )


def _requantize(graph: Graph, node: Foreign, x: str, relu: bool) -> None:
    scale = node.inputs["req_scale"]
    words = _scale_words(graph, scale)
    channels = Channels(graph, x, [scale])
    m, shifts = _words.multiplier(words), _words.requant_shift(words)
    if not np.isfinite(m).all():
        raise NeedsLibrary("a multiplier is not finite")
    if shifts.any():
        t = _shift(graph, x, channels.spread((1 << shifts).astype(np.int32)))
        t = graph.op("Min", t, channels.spread(np.where(shifts, 32767, np.inf).astype(f32)))
        t = graph.op("Max", t, channels.spread(np.where(shifts, -32768, -np.inf).astype(f32)))
    else:
        t = graph.cast(x, "float32")
    t = graph.op("Mul", graph.op("Relu", t) if relu else t, channels.spread(m))
    zero_point = channels.spread(_words.requant_zero_point(words).astype(f32))
    t = _saturate(graph, graph.op("Add", graph.op("Round", t), zero_point), "int8")
    channels.finish(t, "int8", node.node.output[0])


def _requant_s16(graph: Graph, node: Foreign) -> None:
    t = graph.cast(node.inputs["x0"], "float32")
    if x1 := node.inputs.get("x1"):
        t = graph.op("Add", t, _shaped_like(graph, graph.cast(x1, "float32"), t))
    t = graph.op("Clip", t, f32(0 if node.attributes["relu_flag"] else -32768), f32(32767))
    _requantize(graph, node, graph.cast(t, "int32"), relu=False)
    for y1 in filter(None, node.node.output[1:]):
        graph.cast(t, "int16", y1)


def _la_preprocess(graph: Graph, node: Foreign) -> None:
    step = np.int64(node.attributes["align_len"])
    for x, y in zip(node.node.input, node.node.output, strict=False):
        tokens = graph.op("Gather", graph.op("Shape", x), np.array([1]))
        padding = graph.op("Mod", graph.op("Sub", np.int64(0), tokens), step)
        pads = graph.op("Concat", np.zeros(6, np.int64), padding, np.array([0]), axis=0)
        t = graph.op("Transpose", graph.cast(x, "float32"), perm=[0, 2, 1, 3])
        graph.cast(graph.op("Pad", t, pads), "float16", y)


_FORMS: dict[str, Callable[[Graph, Foreign], object]] = {
    "ascend_quant": _quant,
    "ascend_dequant": dequant,
    "ascend_anti_quant": _anti_quant,
    "ascend_weight_quant": _weight_quant,
    "ascend_dequant_s16": _dequant_s16,
    "ascend_requant": lambda g, n: _requantize(g, n, n.inputs["x"], n.attributes["relu_flag"]),
    "ascend_requant_s16": _requant_s16,
    "la_preprocess": _la_preprocess,
}


def spell(graph: Graph, node: Foreign) -> None:
    if node.definition.name not in _FORMS:
        raise NeedsLibrary("no standard nodes give its exact results")
    _FORMS[node.definition.name](graph, node)
