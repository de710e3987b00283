"""Tracers other than Dynamo record a call or refuse it, and make an eager call's checks."""

import contextlib
import io
import random

import numpy as np
import pytest
import torch
from torch._subclasses import FakeTensorMode
from torch.autograd import forward_ad
from torch.fx.experimental.proxy_tensor import make_fx
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_map_only

import foothill
from ops.every import every_call
from support import F16, I8, assert_same, cases, map_arrays, members, signed
from support.tensors import to_numpy, to_torch
from support.tracing import jit_trace

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::FutureWarning")


TRACERS = {
    "jit": jit_trace,
    "real": lambda function, *example: make_fx(function)(*example),
    "pre_dispatch": lambda function, *example: make_fx(function, pre_dispatch=True)(*example),
    "symbolic": lambda function, *example: make_fx(function, tracing_mode="symbolic")(*example),
}
tracers = pytest.mark.parametrize("tracer", TRACERS.values(), ids=TRACERS.keys())


def half(*shape, seed=0):
    return to_torch(signed(shape, F16, seed))


class Quantizer(torch.nn.Module):
    def forward(self, x):
        return foothill.dynamic_quant(x)[0] + x.to(torch.int8)


@tracers
def test_the_call_is_recorded(tracer):
    other = half(5, 6)
    assert torch.equal(tracer(Quantizer(), half(3, 8))(other), Quantizer()(other))


@every_call
def test_the_jit_tracer_records_every_operator(op, args):
    name, value = next(iter(map_arrays(to_torch, args).items()))
    rest = map_arrays(to_torch, args)

    def call(*first):
        result = op(**rest | {name: list(first) if isinstance(value, list) else first[0]})
        return tuple(y for y in members(result) if y is not None)

    graph = jit_trace(call, *(torch.zeros_like(x) for x in members(value)))
    want = tuple(y for y in members(op(**args)) if y is not None)
    assert_same(to_numpy(graph(*members(value))), want)


@tracers
def test_a_write_to_out_is_recorded(tracer):
    def in_place(x):
        y = [x.clone()]
        foothill.foreach_expm1(y, out=y)
        return y[0]

    other = half(3, 8, seed=1)
    assert torch.equal(tracer(in_place, half(3, 8))(other), in_place(other))


CODES, WEIGHT = signed((3, 8), I8), signed((8, 8), I8)


@tracers
@pytest.mark.parametrize(
    "call",
    [
        lambda x: foothill.quant_matmul(x, foothill.pack_weight(WEIGHT)),
        lambda x: foothill.quant_matmul(x, WEIGHT),
        lambda x: foothill.quant_matmul(CODES, WEIGHT, out=x.int()),
        lambda x: foothill.quant_matmul(x, x.T, out=np.empty((3, 3), np.int32)),
    ],
)
def test_what_would_be_a_constant_is_refused(tracer, call):
    with pytest.raises(TypeError, match="quant_matmul: only torch tensors can be traced"):
        tracer(call, to_torch(CODES))


def test_the_jit_tracer_does_not_freeze_a_size():
    with pytest.raises(TypeError, match="ascend_quant: scale must not be a tensor or a traced"):
        jit_trace(lambda x: foothill.ascend_quant(x, scale=x.shape[0], offset=0.0), half(3, 8))


def test_the_older_onnx_exporter_is_refused():
    with pytest.raises(TypeError, match=r"dynamic_quant: torch\.onnx\.export needs dynamo=True"):
        torch.onnx.export(Quantizer(), (half(3, 8),), io.BytesIO(), dynamo=False)


@pytest.mark.parametrize(
    "transform",
    [
        lambda f, x: torch.fx.symbolic_trace(f),
        lambda f, x: torch.vmap(f)(x),
        lambda f, x: torch.func.grad(f)(x),
        lambda f, x: torch.func.jvp(f, (x,), (x,)),
        lambda f, x: torch.func.functionalize(f)(x),
    ],
)
def test_transforms_that_hide_the_memory_are_refused(transform):
    with pytest.raises((TypeError, ValueError), match="swiglu: x must"):
        transform(lambda x: foothill.swiglu(x).sum(), torch.ones(3, 8))


def test_a_result_has_no_tangent():
    with forward_ad.dual_level():
        y = foothill.swiglu(forward_ad.make_dual(half(3, 8), half(3, 8)))
        assert forward_ad.unpack_dual(y).tangent is None


class FunctionMode(TorchFunctionMode):
    def __init__(self):
        self.seen = []

    def __torch_function__(self, func, types, args=(), kwargs=None):
        self.seen.append(str(func))
        return func(*args, **(kwargs or {}))


class DispatchMode(TorchDispatchMode):
    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        return func(*args, **(kwargs or {}))


def test_a_function_mode_sees_the_call_and_nothing_else():
    x = half(3, 8)
    with FunctionMode() as mode:
        foothill.swiglu(x)
    assert mode.seen == ["foothill.swiglu.default"]


def test_a_default_device_leaves_the_call_eager(monkeypatch):
    monkeypatch.setattr("foothill._torch.trace", None)
    with torch.device("cpu"):
        assert foothill.swiglu(half(3, 8)).shape == (3, 4)


@cases("mode", [FunctionMode, DispatchMode])
def test_a_mode_that_records_nothing_takes_any_array(mode):
    x = to_torch(CODES)
    with mode():
        y = foothill.quant_matmul(x, foothill.pack_weight(WEIGHT))
    assert_same(to_numpy(y), CODES.astype(np.int32) @ WEIGHT)


def outcome(mode, name, args):
    """The refusal, or else the dtypes and the shapes of the result."""
    context = mode()
    if mode is FakeTensorMode:
        args = tree_map_only(torch.Tensor, context.from_tensor, args)
    try:
        with context:
            result = getattr(foothill, name)(**args)
    except (ValueError, TypeError) as refusal:
        return type(refusal), str(refusal)
    return [y is not None and (y.dtype, y.shape) for y in members(result)]


def assert_as_eager(name, **args):
    want = outcome(contextlib.nullcontext, name, args)
    for mode in FunctionMode, DispatchMode, FakeTensorMode:
        assert outcome(mode, name, args) == want, (mode, args)
    return want


ODD_VALUES = [None, True, 0, 2, -1, 2**70, 1.0, 0.5, "2", "int8", "rint", b"int8", (), [1], 1j]
ODD_VALUES += [np.True_, np.int64(2), np.float32(1), np.array(2), np.int8, int, torch.int8]


@cases(
    ("name", "parameter"),
    [
        *(("dynamic_quant", p) for p in ["is_symmetrical", "dst_type", "quant_mode", "soc"]),
        *(("dequant_swiglu_quant", p) for p in ["swiglu_mode", "clamp_limit"]),
    ],
)
def test_attributes_are_read_as_in_an_eager_call(name, parameter):
    for value in ODD_VALUES:
        assert_as_eager(name, x=half(2, 8), **{parameter: value})


def test_inputs_are_read_as_in_an_eager_call():
    x, smooth = half(2, 8), half(8)
    for value in None, 1, "x", [smooth], (smooth,), smooth, smooth.float(), smooth[:3]:
        assert_as_eager("dynamic_quant", x=x, smooth_scales=value)
        assert_as_eager("dynamic_quant", x=value, smooth_scales=smooth)
        assert_as_eager("foreach_expm1", x=value)
        assert_as_eager("foreach_expm1", x=[x, value])
    assert_as_eager("dynamic_quant", x=x, quant_mode="pertensor", soc="ascend910b")


@cases("x", [torch.ones(2, 2).to_sparse(), torch.ones(2, dtype=torch.complex64).conj().imag])
def test_a_tensor_that_cannot_be_read_is_refused_under_a_mode(x):
    want = outcome(contextlib.nullcontext, "foreach_expm1", dict(x=[x]))
    assert outcome(DispatchMode, "foreach_expm1", dict(x=[x])) == want


def test_out_is_checked_as_in_an_eager_call():
    x, y, scale = half(3, 8), torch.empty(3, 8, dtype=torch.int8), torch.empty(3)
    for out in [
        y,
        (y, scale),
        (y, scale, None),
        [y, scale, None],
        (y, None, None),
        (y, scale, scale),
        (y, scale, scale.clone()),
        (y, [scale], None),
        (y, scale.half(), None),
        (y[:2], scale, None),
        (y[0].expand(3, 8), scale, None),
        (y.as_strided((3, 8), (4, 1)), scale, None),
        (y, scale.clone().requires_grad_(), None),
        (x.view(torch.int8)[:, :8], scale, None),
    ]:
        for symmetric in True, False:
            assert_as_eager("dynamic_quant", x=x, is_symmetrical=symmetric, out=out)

    a, b, c = half(4, 4), half(4, 4), half(4, 4)
    for out in a, [a], [a, b], (a, b), [b, c], [a, a], [a, None], [a[:], b[:]], [a.T, b], [[a], b]:
        assert_as_eager("foreach_expm1", x=[a, b], out=out)
    assert_as_eager("swiglu", x=a, out=[b[:, :2]])


def test_blocks_of_one_matrix_overlap_as_in_an_eager_call():
    matrix, rng = half(6, 8), random.Random(0)

    def block():
        row, column = rng.randrange(5), rng.randrange(6)
        return matrix[row : row + 2, column : column + 3]

    refused = []
    for _ in range(60):
        args = dict(x=[block()], out=[block()])
        refused.append(isinstance(assert_as_eager("foreach_expm1", **args), tuple))
    assert 10 < sum(refused) < 50


def test_out_may_be_an_inference_tensor_under_a_mode():
    class Passing(torch.overrides.TorchFunctionMode):
        def __torch_function__(self, func, types, args=(), kwargs=None):
            return func(*args, **(kwargs or {}))

    with torch.inference_mode():
        out = torch.zeros(1)
    with Passing():
        foothill.swiglu(torch.tensor([40.0, 2.0]), out=out)
    assert out.tolist() == [80]
