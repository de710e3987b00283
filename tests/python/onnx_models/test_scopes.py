"""Functions and subgraphs keep their meaning when a model is rewritten."""

import numpy as np
import onnx
import onnxruntime
import pytest

import foothill.onnx
from support import F32, assert_same, cases

from .models import both_ways, converted, info, node, session

X = F32([-100, 3])
MAIN = "g (float[2] x) => (float[2] y) <bool yes = {1}, int64 twice = {2}, float[2] k = {5, 7}>"


def parse(body, *functions, main=MAIN, opsets='"": 18, "l": 1'):
    """Each function is its signature and body, in the domain l."""
    header = f'<domain: "l", opset_import: [{opsets}]>'
    text = f'<ir_version: 10, opset_import: ["": 18, "l": 1]> {main} {{ {body} }}'
    return onnx.parser.parse_model(text + "".join(header + each for each in functions))


def run(load, proto, **feeds):
    """Beside a deploy layer, so that the model is rewritten."""
    proto = onnx.ModelProto.FromString(proto.SerializeToString())
    proto.graph.node.extend(
        [
            node("AscendQuant", "x", "codes", scale=1.0, offset=0.0),
            node("MatMul", "codes weight", "sums"),
        ]
    )
    proto.graph.initializer.append(onnx.numpy_helper.from_array(np.int8([[1], [2]]), "weight"))
    proto.graph.output.append(info("sums", np.int32([0])))
    *results, sums = load(proto).run(None, dict(x=X, **feeds))
    assert sums.tolist() == [-94]
    return results


def plain(proto):
    return onnxruntime.InferenceSession(proto.SerializeToString()).run(None, dict(x=X))


def branch(body, initializers=""):
    return f"b () => (float[2] r) {initializers} {{ {body} }}"


def either(body, initializers=""):
    return f"If <then_branch = {branch(body, initializers)}, else_branch = {branch('r = Abs(x)')}>"


def loop(state, body):
    ends = f"(int64 i, bool go, float[2] {state}) => (bool on, float[2] r)"
    return f"Loop <body = b {ends} {{ on = Identity(go) {body} }}>"


LEAKY = "LeakyRelu <alpha: float = @a>"
HALF = f"Half <a: float = 0.5> (x) => (y) {{ y = {LEAKY} (x) }}"
AS_IN_ONNXRUNTIME = {
    "default": parse("y = l.Half(x)", HALF),
    "default replaced in one call": parse("t = l.Half <a = 0.25> (x) y = l.Half(t)", HALF),
    "no default": parse("y = l.F(x)", f"F <a> (x) => (y) {{ y = {LEAKY} (x) }}"),
    "inner default": parse(
        "y = l.F(x)", "F <b> (x) => (y) { y = l.Half <a: float = @b> (x) }", HALF
    ),
    "outer default": parse(
        "y = l.F(x)", "F <b: float = 2.0> (x) => (y) { y = l.Half <a: float = @b> (x) }", HALF
    ),
    "reference in a subgraph": parse(
        "y = l.F(x, yes)",
        f"F <a: float = 0.5> (x, c) => (y) {{ y = {either(f'r = {LEAKY} (x)')} (c) }}",
    ),
    "constant from an attribute": parse(
        "t = l.F(x) y = l.F <v = 3.0> (t)",
        "F <v: float = 2.0> (x) => (y) { k = Constant <value_float: float = @v> () y = Mul(x, k) }",
    ),
    "constant output": parse(
        "t = l.F(x) y = l.F(t)", "F (x) => (y) { y = Constant <value_floats = [1.0, 2.0]> () }"
    ),
    "call in a subgraph": parse(f"y = {either('r = l.Half(x)')} (yes)", HALF),
    "absent input": parse("y = l.F(x)", "F (x, k) => (y) { y = Clip(x, k) }"),
    "swapped names": parse("y = l.F(k, x)", "F (x, k) => (t) { y = Neg(x) t = Sub(y, k) }"),
    "names like fresh ones": parse(
        "t = l.F(x) t_0 = l.F(t) t_1 = l.F(t_0) y = Sum(t, t_0, t_1)",
        "F (x) => (y) { t = Neg(x) t_0 = Relu(t) y = Sub(t_0, x) }",
    ),
    "an older opset": parse("y = l.F(x)", "F (x) => (y) { y = Relu(x) }", opsets='"": 13'),
    "a domain of its own": parse(
        "y = l.F(x)", "F (x) => (y) { y = com.microsoft.Gelu(x) }", opsets='"com.microsoft": 1'
    ),
    "input hides an initializer": parse(f"y = {loop('k', 'r = Add(k, k)')} (twice, yes, x)"),
    "input hides a later output": parse(
        f"t = {loop('y', 'r = Add(y, k)')} (twice, yes, x) y = Neg(t)"
    ),
    "scan input hides an initializer": parse(
        "y = Scan <num_scan_inputs = 1, body = b (float k) => (float r) { r = Neg(k) }> (x)"
    ),
    "initializer hides an initializer": parse(
        f"y = {either('r = Add(x, k)', '<float[2] k = {1, 2}>')} (yes)"
    ),
    "output hides a later output": parse(
        f"t = {either('y = Neg(x) r = Add(y, k)')} (yes) y = Neg(t)"
    ),
    "initializer as an output": parse(f"y = {either('', '<float[2] r = {1, 2}>')} (yes)"),
}


@both_ways
@cases("name", AS_IN_ONNXRUNTIME)
def test_as_in_onnxruntime(load, name):
    proto = AS_IN_ONNXRUNTIME[name]
    assert_same(run(load, proto), plain(proto))


@both_ways
def test_overloads(load):
    functions = "F (x) => (y) { y = Neg(x) }", "F (x) => (y) { y = Relu(x) }"
    proto = parse("t = l.F(x) y = l.F(t)", *functions)
    for overload, function, call in zip("ab", proto.functions, proto.graph.node, strict=True):
        function.overload = call.overload = overload
    assert_same(run(load, proto), [np.maximum(-X, 0)])


@both_ways
def test_a_graph_that_is_passed_to_a_function_keeps_its_own_names(load):
    proto = parse(
        f"y = l.F <b = {branch('r = Neg(k)')}> (x, yes)",
        "F <b> (k, c) => (y) { y = If <then_branch: graph = @b, else_branch: graph = @b> (c) }",
    )
    assert_same(run(load, proto), [F32([-5, -7])])


@both_ways
def test_a_shape_that_can_be_overridden_is_not_relied_on(load):
    main = "g (float[2] x, int64[2] to = {1, 2}) => (float[M, N] y)"
    proto = parse("t = Reshape(x, to) s = Cast <to = 6> (t) y = AscendDequant(s, words)", main=main)
    proto.graph.initializer.append(onnx.numpy_helper.from_array(np.float16([2, 4]), "words"))
    assert_same(run(load, proto), [F32([[-200, 12]])])
    with pytest.raises(Exception, match="AscendDequant"):  # one channel, and two scales
        run(load, proto, to=np.array([2, 1]))


def tower(levels, step):
    """F0 calls F1 as `step` says, and so on."""
    calls = (f"F{i} (x) => (y) {{ {step.replace('F', f'l.F{i + 1}')} }}" for i in range(levels))
    return parse("y = l.F0(x)", *calls, f"F{levels} (x) => (y) {{ y = Neg(x) }}")


def nested_subgraphs(levels):
    then = "b () => (float[2] r) {{ r = l.F{}(x, c) }}"
    step = "F{} (x, c) => (y) {{ y = If <then_branch = {}, else_branch = {}> (c) }}"
    calls = (step.format(i, then.format(i + 1), branch("r = Abs(x)")) for i in range(levels))
    return parse("y = l.F0(x, yes)", *calls, f"F{levels} (x, c) => (y) {{ y = Neg(x) }}")


def doubling_graphs(levels):
    """Each function passes on a graph that holds the one it was given twice."""
    twice = branch("r = If <then_branch: graph = @b, else_branch: graph = @b> (c)")
    calls = (f"F{i} <b> (c) => (y) {{ y = l.F{i + 1} <b = {twice}> (c) }}" for i in range(levels))
    last = "(c) => (y) { y = If <then_branch: graph = @b, else_branch: graph = @b> (c) }"
    return parse(f"y = l.F0 <b = {branch('r = Neg(x)')}> (yes)", *calls, f"F{levels} <b> {last}")


@both_ways
def test_nesting_up_to_the_limits(load):
    assert_same(run(load, tower(99, "y = F(x)")), [-X])
    assert_same(run(load, nested_subgraphs(5)), [-X])


def test_the_deepest_subgraphs_can_be_read_again(tmp_path):
    """They are not run, as older releases of ONNX Runtime take exponential time to load them."""
    proto = nested_subgraphs(30)
    proto.graph.node.append(node("AscendQuant", "x", "codes", scale=1.0, offset=0.0))
    foothill.onnx.convert(proto.SerializeToString(), tmp_path / "out.onnx")
    assert str(onnx.load(tmp_path / "out.onnx")).count('op_type: "If"') == 30


UNBOUNDED = {
    "'F' calls itself$": parse("y = l.F(x)", "F (x) => (y) { y = l.F(x) }"),
    "calls itself through": parse(
        "y = l.F(x, yes)",
        f"F (x, c) => (y) {{ y = {either('r = l.G(x, c)')} (c) }}",
        "G (x, c) => (y) { y = l.F(x, c) }",
    ),
    "'Default' calls itself": parse(
        "y = l.Default(yes)",
        f"Default <b: graph = {branch('r = l.Default(c)')}> (c) => (y)"
        "{ y = If <then_branch: graph = @b, else_branch: graph = @b> (c) }",
    ),
    "'F21' would have over 1048576 nodes": tower(40, "t = F(x) y = F(t)"),
    "would have over 1048576 nodes": doubling_graphs(25),
    "over 100 deep": tower(100, "y = F(x)"),
}


@cases("reason", UNBOUNDED)
def test_unbounded_functions_are_refused_even_without_ascend_nodes(reason):
    for load in session, converted, lambda proto: foothill.onnx.inspect(proto.SerializeToString()):
        with pytest.raises(ValueError, match=reason):
            load(UNBOUNDED[reason])


MALFORMED = {
    "subgraphs over 30 deep": nested_subgraphs(31),
    "'Half' is defined twice": parse("y = l.Half(x)", HALF, HALF),
    "'y' is defined twice": parse("y = Neg(x) y = Abs(x)"),
    "'k' is defined twice": parse("k = Neg(x) y = Abs(k)"),
    "'t' is read where nothing": parse("y = Neg(t)"),
    "'k' is read where nothing": parse(f"y = {either('r = Neg(k) k = Neg(x)')} (yes)"),
    "'k' is read in function 'F'": parse("y = l.F(x)", "F (x) => (y) { y = Add(x, k) }"),
    "more inputs or outputs": parse("y = l.Half(x, x)", HALF),
    "'a' outside a function": parse(f"y = {LEAKY} (x)"),
    "part of a cycle": parse("t = Neg(y) y = Neg(t)"),
    "imports opset 4294967296": parse("y = l.Half(x)", HALF, opsets='"": 4294967296'),
    "Softmax.* opset 11 in function 'F'": parse(
        "y = l.F(x)", "F (x) => (y) { y = Softmax(x) }", opsets='"": 11'
    ),
}


@cases("reason", MALFORMED)
def test_a_malformed_scope_is_refused(reason):
    with pytest.raises(ValueError, match=reason):
        run(session, MALFORMED[reason])
