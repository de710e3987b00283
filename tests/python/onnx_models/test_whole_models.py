"""ResNet-18 and MobileNetV2 in deploy form, and a module that torch exports."""

from collections import Counter

import numpy as np
import onnx
import onnxruntime
import pytest
import torch

import foothill.onnx
from bench import mobilenet, resnet
from foothill.onnx._files import ModelFile
from foothill.onnx._rewrite import rewrite
from support import assert_same

from .models import converted


def labels_as_simulated(network):
    feeds, deploy = dict(image=network.images), network.model("deploy")
    (logits,) = foothill.onnx.InferenceSession(deploy).run(None, feeds)
    assert_same(converted(onnx.load_from_string(deploy)).run(None, feeds), [logits])

    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    (want,) = onnxruntime.InferenceSession(network.model("simulation"), options).run(None, feeds)
    assert np.abs(logits - want).max() <= 1e-5 * np.abs(want).max()
    assert logits.argmax(1).tolist() == want.argmax(1).tolist()
    return logits.argmax(1).tolist()


def test_a_small_resnet_agrees_with_its_simulation():
    labels_as_simulated(resnet.untrained())


def test_mobilenet_agrees_with_its_simulation():
    labels_as_simulated(mobilenet.untrained(size=32))


def test_images_keep_their_channels_last_between_convolutions():
    file = ModelFile(mobilenet.untrained(size=32).model("deploy"))
    rewrite(file, use_library=True)
    kinds = Counter(node.op_type for node in file.model.graph.node)
    assert (kinds["Transpose"], kinds["DepthwiseConv2D"], kinds["Im2col"]) == (2, 17, 1)


@pytest.mark.download
def test_the_pretrained_resnet_agrees_with_its_simulation():
    labels = labels_as_simulated(resnet.pretrained())
    assert labels[:2] == [285, 967]  # an Egyptian cat and an espresso


class Everything(torch.nn.Module):
    def forward(self, x):
        codes, scale, _ = foothill.dynamic_quant(x)
        sums = foothill.quant_matmul(codes, torch.ones(16, 8, dtype=torch.int8))
        gated = foothill.dequant_swiglu_quant(
            sums, weight_scale=torch.full([8], 0.1), activation_scale=scale, quant_mode="dynamic"
        )
        packed = foothill.dynamic_quant(x, dst_type=torch.int32, is_symmetrical=False)
        heads = x.reshape(1, -1, 2, 8)
        padded = foothill.la_preprocess(heads, heads, heads, align_len=4)
        words = torch.tensor([2 << 32], dtype=torch.uint64)
        narrow = foothill.ascend_dequant_s16(sums, words, relu_flag=True)
        fixed = foothill.ascend_quant(x, scale=20.0, offset=3.0)
        return narrow, fixed, *gated, *packed, padded[0], *foothill.foreach_expm1([x, x + 1])


def test_torch_exports_the_operators_for_any_batch():
    module = Everything().eval()
    program = torch.onnx.export(
        module, (torch.ones(3, 16).half(),), dynamic_shapes=[{0: "batch"}], verbose=False
    )
    loaded = foothill.onnx.InferenceSession(program.model_proto.SerializeToString())
    x = torch.linspace(-2, 2, 80).half().reshape(5, 16)
    assert_same(loaded.run(None, dict(x=x.numpy())), [y.numpy() for y in module(x)])
