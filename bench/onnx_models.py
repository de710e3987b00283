"""Image classifiers in deploy form, against the same networks in ONNX Runtime alone."""

from collections.abc import Callable
from typing import Any

import torch

from .cases import Case, Work


def _work(name: str, batch: int, quantized: bool) -> Work:
    # A machine that only times a GPU need not have these.
    import onnxruntime

    import foothill.onnx

    from . import mobilenet, networks, resnet

    network = resnet.pretrained() if name == "ResNet-18" else mobilenet.untrained()
    simulation = network.model("simulation")
    peer = "ONNX Runtime's static quantization" if quantized else "the float simulation"
    peer_model = networks.quantized_by_onnxruntime(network) if quantized else simulation
    images = network.images[:batch]

    def runner(load: Callable[..., Any], model: bytes) -> Callable[..., torch.Tensor]:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        session = load(model, options, ["CPUExecutionProvider"])
        return lambda: torch.from_numpy(session.run(None, {"image": images})[0])

    return Work(
        f"{name}, [{batch},3,224,224]",
        [],
        runner(foothill.onnx.InferenceSession, network.model("deploy")),
        runner(onnxruntime.InferenceSession, simulation),
        {peer: runner(onnxruntime.InferenceSession, peer_model)},
        norm_error=0.05,  # the other quantizer picks other scales
    )


def resnet_quantized(batch: int) -> Work:
    return _work("ResNet-18", batch, quantized=True)


def resnet_simulated(batch: int) -> Work:
    return _work("ResNet-18", batch, quantized=False)


def mobilenet_simulated(batch: int) -> Work:
    return _work("MobileNetV2", batch, quantized=False)


CLOSE_TO_PEERS = [
    Case(resnet_quantized, 1, 1.15),
    Case(resnet_simulated, 1, None),
    Case(mobilenet_simulated, 1, 0.7),
]
