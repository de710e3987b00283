"""An image classifier as three ONNX models: in float, in deploy form, and simulating that."""

import dataclasses
import functools
import itertools
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any, Literal

import numpy as np
import numpy.typing as npt
import onnx
import onnxruntime
import skimage
from onnx import TensorProto, helper, numpy_helper
from onnxruntime import quantization

Array = npt.NDArray[Any]
Form = Literal["float", "deploy", "simulation"]

PHOTOS = "chelsea", "coffee", "astronaut", "rocket"  # scikit-image's samples


def photos() -> Array:
    """[4, 3, 224, 224], normalised as for ImageNet."""
    images = [
        skimage.transform.resize(getattr(skimage.data, name)(), (224, 224)) for name in PHOTOS
    ]
    normalised = (np.stack(images) - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
    return np.ascontiguousarray(normalised.transpose(0, 3, 1, 2), np.float32)


@dataclasses.dataclass
class Network:
    """Weights by timm's names, and the images by which they are quantized."""

    body: Callable[["Builder", str], str]  # adds the layers between the image and the last pool
    weights: dict[str, Array]
    images: Array

    def model(self, form: Form) -> bytes:
        return bytes(Builder(self, form).model().SerializeToString())

    @functools.cached_property
    def ranges(self) -> dict[str, tuple[float, float]]:
        """Of each layer's input over the images, zero included."""
        builder = Builder(self, "float")
        model = builder.model()
        model.graph.output.extend(map(helper.make_empty_tensor_value_info, builder.layer_inputs))
        values = onnxruntime.InferenceSession(model.SerializeToString()).run(
            builder.layer_inputs, {"image": self.images}
        )
        pairs = zip(builder.layer_inputs, values, strict=True)
        return {name: (min(0.0, float(x.min())), max(0.0, float(x.max()))) for name, x in pairs}


def seeded_layer(rng: np.random.Generator, conv: str, norm: str, *shape: int) -> dict[str, Array]:
    """The weights of a convolution of [outputs, inputs, k, k], and of its batch norm."""
    weights = {f"{conv}.weight": rng.normal(0, np.prod(shape[1:]) ** -0.5, shape)}
    for name in "weight", "running_var":
        weights[f"{norm}.{name}"] = rng.uniform(0.5, 1.5, shape[0])
    for name in "bias", "running_mean":
        weights[f"{norm}.{name}"] = rng.normal(0, 0.1, shape[0])
    return weights


def seeded_head(rng: np.random.Generator, classes: int, features: int) -> dict[str, Array]:
    weight = rng.normal(0, features**-0.5, (classes, features))
    return {"fc.weight": weight, "fc.bias": rng.normal(0, 0.1, classes)}


class Builder:
    def __init__(self, network: Network, form: Form) -> None:
        self.network, self.form = network, form
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[TensorProto] = []
        self.layer_inputs: list[str] = []
        self.codes: dict[str, str] = {}
        self.numbers = itertools.count()

    def op(self, op_type: str, *inputs: Any, out: str = "", **attributes: Any) -> str:
        names = []
        for value in inputs:
            names.append(value if isinstance(value, str) else f"constant{next(self.numbers)}")
            if not isinstance(value, str):
                self.constants.append(numpy_helper.from_array(np.asarray(value), names[-1]))
        out = out or f"{op_type}{next(self.numbers)}"
        self.nodes.append(helper.make_node(op_type, names, [out], out, **attributes))
        return out

    def layer(
        self, op_type: str, x: str, w: Array, bias: Array, out: str, **attributes: Any
    ) -> str:
        """Quantized as AMCT does: x by its range, and w symmetrically for each output channel."""
        if self.form == "float":
            self.layer_inputs += [x] * (x not in self.layer_inputs)
            return self.op(op_type, x, w, bias, out=out, **attributes)
        low, high = self.network.ranges[x]
        scale = np.float32(255 / (high - low))
        zero = np.float32(-128 - np.rint(low * scale))
        steps = np.abs(w).max(axis=tuple(range(1, w.ndim)), keepdims=True).clip(min=1e-6) / 127
        m = (steps.ravel() / scale).astype(np.float32)
        w, bias = (
            np.rint(w / steps).astype(np.int8),
            np.rint(bias / m).clip(-(2**30), 2**30).astype(np.int32),
        )

        if self.form == "deploy":
            if x not in self.codes:
                self.codes[x] = self.op("AscendQuant", x, scale=float(scale), offset=float(zero))
            sums = self.op(op_type, self.codes[x], w, bias, **attributes)
            return self.op("AscendDequant", sums, m.view(np.uint32).astype(np.uint64), out=out)
        if x not in self.codes:
            rounded = self.op("Round", self.op("Mul", x, scale))
            self.codes[x] = self.op(
                "Clip", rounded, np.float32(-128 - zero), np.float32(127 - zero)
            )
        sums = self.op(op_type, self.codes[x], np.float32(w), np.float32(bias), **attributes)
        return self.op("Mul", sums, m.reshape(-1, *[1] * (w.ndim - 2)), out=out)

    def convolution(self, x: str, conv: str, norm: str, stride: int) -> str:
        weights = self.network.weights
        gain = weights[f"{norm}.weight"] / np.sqrt(weights[f"{norm}.running_var"] + 1e-5)
        w = weights[f"{conv}.weight"] * gain[:, None, None, None]
        bias = weights[f"{norm}.bias"] - weights[f"{norm}.running_mean"] * gain
        window = dict(strides=[stride] * 2, pads=[w.shape[-1] // 2] * 4)
        return self.layer(
            "Conv", x, w, bias, conv, group=len(w) if w.shape[1] == 1 else 1, **window
        )

    def model(self) -> onnx.ModelProto:
        x = self.network.body(self, "image")
        x = self.op("Flatten", self.op("GlobalAveragePool", x), out="features")
        w, bias = self.network.weights["fc.weight"], self.network.weights["fc.bias"]
        self.layer("Gemm", x, w, bias, "logits", transB=1)
        shape = "batch", *self.network.images.shape[1:]
        image = helper.make_tensor_value_info("image", TensorProto.FLOAT, shape)
        logits = helper.make_tensor_value_info("logits", TensorProto.FLOAT, ["batch", len(w)])
        graph = helper.make_graph(self.nodes, "classifier", [image], [logits], self.constants)
        return helper.make_model(graph, ir_version=7, opset_imports=[helper.make_opsetid("", 13)])


def quantized_by_onnxruntime(network: Network) -> bytes:
    """The float model through its static quantizer: uint8 by int8, with a scale per channel."""

    class Photos(quantization.CalibrationDataReader):  # type: ignore[misc]
        batches = iter([{"image": network.images}])

        def get_next(self) -> dict[str, Array] | None:
            return next(self.batches, None)

    with tempfile.TemporaryDirectory() as folder:
        source, result = Path(folder, "float.onnx"), Path(folder, "quantized.onnx")
        model = Builder(network, "float").model()
        quantization.quant_pre_process(model, source, skip_symbolic_shape=True)
        quantization.quantize_static(
            source,
            result,
            Photos(),
            per_channel=True,
            activation_type=quantization.QuantType.QUInt8,
        )
        return result.read_bytes()
