"""Deploy models, against PyTorch's float64 layers on the codes less their zero point."""

import numpy as np
import onnx
import pytest
import torch
from onnx import helper, numpy_helper
from torch.nn import functional

from support import F16, F32, I8, I32, assert_same, cases, signed, uniform
from support.channels import scale_words

from .layers import QUANT, double, layer
from .models import (
    both_ways,
    converted,
    graph,
    info,
    model,
    node,
    session,
    unknown_dims,
    unknown_rank,
)

IMAGES, ROWS = signed((2, 4, 7, 6), F32), signed((5, 6), F32)
KERNEL, MATRIX = signed((6, 4, 3, 2), I8), signed((6, 5), I8)
BIAS = uniform(6, I32, -9000, 9000)


def check(load, x, *args, **kwargs):
    proto, want = layer(x, *args, **kwargs)
    assert_same(load(proto).run(None, dict(x=x)), [want])


@both_ways
@cases("shape", [np.shape, unknown_dims, unknown_rank])
@cases(
    ("attributes", "padding", "options"),
    [
        ({}, (0, 0, 0, 0), {}),
        (dict(pads=[1, 2, 0, 3], strides=[2, 1]), (2, 3, 1, 0), dict(stride=(2, 1))),
        (dict(pads=[2] * 4, dilations=[2, 3]), (2,) * 4, dict(dilation=(2, 3))),
        (dict(auto_pad="SAME_UPPER"), (0, 1, 1, 1), {}),
        (dict(group=2, pads=[1] * 4), (1,) * 4, dict(groups=2)),
    ],
)
def test_conv(load, shape, attributes, padding, options):
    def reference(q, w, b):
        return functional.conv2d(functional.pad(q, padding), w, b, **options)

    constants = dict(w=KERNEL[:, :: options.get("groups", 1)], b=BIAS)
    check(
        load, IMAGES, [node("Conv", "q w b", "s", **attributes)], constants, reference, shape=shape
    )


@both_ways
@cases("shape", [np.shape, unknown_dims])
@cases("quant", [QUANT, dict(scale=300.0, offset=7.0, dst_type="int16")])
@cases(
    ("auto_pad", "strides", "dilations", "group", "padding"),
    [
        ("SAME_UPPER", [1, 1], [2, 3], 1, (1, 2, 2, 2)),
        ("SAME_LOWER", [2, 2], [2, 2], 2, (1, 0, 2, 2)),
        ("SAME_UPPER", [4, 6], [3, 1], 1, (0, 0, 2, 2)),  # a stride beyond the window
        ("VALID", [1, 2], [2, 3], 1, (0, 0, 0, 0)),
    ],
)
def test_auto_pad_with_dilations(load, shape, quant, auto_pad, strides, dilations, group, padding):
    def reference(q, w):
        return functional.conv2d(functional.pad(q, padding), w, None, strides, 0, dilations, group)

    attributes = dict(auto_pad=auto_pad, strides=strides, dilations=dilations, group=group)
    nodes, constants = [node("Conv", "q w", "s", **attributes)], dict(w=KERNEL[:, ::group])
    check(load, IMAGES, nodes, constants, reference, shape=shape, quant=quant)


@both_ways
@cases(
    ("x", "quant"),
    [
        (IMAGES.astype(F16), QUANT),
        (IMAGES, dict(scale=300.0, offset=-900.0, dst_type="int16")),
        (IMAGES, dict(scale=2.0, offset=-2.0, dst_type="int4")),
        (IMAGES, dict(scale=30.0, offset=0.5)),
        (IMAGES, dict(scale=30.0, offset=-150.0)),
        (IMAGES, dict(scale=5.0, offset=3.0, sqrt_mode=True, round_mode="Floor")),
    ],
)
def test_other_codes(load, x, quant):
    nodes = [node("Conv", "q w", "s", pads=[1] * 4)]
    check(
        load, x, nodes, dict(w=KERNEL), lambda q, w: functional.conv2d(q, w, padding=1), quant=quant
    )


@both_ways
def test_other_convolutions(load):
    constants = dict(w=KERNEL[..., 0], b=BIAS)
    check(load, IMAGES[..., 0], [node("Conv", "q w b", "s")], constants, functional.conv1d)
    constants = dict(w=KERNEL.swapaxes(0, 1), b=BIAS)
    nodes = [node("ConvTranspose", "q w b", "s", strides=[2, 2], pads=[1] * 4)]
    check(load, IMAGES, nodes, constants, lambda *args: functional.conv_transpose2d(*args, 2, 1))


@both_ways
@cases("trans_a", [0, 1])
@cases("trans_b", [0, 1])
@cases("bias", [BIAS[:5], BIAS[:5, None], BIAS[:1]])
def test_gemm(load, trans_a, trans_b, bias):
    def reference(q, w, b):
        return (q.T if trans_a else q) @ (w.T if trans_b else w) + b

    nodes = [node("Gemm", "q w b", "s", transA=trans_a, transB=trans_b, alpha=1.0)]
    constants = dict(w=MATRIX.T if trans_b else MATRIX, b=bias)
    check(load, ROWS.T.copy() if trans_a else ROWS, nodes, constants, reference)


@both_ways
@cases("shape", [np.shape, unknown_rank])
@cases("quant", [QUANT, dict(scale=300.0, offset=7.0, dst_type="int16")])
def test_matmul_has_its_channels_last_even_after_a_bias(load, shape, quant):
    x = signed((2, 5, 6), F32)  # axis 1 is as long as the last will be
    nodes = [node("MatMul", "q w", "p"), node("Add", "b p", "s")]
    constants = dict(w=MATRIX, b=BIAS[:5])
    check(load, x, nodes, constants, lambda q, w, b: q @ w + b, axis=-1, shape=shape, quant=quant)


WIDE = dict(scale=30000.0, offset=0.0, dst_type="int16")
CUBE = signed((2, 5, 6), F32)


@both_ways
@cases("quant", [QUANT, dict(scale=300.0, offset=7.0, dst_type="int16")])
def test_the_channel_axis_outlasts_nodes_that_leave_sums_in_place(load, quant):
    nodes = [
        node("MatMul", "q w", "p"),
        node("Sub", "p b", "d"),
        node("Relu", "d", "r"),
        node("Cast", "r", "s", to=onnx.TensorProto.INT32),
    ]
    constants = dict(w=MATRIX, b=BIAS[:5])
    check(
        load,
        CUBE,
        nodes,
        constants,
        lambda q, w, b: (q @ w - b).relu(),
        axis=-1,
        quant=quant,
        opset=14,
    )


@both_ways
@cases("between", ["Transpose", "If"])
def test_a_channel_axis_in_doubt_is_refused(load, between):
    product = node("MatMul", "q w", "p")
    branch = graph([product], {}, dict(p=np.empty((2, 5, 5), I32)))
    nodes = {
        "Transpose": [product, node("Transpose", "p", "s", perm=[0, 2, 1])],
        "If": [node("If", "flag", "s", then_branch=branch, else_branch=branch)],
    }[between]
    proto, _ = layer(CUBE, nodes, dict(w=MATRIX, flag=True), lambda q, w, _: q @ w, axis=-1)
    with pytest.raises(ValueError, match=r"y_node.*in doubt"):
        load(proto)


@both_ways
def test_sums_in_floats_can_be_moved(load):
    x, w = np.ones((2, 1024), F32), np.full((1024, 3), 127, I8)  # 3.9e9 is no int32
    nodes = [node("MatMul", "q w", "p"), node("Flatten", "p", "s")]
    proto, want = layer(x, nodes, dict(w=w), torch.matmul, quant=WIDE)
    np.testing.assert_allclose(load(proto).run(None, dict(x=x))[0], want, rtol=1024 * 2**-24)

    nodes = [node("AveragePool", "q", "p", kernel_shape=[2, 2]), node("Flatten", "p", "s")]
    check(load, IMAGES, nodes, {}, lambda q: functional.avg_pool2d(q, 2, 1).flatten(1))

    nodes = [node("MatMul", "q w", "p"), node("Abs", "p", "s")]
    with pytest.raises(ValueError, match=r"s_node.*sums in float32"):
        load(layer(x, nodes, dict(w=w), torch.matmul, quant=WIDE)[0])


@both_ways
def test_an_input_overrides_its_initializer_unless_that_is_folded(load):
    def gemm(bias):
        nodes, constants = [node("Gemm", "q w b", "s")], dict(w=MATRIX, b=bias)
        return layer(ROWS, nodes, constants, lambda q, w, b: q @ w + b)

    (proto, by_default), (_, overridden) = gemm(BIAS[:5]), gemm(BIAS[1:])
    proto.graph.input.extend([info("w", MATRIX), info("b", BIAS[:5])])
    loaded = load(proto)
    assert [x.name for x in loaded.get_overridable_initializers()] == ["b"]
    assert_same(loaded.run(None, dict(x=ROWS)), [by_default])
    assert_same(loaded.run(None, dict(x=ROWS, b=BIAS[1:])), [overridden])

    proto.ir_version = 3  # where every initializer is an input, and none can be overridden
    assert not load(proto).get_overridable_initializers()


@both_ways
def test_a_loops_input_hides_an_initializer_that_would_be_a_bias(load):
    nodes, constants = [node("Gemm", "q w b", "s")], dict(w=MATRIX, b=BIAS[:5])
    inner, want = layer(ROWS, nodes, constants, lambda q, w, b: q @ w + b)
    yes, once = np.array(True), np.array(1)
    body = graph(
        [*inner.graph.node, node("Identity", "go", "on"), node("Identity", "b", "next")],
        dict(i=once, go=yes, b=BIAS[:5]),
        dict(on=yes, next=BIAS[:5], y=want),
    )
    constants = dict(w=MATRIX, b=BIAS[1:], first=BIAS[:5], words=scale_words(5), n=once, yes=yes)
    nodes = [node("Loop", "n yes first", "last ys", body=body)]
    loaded = load(model(nodes, dict(x=ROWS), dict(ys=want[None]), constants))
    assert_same(loaded.run(None, dict(x=ROWS)), [want[None]])


def test_a_session_takes_scale_words_as_an_input():
    proto, want = layer(CUBE, [node("MatMul", "q w", "s")], dict(w=MATRIX), torch.matmul, axis=-1)
    words = numpy_helper.to_array(proto.graph.initializer.pop())
    proto.graph.input.append(info("words", words))
    assert_same(session(proto).run(None, dict(x=CUBE, words=words)), [want])
    with pytest.raises(ValueError, match=r"y_node.*needs Foothill's library"):
        converted(proto)


@both_ways
def test_a_long_float_product_is_scaled_once(load):
    x, w = signed((8, 3000), F32), signed((3000, 40), I8)
    quant = dict(scale=30.0, offset=0.0, dst_type="int16")
    check(load, x, [node("MatMul", "q w", "s")], dict(w=w), torch.matmul, axis=None, quant=quant)


@both_ways
def test_sums_of_extreme_codes_do_not_saturate(load):
    x, w = np.full((1, 64), 9, F32), np.full((64, 16), 127, I8)
    check(
        load,
        x,
        [node("MatMul", "q w", "s")],
        dict(w=w),
        torch.matmul,
        quant=QUANT | dict(offset=-128.0),
    )


@both_ways
def test_pad_and_pool_stand_on_real_zero_and_do_not_round(load):
    nodes = [
        node("Constant", "", "pads", value=numpy_helper.from_array(np.array([0, 0, 1, 1] * 2))),
        node("Pad", "q pads zero", "p"),
        node("AveragePool", "p", "s", kernel_shape=[2, 2]),
    ]
    check(
        load,
        IMAGES,
        nodes,
        dict(zero=F32(0)),
        lambda q, _: functional.avg_pool2d(functional.pad(q, (1,) * 4), 2, 1),
    )


@both_ways
@cases("offset", [I8([1]), I8([100, -100, 0, 1, 2])])
def test_a_weight_may_come_through_other_nodes(load, offset):
    nodes = [
        node("Constant", "", "stored", value=numpy_helper.from_array(MATRIX.T // 2)),
        node("Transpose", "stored", "raw"),
        node("AscendWeightQuant", "raw offset", "w"),
        node("MatMul", "q w", "s"),
    ]
    (w,) = double(MATRIX // 2)
    check(load, ROWS, nodes, dict(offset=offset), lambda q, offset: q @ (w - offset))


@both_ways
def test_codes_keep_their_zero_point_through_moves_and_serve_several_layers(load):
    nodes = [
        node("Transpose", "q", "t"),
        node("Concat", "t t", "c", axis=0),
        node("MatMul", "c w", "a"),
        node("MatMul", "c w", "b"),
        node("Add", "a b", "s"),
    ]
    w = signed((5, 3), I8)
    check(load, ROWS, nodes, dict(w=w), lambda q, w: 2 * torch.cat([q.T, q.T]) @ w)


def matmul_layer(**options):
    return layer(ROWS, [node("MatMul", "q w", "s")], dict(w=MATRIX), torch.matmul, **options)


@both_ways
def test_any_batch_and_stale_or_unsorted_graphs(load):
    proto, want = matmul_layer(shape=lambda x: ["batch", x.shape[1]])
    proto.graph.node.reverse()
    proto.graph.value_info.append(helper.make_tensor_value_info("q", onnx.TensorProto.FLOAT, [1]))
    proto.graph.input.append(helper.make_tensor_value_info("w", onnx.TensorProto.FLOAT, [6, 5]))
    loaded = load(proto)
    assert [(x.name, x.shape) for x in loaded.get_inputs()] == [("x", ["batch", 6])]
    for batch in 1, 5:
        assert_same(loaded.run(["y"], dict(x=ROWS[:batch])), [want[:batch]])


@both_ways
def test_a_layer_in_a_branch_reads_codes_and_weights_from_outside(load):
    proto, want = matmul_layer()
    quant, layer_node, dequant = proto.graph.node
    dequant.output[0] = "a"
    other = [
        node("AscendAntiQuant", "q", "f", scale=0.5, offset=0.0),
        node("MatMul", "f zeros", "b"),
    ]
    branches = dict(
        then_branch=graph([layer_node, dequant], {}, dict(a=want)),
        else_branch=graph(other, {}, dict(b=want), dict(zeros=np.zeros((6, 5), F32))),
    )
    feeds = dict(x=ROWS, flag=np.array(True))
    constants = dict(w=MATRIX, words=scale_words(5))
    loaded = load(
        model([quant, node("If", "flag", "y", **branches)], feeds, dict(y=want), constants)
    )
    assert_same(loaded.run(None, feeds), [want])
    assert not loaded.run(None, feeds | dict(flag=np.array(False)))[0].any()


@both_ways
def test_a_layer_in_a_local_function(load):
    inner, want = matmul_layer()
    function = helper.make_function(
        "local", "Layer", ["x", "w", "words"], ["y"], inner.graph.node, inner.opset_import
    )
    nodes = [node("Layer", "x w words", "y", domain="local")]
    proto = model(nodes, dict(x=ROWS), dict(y=want), dict(w=MATRIX, words=scale_words(5)))
    proto.functions.append(function)
    proto.opset_import.append(helper.make_opsetid("local", 1))
    assert_same(load(proto).run(None, dict(x=ROWS)), [want])
    proto.functions[0].opset_import[0].version = 14
    assert_same(load(proto).run(None, dict(x=ROWS)), [want])


@both_ways
@cases(
    ("reason", "layer_node"),
    [
        ("two 4-bit values in a byte", node("Conv", "q half", "s")),
        ("weight must be constant", node("MatMul", "q q", "s")),
        ("weight must be constant", node("MatMul", "w q", "s")),
        ("weight must be int8", node("MatMul", "q floats", "s")),
        ("bias must be int32", node("Conv", "q k floats", "s")),
        ("bias must have shape", node("Conv", "q k one", "s")),
        ("strides", node("Conv", "q k", "s", strides=2)),
        ("strides", node("Conv", "q k", "s", strides=[0, 0])),
        ("pads", node("Conv", "q k", "s", pads=[1, 1])),
        ("pads", node("Conv", "q k", "s", pads=[-1] * 4)),
        ("attribute: x", node("Conv", "q k", "s", x=1)),
        ("attribute: out", node("AveragePool", "q", "s", kernel_shape=[1, 1], out="y")),
        ("rank 2", node("Gemm", "q w", "s")),
        ("alpha", node("Gemm", "q w", "s", alpha=2.0)),
        ("from an AscendQuant", node("MatMul", "w w", "s")),
        ("no int8 form", node("Sigmoid", "q", "s")),
        ("no int8 form", node("LSTM", "q w w", "s")),
    ],
)
def test_a_layer_that_cannot_be_rewritten_is_named(load, reason, layer_node):
    constants = dict(w=MATRIX, k=KERNEL, half=KERNEL[:, :2], floats=F32(MATRIX), one=BIAS[:1])
    nodes = [node("AscendQuant", "x", "q", **QUANT), layer_node]
    with pytest.raises(ValueError, match=f"{layer_node.op_type} node 's_node': .*{reason}"):
        load(model(nodes, dict(x=IMAGES), dict(s=I32(IMAGES)), constants))


@both_ways
def test_a_gemm_does_not_broadcast_to_its_bias(load):
    nodes, constants = [node("Gemm", "q w b", "s")], dict(w=MATRIX[:, :1], b=BIAS)
    with pytest.raises(ValueError, match=r"s_node.*bias must have shape"):
        load(layer(ROWS, nodes, constants, lambda q, w, b: q @ w + b)[0])


@both_ways
def test_a_name_may_be_a_weight_in_one_subgraph_and_an_input_in_another(load):
    proto, want = matmul_layer()
    layer_body = graph(proto.graph.node, {}, dict(y=want), dict(w=MATRIX, words=scale_words(5)))
    row_body = graph([node("Neg", "w", "row")], dict(w=want[0]), dict(row=want[0]))
    nodes = [
        node("If", "flag", "a", then_branch=layer_body, else_branch=layer_body),
        node("Scan", "a", "b", body=row_body, num_scan_inputs=1),
    ]
    loaded = load(model(nodes, dict(x=ROWS), dict(b=want), dict(flag=True)))
    assert_same(loaded.run(None, dict(x=ROWS)), [-want])


@both_ways
def test_an_opset_without_round_is_not_rewritten(load):
    with pytest.raises(ValueError, match="needs opset 11"):
        load(matmul_layer(opset=10)[0])


@both_ways
@cases("shape", [np.shape, unknown_dims])
def test_auto_pad_with_dilations_in_an_unquantized_conv(load, shape):
    x, w, b = F32(signed(IMAGES.shape, I8)), F32(KERNEL), F32(BIAS)
    padded, *constants = double(np.pad(x, [(0, 0), (0, 0), (2, 2), (1, 0)]), w, b)
    want = F32(functional.conv2d(padded, *constants, stride=2, dilation=2).numpy())
    nodes = [
        node("AscendAntiQuant", "q", "x", scale=1.0, offset=0.0),
        node("Conv", "x w b", "y", auto_pad="SAME_LOWER", strides=[2, 2], dilations=[2, 2]),
    ]
    proto = model(nodes, dict(q=I8(x)), dict(y=want), dict(w=w, b=b), shape=shape)
    assert_same(load(proto).run(None, dict(q=I8(x))), [want])


@both_ways
def test_an_initializer_that_nothing_reads_stays_an_input(load):
    proto, want = layer(ROWS, [node("Gemm", "q w", "s")], dict(w=MATRIX), torch.matmul)
    proto.graph.initializer.append(numpy_helper.from_array(BIAS, "unread"))
    proto.graph.input.append(info("unread", BIAS))
    assert_same(load(proto).run(None, dict(x=ROWS, unread=-BIAS)), [want])
