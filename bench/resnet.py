"""ResNet-18, pretrained or with seeded weights."""

import functools
import hashlib
import itertools
from pathlib import Path

import numpy as np
from huggingface_hub import hf_hub_download
from safetensors.numpy import load_file

from .networks import Array, Builder, Network, photos, seeded_head, seeded_layer

_SHA256 = "80c49dee3da4822c009c5a7fe591e9223c5a2cfcf95a4067ca4dfb5a7b89c612"  # of the weights
# The name and the stride of each residual block. One that halves the image doubles the channels.
_BLOCKS = [
    (f"layer{stage}.{index}", 2 if stage > 1 and index == 0 else 1)
    for stage, index in itertools.product((1, 2, 3, 4), (0, 1))
]


def _block(net: Builder, x: str, name: str, stride: int) -> str:
    y = net.convolution(x, f"{name}.conv1", f"{name}.bn1", stride)
    y = net.convolution(net.op("Relu", y, out=f"{name}.act"), f"{name}.conv2", f"{name}.bn2", 1)
    if stride > 1:
        x = net.convolution(x, f"{name}.downsample.0", f"{name}.downsample.1", stride)
    return net.op("Relu", net.op("Add", x, y), out=name)


def _body(net: Builder, image: str) -> str:
    x = net.op("Relu", net.convolution(image, "conv1", "bn1", 2))
    x = net.op("MaxPool", x, out="stem", kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
    for name, stride in _BLOCKS:
        x = _block(net, x, name, stride)
    return x


@functools.cache
def pretrained() -> Network:
    """Downloads the weights, which must be those that the recorded figures are for."""
    path = Path(hf_hub_download("timm/resnet18.a1_in1k", "model.safetensors"))
    if hashlib.sha256(path.read_bytes()).hexdigest() != _SHA256:
        raise ValueError(f"{path} must have the SHA-256 {_SHA256}")
    return Network(_body, load_file(path), photos())


def untrained(width: int = 8, size: int = 64, classes: int = 10) -> Network:
    """Seeded weights and images. The pretrained network has a width of 64."""
    rng = np.random.default_rng(0)
    weights: dict[str, Array] = {}

    def layer(conv: str, norm: str, outputs: int, inputs: int, k: int) -> None:
        weights.update(seeded_layer(rng, conv, norm, outputs, inputs, k, k))

    layer("conv1", "bn1", width, 3, 7)
    for name, stride in _BLOCKS:
        layer(f"{name}.conv1", f"{name}.bn1", width * stride, width, 3)
        if stride > 1:
            layer(f"{name}.downsample.0", f"{name}.downsample.1", width * stride, width, 1)
        width *= stride
        layer(f"{name}.conv2", f"{name}.bn2", width, width, 3)
    weights |= seeded_head(rng, classes, width)
    images = rng.standard_normal((4, 3, size, size), np.float32)
    return Network(_body, {name: w.astype(np.float32) for name, w in weights.items()}, images)
