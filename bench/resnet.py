"""ResNet-18 as three ONNX models: in float, in deploy form, and simulating that."""

import dataclasses
import functools
import itertools
import tempfile
from pathlib import Path
from typing import Any, Literal

import numpy as np
import numpy.typing as npt
import onnx
import onnxruntime
import skimage
from huggingface_hub import hf_hub_download
from onnx import TensorProto, helper, numpy_helper
from onnxruntime import quantization
from safetensors.numpy import load_file

Array = npt.NDArray[Any]
Form = Literal["float", "deploy", "simulation"]

PHOTOS = "chelsea", "coffee", "astronaut", "rocket"  # scikit-image's samples

# The name and the stride of each residual block. One that halves the image doubles the channels.
_BLOCKS = [
    (f"layer{stage}.{index}", 2 if stage > 1 and index == 0 else 1)
    for stage, index in itertools.product((1, 2, 3, 4), (0, 1))
]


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

    weights: dict[str, Array]
    images: Array

    def model(self, form: Form) -> bytes:
        return bytes(_Builder(self, form).model().SerializeToString())

    @functools.cached_property
    def ranges(self) -> dict[str, tuple[float, float]]:
        """Of each layer's input over the images, zero included."""
        builder = _Builder(self, "float")
        model = builder.model()
        model.graph.output.extend(map(helper.make_empty_tensor_value_info, builder.layer_inputs))
        values = onnxruntime.InferenceSession(model.SerializeToString()).run(
            builder.layer_inputs, {"image": self.images}
        )
        pairs = zip(builder.layer_inputs, values, strict=True)
        return {name: (min(0.0, float(x.min())), max(0.0, float(x.max()))) for name, x in pairs}


@functools.cache
def pretrained() -> Network:
    """Downloads the weights."""
    return Network(
        load_file(hf_hub_download("timm/resnet18.a1_in1k", "model.safetensors")), photos()
    )


def untrained(width: int = 8, size: int = 64, classes: int = 10) -> Network:
    """Seeded weights and images. The pretrained network has a width of 64."""
    rng = np.random.default_rng(0)
    weights: dict[str, Array] = {}

    def layer(conv: str, norm: str, outputs: int, inputs: int, k: int) -> None:
        weights[f"{conv}.weight"] = rng.normal(0, (inputs * k * k) ** -0.5, (outputs, inputs, k, k))
        for name in "weight", "running_var":
            weights[f"{norm}.{name}"] = rng.uniform(0.5, 1.5, outputs)
        for name in "bias", "running_mean":
            weights[f"{norm}.{name}"] = rng.normal(0, 0.1, outputs)

    layer("conv1", "bn1", width, 3, 7)
    for name, stride in _BLOCKS:
        layer(f"{name}.conv1", f"{name}.bn1", width * stride, width, 3)
        if stride > 1:
            layer(f"{name}.downsample.0", f"{name}.downsample.1", width * stride, width, 1)
        width *= stride
        layer(f"{name}.conv2", f"{name}.bn2", width, width, 3)
    weights["fc.weight"] = rng.normal(0, width**-0.5, (classes, width))
    weights["fc.bias"] = rng.normal(0, 0.1, classes)
    images = rng.standard_normal((4, 3, size, size), np.float32)
    return Network({name: w.astype(np.float32) for name, w in weights.items()}, images)


class _Builder:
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
        return self.layer(
            "Conv", x, w, bias, conv, strides=[stride] * 2, pads=[w.shape[-1] // 2] * 4
        )

    def block(self, x: str, name: str, stride: int) -> str:
        y = self.convolution(x, f"{name}.conv1", f"{name}.bn1", stride)
        y = self.convolution(
            self.op("Relu", y, out=f"{name}.act"), f"{name}.conv2", f"{name}.bn2", 1
        )
        if stride > 1:
            x = self.convolution(x, f"{name}.downsample.0", f"{name}.downsample.1", stride)
        return self.op("Relu", self.op("Add", x, y), out=name)

    def model(self) -> onnx.ModelProto:
        x = self.op("Relu", self.convolution("image", "conv1", "bn1", 2))
        x = self.op("MaxPool", x, out="stem", kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
        for name, stride in _BLOCKS:
            x = self.block(x, name, stride)
        x = self.op("Flatten", self.op("GlobalAveragePool", x), out="features")
        w, bias = self.network.weights["fc.weight"], self.network.weights["fc.bias"]
        self.layer("Gemm", x, w, bias, "logits", transB=1)
        shape = "batch", *self.network.images.shape[1:]
        image = helper.make_tensor_value_info("image", TensorProto.FLOAT, shape)
        logits = helper.make_tensor_value_info("logits", TensorProto.FLOAT, ["batch", len(w)])
        graph = helper.make_graph(self.nodes, "resnet18", [image], [logits], self.constants)
        return helper.make_model(graph, ir_version=7, opset_imports=[helper.make_opsetid("", 13)])


def quantized_by_onnxruntime(network: Network) -> bytes:
    """The float model through its static quantizer: uint8 by int8, with a scale per channel."""

    class Photos(quantization.CalibrationDataReader):  # type: ignore[misc]
        batches = iter([{"image": network.images}])

        def get_next(self) -> dict[str, Array] | None:
            return next(self.batches, None)

    with tempfile.TemporaryDirectory() as folder:
        source, result = Path(folder, "float.onnx"), Path(folder, "quantized.onnx")
        model = _Builder(network, "float").model()
        quantization.quant_pre_process(model, source, skip_symbolic_shape=True)
        quantization.quantize_static(
            source,
            result,
            Photos(),
            per_channel=True,
            activation_type=quantization.QuantType.QUInt8,
        )
        return result.read_bytes()
