"""MobileNetV2 (Sandler et al., 2018), with seeded weights."""

from collections.abc import Iterator

import numpy as np

from .networks import Builder, Network, seeded_head, seeded_layer

# The channels of each stage, its number of blocks, and the stride of the first.
_STAGES = (16, 1, 1), (24, 2, 2), (32, 3, 2), (64, 4, 2), (96, 3, 1), (160, 3, 2), (320, 1, 1)


def _blocks() -> Iterator[tuple[str, int, int, int, int]]:
    """Yields each block's name, its input, hidden and output channels, and its stride."""
    inputs = 32
    for stage, (outputs, count, stride) in enumerate(_STAGES):
        for index in range(count):
            hidden = inputs * (6 if stage else 1)
            yield f"block{stage}.{index}", inputs, hidden, outputs, 1 if index else stride
            inputs = outputs


def _body(net: Builder, image: str) -> str:
    def activated(x: str, name: str, stride: int = 1) -> str:
        y = net.convolution(x, name, f"{name}.bn", stride)
        return net.op("Clip", y, np.float32(0), np.float32(6), out=f"{name}.act")

    x = activated(image, "stem", 2)
    for name, inputs, hidden, outputs, stride in _blocks():
        y = activated(x, f"{name}.expand") if hidden > inputs else x
        y = activated(y, f"{name}.depthwise", stride)
        y = net.convolution(y, f"{name}.project", f"{name}.project.bn", 1)
        x = net.op("Add", x, y, out=name) if (inputs, stride) == (outputs, 1) else y
    return activated(x, "last")


def untrained(size: int = 224) -> Network:
    rng = np.random.default_rng(0)
    shapes = {"stem": (32, 3, 3, 3), "last": (1280, 320, 1, 1)}
    for name, inputs, hidden, outputs, _ in _blocks():
        shapes[f"{name}.expand"] = hidden, inputs, 1, 1
        shapes[f"{name}.depthwise"] = hidden, 1, 3, 3
        shapes[f"{name}.project"] = outputs, hidden, 1, 1
    weights = seeded_head(rng, 1000, 1280)
    for name, shape in shapes.items():
        weights |= seeded_layer(rng, name, f"{name}.bn", *shape)
    images = rng.standard_normal((4, 3, size, size), np.float32)
    return Network(_body, {name: w.astype(np.float32) for name, w in weights.items()}, images)
