"""Single nodes: in the library alone, through the loader, and converted."""

import concurrent.futures

import numpy as np
import onnxruntime
import pytest

import foothill.onnx
from ops import OPERATORS, ascend_dequant_s16, dequant_swiglu_quant, dynamic_quant, la_preprocess
from support import F16, F32, I8, I16, I32, U64, assert_same, cases, present, signed
from support.channels import requant_words, scale_words

from .models import (
    both_ways,
    converted,
    library_alone,
    model,
    node,
    session,
    unknown_dims,
    unknown_rank,
)

CODES, HALVES = signed((2, 3, 4), I8), signed((2, 3, 4), I16)
SUMS = signed((2, 3, 4), I32) >> np.arange(24, dtype=I32).reshape(2, 3, 4)
FLOATS = np.append(np.arange(-30, 30, dtype=F32) / 4, F32([1e30, -np.inf]))
WORDS = signed(3, U64)
CANN_CODES = {"float32": 0, "float16": 1}

CALLS = [
    *(
        ("AscendQuant", dict(x=FLOATS), dict(scale=2.0, offset=offset, round_mode=mode))
        for offset in (-3.0, 0.5)
        for mode in ("Round", "Floor", "Ceil", "Trunc")
    ),
    ("AscendQuant", dict(x=FLOATS[:60].astype(F16)), dict(scale=1.7, offset=1.0, sqrt_mode=True)),
    ("AscendQuant", dict(x=FLOATS), dict(scale=9000.0, offset=5.0, dst_type="int16")),
    ("AscendQuant", dict(x=FLOATS), dict(scale=2.0, offset=1.0, dst_type="int4")),
    ("AscendDequant", dict(x=SUMS, deq_scale=scale_words(3)), dict(relu_flag=True)),
    ("AscendDequant", dict(x=SUMS, deq_scale=scale_words(1, 1, 4)), dict(sqrt_mode=True)),
    ("AscendDequant", dict(x=SUMS, deq_scale=F16([0.5, 3, -1])), dict(dtype="float16")),
    ("AscendAntiQuant", dict(x=CODES), dict(scale=0.3, offset=-7.0)),
    (
        "AscendAntiQuant",
        dict(x=CODES),
        dict(scale=0.3, offset=2.0, dtype="float16", sqrt_mode=True),
    ),
    ("AscendWeightQuant", dict(x=CODES, offset=signed((3, 1), I8)), {}),
    ("AscendWeightQuant", dict(x=CODES, offset=I8([[[[3]]]])), dict(dst_type="int4")),
    ("AscendDequantS16", dict(x0=SUMS, deq_scale=WORDS, x1=signed(3, I16)), {}),
    ("AscendDequantS16", dict(x0=SUMS, deq_scale=WORDS | U64(2**47)), {}),
    ("AscendDequantS16", dict(x0=SUMS, deq_scale=U64([[2**47]]), x1=I16([-9])), {}),
    ("AscendDequantS16", dict(x0=SUMS, deq_scale=signed((1, 1, 4), U64), x1=signed(4, I16)), {}),
    ("AscendDequantS16", dict(x0=SUMS[0, :, 0], deq_scale=WORDS), dict(relu_flag=True)),
    ("AscendDequantS16", dict(x0=I32([-(2**31), 2**31 - 1, -1]), deq_scale=U64([15 << 32])), {}),
    ("AscendRequant", dict(x=SUMS, req_scale=requant_words(1, 1, 4)), dict(relu_flag=True)),
    ("AscendRequant", dict(x=SUMS, req_scale=requant_words(3) | U64(2**36)), {}),
    ("AscendRequantS16", dict(x0=HALVES, req_scale=requant_words(3)), {}),
    (
        "AscendRequantS16",
        dict(x0=HALVES, req_scale=requant_words(3), x1=HALVES[::-1].copy()),
        dict(dual_output=True, relu_flag=True),
    ),
]


def one_node(op_type, inputs, attributes, *, fed=1, domain="", **options):
    """The model, its feeds and the oracle's results. The first `fed` inputs are not constant."""
    op = OPERATORS[foothill._registry.find(op_type).name]
    results = [y for _, y in present(op.oracle(**inputs, **attributes))]
    outputs = {f"y{i}": y for i, y in enumerate(results)}
    spelling = {"dtype": CANN_CODES.get, "dst_type": str.upper}
    attributes = {key: spelling.get(key, lambda v: v)(value) for key, value in attributes.items()}
    nodes = [node(op_type, " ".join(inputs), " ".join(outputs), domain=domain, **attributes)]
    items = list(inputs.items())
    feeds = dict(items[:fed])
    return model(nodes, feeds, outputs, dict(items[fed:]), **options), feeds, results


def assert_runs(load, proto, feeds, results):
    assert_same(load(proto).run(None, feeds), results)


@both_ways
@cases("shape", [np.shape, unknown_dims, unknown_rank])
@cases(("op_type", "inputs", "attributes"), CALLS)
def test_a_node_gives_the_oracles_bits(load, shape, op_type, inputs, attributes):
    assert_runs(load, *one_node(op_type, inputs, attributes, shape=shape))


@cases(("op_type", "inputs", "attributes"), CALLS)
def test_the_library_alone_serves_the_default_types(op_type, inputs, attributes):
    case = one_node(op_type, inputs, attributes, fed=3)
    if attributes.get("dtype") == "float16" or attributes.get("dst_type") == "int16":
        with pytest.raises(Exception, match="y0"):
            library_alone(case[0])
    else:
        assert_runs(library_alone, *case)


@cases("opset", [11, 13, 18, 22])
@cases(
    ("op_type", "inputs", "attributes"), [call for call in CALLS if call[0] == "AscendDequantS16"]
)
def test_s16_converts_with_parameters_that_are_not_constant(opset, op_type, inputs, attributes):
    assert_runs(converted, *one_node(op_type, inputs, attributes, fed=3, opset=opset))


@cases("load", [library_alone, session])
@cases("opset", range(8, 23))
@cases("names", ["x0 deq_scale", "x0 deq_scale _"])
def test_s16_at_every_opset(load, opset, names):
    want = ascend_dequant_s16.oracle(SUMS, WORDS, relu_flag=True)
    nodes = [
        node("AscendDequantS16", names, "t", relu_flag=-2, domain="ai.onnx"),
        node("Identity", "t", "y"),
    ]
    proto = model(nodes, dict(x0=SUMS), dict(y=want), dict(deq_scale=WORDS), opset=opset)
    assert_runs(load, proto, dict(x0=SUMS), [want])


@both_ways
def test_one_channel_does_not_broadcast_against_three_scales(load):
    proto, _, _ = one_node(
        "AscendDequantS16", dict(x0=SUMS, deq_scale=WORDS), {}, shape=unknown_dims
    )
    with pytest.raises(Exception, match="y0_node"):
        load(proto).run(None, dict(x0=SUMS[:, :1]))


X = signed((4, 32), F16)


@cases("load", [library_alone, session])
@cases("smooth", [np.empty(0, F16), signed(32, F16, seed=1)])
def test_torch_npus_exports(load, smooth):
    smoothing = dict(smooth_scales=smooth) if smooth.size else {}
    want = [
        *dynamic_quant.oracle(X, **smoothing)[:2],
        *dynamic_quant.oracle(X, is_symmetrical=False, **smoothing),
    ]
    nodes = [
        node("NPUDynamicQuant", "x smooth", "a b", domain="npu"),
        node("NPUDynamicQuantV2", "x smooth none", "c d e", domain="npu", dst_type=2),
    ]
    constants = dict(smooth=smooth, none=np.empty(0, F32))
    proto = model(nodes, dict(x=X), dict(zip("abcde", want, strict=True)), constants)
    assert_runs(load, proto, dict(x=X), want)
    with pytest.raises(
        ValueError, match=r"NPUDynamicQuant node 'a_node'.*needs Foothill's library"
    ):
        converted(proto)


@cases("load", [library_alone, session])
def test_foothills_domain(load):
    swiglu = dequant_swiglu_quant.module.call(activate_left=True)
    inputs = {name: swiglu.pop(name) for name in ("x", "weight_scale", "activation_scale")}
    qkv = signed((1, 3, 2, 8), F16)
    want = [
        *foothill.dequant_swiglu_quant(**inputs, **swiglu),
        *foothill.foreach_expm1([inputs["weight_scale"], inputs["activation_scale"]]),
        la_preprocess.oracle(qkv, qkv, qkv, align_len=4)[0],
        dynamic_quant.oracle(qkv, quant_mode="pertensor")[1],
    ]
    nodes = [
        node("DequantSwigluQuant", " ".join(inputs), "a b", domain="foothill", **swiglu),
        node("ForeachExpm1", "weight_scale activation_scale", "c d", domain="foothill"),
        node("LaPreprocess", "qkv qkv qkv", "e k v", domain="foothill", align_len=4),
        node("DynamicQuant", "qkv", "codes f", domain="foothill", quant_mode="pertensor"),
    ]
    feeds = inputs | dict(qkv=qkv)
    assert_runs(load, model(nodes, feeds, dict(zip("abcdef", want, strict=True))), feeds, want)


def test_the_loader_serves_other_output_types():
    assert_runs(
        session,
        *one_node(
            "DynamicQuant",
            dict(x=X),
            dict(dst_type="int32", is_symmetrical=False),
            domain="foothill",
        ),
    )


def test_la_preprocess_converts():
    inputs = {name: signed((2, n, 3, 8), F16) for name, n in dict(query=5, key=4, value=1).items()}
    assert_runs(
        converted, *one_node("LaPreprocess", inputs, dict(align_len=4), fed=3, domain="foothill")
    )


def test_options_serve_many_sessions_and_a_session_many_threads():
    x0 = signed((64, 3, 4000), I32)
    proto, feeds, results = one_node("AscendDequantS16", dict(x0=x0, deq_scale=WORDS), {})
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 3
    for _ in range(2):
        loaded = foothill.onnx.InferenceSession(
            proto.SerializeToString(), options, ["CPUExecutionProvider"]
        )
    assert type(loaded) is onnxruntime.InferenceSession
    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        for got in pool.map(lambda _: loaded.run(None, feeds), range(8)):
            assert_same(got, results)


QUANT = dict(scale=1.0, offset=0.0)
MALFORMED = [
    ("scale", node("AscendQuant", "f", "y", offset=0.0)),
    ("scale", node("AscendQuant", "f", "y", scale=2, offset=0.0)),
    ("scale", node("AscendQuant", "f", "y", scale=[1.0, 2.0], offset=0.0)),
    ("offset", node("AscendQuant", "f", "y", scale=1.0, offset=float("nan"))),
    ("dst_type", node("AscendQuant", "f", "y", dst_type="INT7", **QUANT)),
    ("dst_type", node("AscendQuant", "f", "y", dst_type=b"\xff", **QUANT)),
    ("round_mode", node("AscendQuant", "f", "y", round_mode="Up", **QUANT)),
    ("round_mode", node("AscendQuant", "f", "y", round_mode="", **QUANT)),
    ("sqrt_mode", node("AscendQuant", "f", "y", sqrt_mode="yes", **QUANT)),
    ("x", node("AscendQuant", "x", "y", **QUANT)),
    ("relu_flag", node("AscendRequant", "x words", "y", relu_flag=1.0)),
    ("req_scale", node("AscendRequant", "x f", "y")),
    ("req_scale", node("AscendRequant", "x words", "y")),
    ("req_scale", node("AscendRequant", "x two", "y")),
]


@cases("load", [library_alone, session, converted])
@cases(("blamed", "faulty"), MALFORMED)
def test_a_malformed_node_is_named_with_its_fault(load, blamed, faulty):
    feeds = dict(x=SUMS, f=FLOATS)
    constants = dict(words=scale_words(3), two=requant_words(2))
    proto = model([faulty], feeds, dict(y=np.zeros_like(FLOATS, I8)), constants)
    proto.graph.output[0].type.tensor_type.ClearField("shape")
    with pytest.raises(Exception, match=rf"y_node.*\b{blamed}\b"):
        load(proto).run(None, feeds)


@both_ways
@cases(
    ("reason", "faulty"),
    [
        ("does not know", node("AscendMystery", "x", "y")),
        ("does not know", node("NPURmsNorm", "x", "y", domain="npu")),
        ("LSTM", node("BasicLSTMInplaceFillWindowCache", "x", "y")),
        ("relu_flg", node("AscendDequantS16", "x words", "y", relu_flg=1)),
        ("deq_scale is required", node("AscendDequantS16", "x", "y")),
        ("4 inputs", node("AscendDequantS16", "x words _ x", "y")),
        ("output 'extra'", node("AscendRequantS16", "halves words", "y extra")),
    ],
)
def test_the_loader_refuses(load, reason, faulty):
    proto = model(
        [faulty], dict(x=SUMS, halves=HALVES), dict(y=HALVES), dict(words=requant_words(3))
    )
    with pytest.raises(ValueError, match=f"{faulty.op_type} node 'y_node': .*{reason}"):
        load(proto)
