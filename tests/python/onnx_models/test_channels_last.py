"""Nodes between convolutions, which a session moves or drops and a converted model leaves alone."""

import numpy as np

from foothill.onnx._files import ModelFile
from foothill.onnx._rewrite import rewrite
from support import F32, I8, assert_same, cases, signed

from .models import converted, model, node, session

X = np.linspace(-9, 9, 2 * 4 * 5 * 6, dtype=F32).reshape(2, 4, 5, 6)


def after_a_convolution(nodes, outputs, **constants):
    """The nodes read v, of X's shape, which is the result of a depthwise layer."""
    layer = [
        node("AscendQuant", "x", "q", scale=10.0, offset=3.0),
        node("Conv", "q w", "sums", group=4, pads=[1] * 4),
        node("AscendDequant", "sums m", "v"),
    ]
    scales = F32([1e-4, 2e-4, 3e-4, 4e-4]).view(np.uint32).astype(np.uint64)
    constants |= dict(w=signed((4, 1, 3, 3), I8), m=scales)
    return model([*layer, *nodes], dict(x=X), outputs, constants)


def kinds_in_a_session(proto):
    assert_same(*(load(proto).run(None, dict(x=X)) for load in (session, converted)))
    rewrite(file := ModelFile(proto.SerializeToString()), use_library=True)
    return [each.op_type for each in file.model.graph.node]


@cases(
    ("scale", "offset", "is_needed"),
    [
        (255 / 6, -128, False),
        (60, -128, False),
        (30, -128, True),
        (60, -100, True),
        (-60, 127, False),
    ],
)
def test_a_clip_goes_only_if_the_quantizer_saturates_within_it(scale, offset, is_needed):
    nodes = [
        node("Clip", "v low high", "c"),
        node("AscendQuant", "c", "y", scale=float(scale), offset=float(offset)),
    ]
    proto = after_a_convolution(nodes, dict(y=X.astype(I8)), low=F32(0), high=F32(6))
    assert ("Clip" in kinds_in_a_session(proto)) == is_needed


def test_a_tensor_in_the_middle_may_be_an_output_too():
    nodes = [node("Relu", "v", "r"), node("AscendQuant", "r", "y", scale=9.0, offset=-128.0)]
    proto = after_a_convolution(nodes, dict(y=X.astype(I8), r=X, v=X))
    assert kinds_in_a_session(proto).count("DepthwiseConv2D") == 1


@cases("shape", [(2, 4, 5, 6), (1, 4, 1, 1), (4, 1, 1), (6,), ()])
def test_an_addend_broadcasts_as_it_did(shape):
    addend = np.arange(np.prod(shape), dtype=F32).reshape(shape)
    proto = after_a_convolution([node("Add", "a v", "y")], dict(y=X), a=addend)
    kinds = kinds_in_a_session(proto)
    assert kinds[-1] == ("Transpose" if len(shape) == 4 else "Add")


@cases("opset", [9, 10, 11])
def test_a_models_own_transpose_may_come_before_a_quantizer(opset):
    nodes = [
        node("Transpose", "x", "t", perm=[0, 3, 1, 2]),
        node("AscendQuant", "t", "y", scale=10.0, offset=3.0),
    ]
    expected = (np.rint(X.transpose(0, 3, 1, 2) * F32(10)) + 3).astype(I8)
    proto = model(nodes, dict(x=X), dict(y=expected), {}, opset=opset)
    assert_same(session(proto).run(None, dict(x=X))[0], expected)
