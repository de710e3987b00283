"""Foothill's functions under torch.compile and torch.export."""

import re
import subprocess
import sys

import ml_dtypes
import numpy as np
import pytest
import torch
from torch._dynamo.testing import CompileCounterWithBackend
from torch._inductor.utils import run_and_get_code

import foothill
from ops.every import every_call_in_place, first_calls
from support import BF16, I8, assert_same, cases, map_arrays, signed
from support.tensors import to_numpy, to_torch
from support.tracing import compiled

pytestmark = pytest.mark.usefixtures("fresh_dynamo")


def half(*shape):
    return to_torch(signed(shape, BF16))


def slow(*values, **options):
    return pytest.param(*values, marks=pytest.mark.exhaustive, **options)


@first_calls
def test_compiled_calls_give_the_same_bits(op, args):
    function, tensors = op.function, map_arrays(to_torch, args)
    result = compiled(lambda: function(**tensors))()
    if op.mutated:
        result = tuple(tensors[name] for name in op.mutated)
    assert_same(to_numpy(result), op(**args))


@first_calls
def test_opcheck(op, args):
    calls = []

    class Recorder(torch.overrides.TorchFunctionMode):
        def __torch_function__(self, func, types, args=(), kwargs=None):
            if getattr(func, "namespace", None) == "foothill":
                calls.append((func, args))
            return func(*args, **(kwargs or {}))

    tensors = map_arrays(to_torch, args)
    with Recorder():
        op(**tensors)
    ((overload, arguments),) = calls
    assert set(torch.library.opcheck(overload, arguments).values()) == {"SUCCESS"}


@cases("imports", ["foothill, torch", slow("torch, foothill")])
def test_the_first_call_may_be_a_compiled_one(imports):
    program = f"""
import {imports}
torch._dynamo.config.error_on_recompile = True
f = torch.compile(foothill.dynamic_quant, fullgraph=True, dynamic=True, backend="eager")
print([f(torch.ones(rows, 2).half())[0].sum().item() for rows in (3, 4)])
"""
    ran = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert ran.stdout == "[762, 1016]\n", ran.stderr


def gated_layer(x, w, w_scale):
    codes, scale, _ = foothill.dynamic_quant(x * 2)
    product = foothill.quant_matmul(codes, w)
    y, y_scale = foothill.dequant_swiglu_quant(
        product, weight_scale=w_scale, activation_scale=scale, quant_mode="dynamic"
    )
    return y * y_scale[:, None]


@cases("backend", ["aot_eager", slow("inductor")])
@torch._dynamo.config.patch(error_on_recompile=True)
def test_one_graph_serves_every_size(backend):
    layer = compiled(gated_layer, backend)
    for tokens, k, n in (3, 40, 12), (17, 24, 38):
        args = half(tokens, k), to_torch(signed((k, n), I8)), torch.full((n,), 1e-3)
        assert torch.equal(layer(*args), gated_layer(*args))


def test_inductor_calls_the_operators():
    """With nothing of torch's between the calls, it has no C++ to compile."""

    def product(x, w):
        return foothill.quant_matmul(foothill.dynamic_quant(x)[0], w)

    args = half(3, 40), to_torch(signed((40, 12), I8))
    assert torch.equal(compiled(product, "inductor")(*args), product(*args))


@every_call_in_place
def test_inductor_does_not_copy_a_mutated_input(op, args):
    function, tensors = op.function, map_arrays(to_torch, args)
    _, (code,) = run_and_get_code(compiled(lambda: function(**tensors), "inductor"))
    assert_same(to_numpy(tuple(tensors[name] for name in op.mutated)), op(**args))
    assert f"torch.ops.foothill.{op}" in code
    assert not re.search(r"empty_strided\w*\(", code), "a buffer was allocated"


def test_a_padded_length_stays_symbolic():
    counter = CompileCounterWithBackend("aot_eager")
    padded = compiled(lambda q: foothill.la_preprocess(q, q, q, align_len=8)[0].shape[2], counter)
    assert [padded(half(2, tokens, 3, 4)) for tokens in (9, 16, 17)] == [16, 16, 24]
    assert counter.frame_count == 1


def test_ways_to_spell_a_dtype():
    spellings = torch.float8_e5m2, 35, ml_dtypes.float8_e5m2, np.dtype("float8_e5m2")
    results = compiled(lambda x: [foothill.dynamic_quant(x, dst_type=d)[0] for d in spellings])
    assert [y.dtype for y in results(half(2, 4))] == [torch.float8_e5m2] * 4


def test_a_numpy_number_as_an_attribute_breaks_the_graph():
    x = half(4, 6)
    y = torch.compile(foothill.swiglu, backend="eager")(x, dim=np.int64(0))
    assert torch.equal(y, foothill.swiglu(x, dim=0))


def test_attributes_may_change_between_calls():
    def clamped(x, mode, limit):
        return foothill.dequant_swiglu_quant(x, swiglu_mode=mode, clamp_limit=limit)[0]

    function, x = compiled(clamped), half(3, 8)
    for mode, limit in (2, 1.5), (2, 4.0), (3, 4.0):
        assert torch.equal(function(x, mode, limit), clamped(x, mode, limit))


def test_results_do_not_require_grad():
    x = torch.nn.Parameter(torch.ones(3))
    assert not compiled(foothill.foreach_expm1)([x])[0].requires_grad


def test_out_is_filled():
    x = half(3, 8)
    out = torch.zeros(3, 8, dtype=torch.int8), torch.zeros(3), None
    compiled(foothill.dynamic_quant)(x, out=out)
    assert_same(to_numpy(out), to_numpy(foothill.dynamic_quant(x)))


def test_in_place():
    x = [torch.ones(3), torch.zeros(2)]
    compiled(lambda x: foothill.foreach_expm1(x, out=x))(x)
    torch.testing.assert_close(x, [torch.ones(3).expm1(), torch.zeros(2)])


@cases(
    "call",
    [
        lambda x, y: foothill.dynamic_quant(x, is_symmetrical=None),
        slow(lambda x, y: foothill.dynamic_quant(x.float())),
        slow(lambda x, y: foothill.foreach_expm1([x], out=[y[0]])),
        lambda x, y: foothill.foreach_expm1([x, x], out=[y, y]),
        slow(lambda x, y: foothill.foreach_expm1([y[:2]], out=[y[1:]])),
    ],
)
def test_a_refusal_is_the_eager_one(call):
    args = half(3, 4), half(3, 4)
    with pytest.raises((ValueError, TypeError)) as eager:
        call(*args)
    with pytest.raises(eager.type, match=f"^{re.escape(str(eager.value))}"):
        torch.compile(call, backend="eager")(*args)


def test_a_refusal_in_a_full_graph_gives_its_reason():
    with pytest.raises(Exception, match=r"foreach_expm1: out\[0\] must not require grad"):
        compiled(foothill.foreach_expm1)([torch.ones(3)], out=[torch.zeros(3, requires_grad=True)])


def test_a_packed_weight_runs_outside_the_graph():
    x, w = signed((3, 8), I8), signed((8, 5), I8)
    packed = foothill.pack_weight(w)

    def product(x):
        return foothill.quant_matmul(x, packed) + 1

    with pytest.raises(Exception, match=r"quant_matmul: .* not a PackedWeight"):
        compiled(product)(to_torch(x))
    y = torch.compile(product, backend="aot_eager")(to_torch(x))
    assert_same(to_numpy(y), x.astype(np.int32) @ w + 1)


def test_export():
    class Quantizer(torch.nn.Module):
        def forward(self, x):
            return foothill.dynamic_quant(x, dst_type="int4")[0]

    rows = {"x": {0: torch.export.Dim("rows")}}
    program = torch.export.export(Quantizer(), (half(3, 8),), dynamic_shapes=rows)
    assert torch.equal(program.module()(half(7, 8)), Quantizer()(half(7, 8)))
