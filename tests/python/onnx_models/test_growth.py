"""Work and size grow with the model's file, and no faster."""

import subprocess
import sys
import tracemalloc

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import helper, numpy_helper

import foothill.onnx
from support import F32, I8, I32, assert_same, cases, signed

from .models import both_ways, graph, model, node

X, W = signed((2, 128), I8), signed((128, 128), I8)
SUMS = I32(X) @ W
QUANT = node("AscendQuant", "x", "q", scale=1.0, offset=0.0)


def chain(op_type, inputs, length, w):
    """A layer whose weight is behind `length` nodes. In `inputs`, {0} is the previous one."""
    links = [node(op_type, inputs.format(f"w{i}"), f"w{i + 1}") for i in range(length)]
    nodes = [QUANT, *links, node("MatMul", f"q w{length}", "y")]
    x, y = np.zeros((2, len(w)), F32), np.zeros((2, *w.shape[1:]), I32)
    return model(nodes, dict(x=x), dict(y=y), dict(w0=w, zero=I8([0])))


def python_calls(function, *args):
    events = []
    sys.setprofile(lambda *_: events.append(None))
    try:
        function(*args)
    finally:
        sys.setprofile(None)
    return len(events)


@both_ways
def test_a_weight_behind_a_long_chain(load):
    loaded = load(chain("Transpose", "{0}", 1101, W.T))
    assert_same(loaded.run(None, dict(x=F32(X))), [SUMS])


@cases(
    ("op_type", "inputs", "w"),
    [
        ("Identity", "{0}", W[:4, :4]),
        ("AscendWeightQuant", "{0} {0}", W),
        ("AscendWeightQuant", "{0} zero", W[:4, :4]),
    ],
)
def test_a_chain_takes_linear_work(tmp_path, op_type, inputs, w):
    def work(length):
        proto = chain(op_type, inputs, length, w)
        proto.graph.node.extend(node("Identity", f"v{i}", f"v{i + 1}") for i in range(length))
        proto.graph.initializer.append(numpy_helper.from_array(np.arange(4), "v0"))
        return python_calls(foothill.onnx.convert, proto.SerializeToString(), tmp_path / "out")

    work(1)  # which fills the caches
    assert work(60) < 3 * work(20)


def test_a_chain_does_not_keep_its_links(tmp_path):
    source = chain("AscendWeightQuant", "{0} zero", 100, W).SerializeToString()
    foothill.onnx.convert(source, tmp_path / "out")
    tracemalloc.start()
    foothill.onnx.convert(source, tmp_path / "out")
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 100 * W.nbytes


@both_ways
def test_only_the_last_link_of_a_chain_exceeds_int8(load):
    nodes = [
        QUANT,
        node("AscendWeightQuant", "w offset", "once"),
        node("AscendWeightQuant", "once offset", "twice"),
        node("MatMul", "q twice", "y"),
    ]
    want = I32(X) @ ((I32(W) - 100).clip(-128, 127) - 100)
    loaded = load(model(nodes, dict(x=F32(X)), dict(y=want), dict(w=W, offset=I8([100]))))
    assert_same(loaded.run(None, dict(x=F32(X))), [want])


LAYERS = 20


def sharing(way, folder):
    """The sum of many equal products, whose weight the file holds once."""
    names = [f"s{i}" for i in range(LAYERS)]
    body = graph([node("MatMul", "q w", "s")], {}, dict(s=SUMS))
    layers = {
        "initializer": lambda s: node("MatMul", "q w", s),
        "subgraph": lambda s: node("If", "flag", s, then_branch=body, else_branch=body),
        "function": lambda s: node("Layer", "q", s, domain="local"),
        "external data": lambda s: node("MatMul", f"q w{s}", s),
    }
    nodes = [QUANT, *map(layers[way], names), node("Identity", names[0], "t0")]
    nodes += [node("Add", f"t{i - 1} s{i}", f"t{i}") for i in range(1, LAYERS)]
    proto = model(nodes, dict(x=F32(X)), {f"t{LAYERS - 1}": SUMS}, dict(w=W, flag=True))
    if way == "function":
        inner = [node("Constant", "", "w", value=numpy_helper.from_array(W)), *body.node]
        function = helper.make_function("local", "Layer", ["q"], ["s"], inner, proto.opset_import)
        proto.functions.append(function)
        proto.opset_import.add(domain="local", version=1)
    if way == "external data":
        W.tofile(folder / "data")
        for name in names:
            tensor = numpy_helper.from_array(W, f"w{name}")
            onnx.external_data_helper.set_external_data(tensor, "data")
            tensor.ClearField("raw_data")
            proto.graph.initializer.append(tensor)
    (folder / "in.onnx").write_bytes(proto.SerializeToString())
    return folder / "in.onnx"


@cases("way", ["initializer", "subgraph", "function", "external data"])
def test_a_shared_weight_stays_one_copy(tmp_path, monkeypatch, way):
    path, given, real = sharing(way, tmp_path), [], onnxruntime.InferenceSession
    foothill.onnx.convert(path, tmp_path / "out.onnx")
    monkeypatch.setattr(
        onnxruntime, "InferenceSession", lambda data, *rest: given.append(data) or real(data, *rest)
    )
    for loaded in foothill.onnx.InferenceSession(path), real(tmp_path / "out.onnx"):
        assert_same(loaded.run(None, dict(x=F32(X))), [SUMS * LAYERS])
    assert given[0].count(W.tobytes()) == 1
    assert (tmp_path / "out.onnx").read_bytes().count((W ^ I8(-128)).tobytes()) == 1


PEAK_OF_A_SESSION = """
import sys, foothill.onnx
foothill.onnx.InferenceSession(sys.argv[1])
print(open("/proc/self/status").read().partition("VmHWM:")[2].split()[0])
"""


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_nodes_that_share_a_weight_share_its_packed_copy(tmp_path):
    w, x = np.ones((2048, 2048), I8), np.zeros((1, 2048), F32)

    def peak(layers):
        nodes = []
        for i in range(layers):
            nodes += [
                node("AscendQuant", f"x{i}", f"q{i}", scale=1.0, offset=0.0),
                node("MatMul", f"q{i} w", f"s{i}"),
                node("AscendDequant", f"s{i} scale", f"x{i + 1}"),
            ]
        proto = model(nodes, dict(x0=x), {f"x{layers}": x}, dict(w=w, scale=np.float16([1])))
        onnx.save(proto, path := tmp_path / "model.onnx")
        return 1024 * int(subprocess.check_output([sys.executable, "-c", PEAK_OF_A_SESSION, path]))

    assert peak(42) - peak(2) < 10 * w.nbytes
