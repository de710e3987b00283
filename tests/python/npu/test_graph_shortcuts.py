"""A replay skips the Python of a translation that only calls Foothill, with the same results."""

import pytest
import torch
from torch.utils._pytree import tree_leaves

import foothill.npu
from foothill.npu._operators import translation
from support import cases

from .calls import allow_nd_weights
from .helpers import find, on_npu
from .operators import CALLS, CALLS_ON_950
from .test_graphs import capture
from .test_tracing import assert_equal, each


@pytest.fixture
def translated(monkeypatch):
    """The names of the operators whose translations run."""
    names, call = [], translation.Operator._call

    def counted(self, arguments):
        names.append(self.name)
        return call(self, arguments)

    monkeypatch.setattr(translation.Operator, "_call", counted)
    return names


def change(tensor):
    """Gives other values that are as legal: wide integers shrink, and anything else rotates."""
    bits = tensor.view(getattr(torch, f"int{8 * tensor.itemsize}"))
    values = bits.cpu()
    if tensor.dtype in (torch.int32, torch.int64):
        bits.copy_(values - (values > 1).int())
    else:
        bits.copy_(values.roll(1))
    if tensor.is_floating_point() and tensor.itemsize > 1:
        tensor.mul_(0.5)


@allow_nd_weights
@cases("poison", [False, True])
@cases("name", CALLS | CALLS_ON_950)
def test_a_replay_on_new_values_gives_what_a_call_does(name, poison):
    foothill.npu.install(poison=poison, soc="ascend910b" if name in CALLS else "ascend950")
    call = (CALLS_ON_950 | CALLS)[name]
    op, static, fresh = find(name), on_npu(call), on_npu(call)
    graph, results = capture(lambda: op(**static))
    for tensor in tree_leaves([static, fresh]):
        if isinstance(tensor, torch.Tensor):
            change(tensor)
    graph.replay()
    for got, want in zip(
        tree_leaves([results, static]), tree_leaves([op(**fresh), fresh]), strict=True
    ):
        if isinstance(got, torch.Tensor):
            assert_equal(
                *each(lambda y: y.cpu().contiguous().flatten().view(torch.uint8), (got, want))
            )


def linear(x, weight, scale, dtype):
    q, per_token = torch.ops.npu.npu_dynamic_quant(x)
    options = dict(pertoken_scale=per_token) if dtype == torch.bfloat16 else {}
    return torch.ops.npu.npu_quant_matmul(q, weight, scale, output_dtype=dtype, **options)


@cases(("dtype", "repeated"), [(torch.bfloat16, []), (torch.float16, ["npu_quant_matmul"])])
def test_only_a_translation_that_computes_with_torch_runs_again(translated, dtype, repeated):
    """Without a scale per token, torch cuts `scale` to the 19 bits that a chip keeps."""
    x, scale = torch.randn(2, 32).half().npu(), torch.rand(8).npu()
    operands = x, torch.randint(-9, 9, (32, 8), dtype=torch.int8).npu(), scale, dtype
    with torch.device("npu"):  # a function mode of the caller's
        graph, y = capture(linear, *operands)
    x.neg_(), scale.mul_(3)
    translated.clear()
    graph.replay()
    assert translated == repeated
    assert_equal(y, linear(*operands))


def test_a_replay_follows_a_storage_that_has_moved():
    x = torch.randn(2, 32).half().npu()
    graph, results = capture(torch.ops.npu.npu_dynamic_quant, x)
    torch.neg(torch.randn(2**12, 32).half().npu(), out=x.resize_(0))
    graph.replay()
    assert_equal(results, torch.ops.npu.npu_dynamic_quant(x[:2]))


def test_a_result_may_grow_during_the_capture():
    def padded(x):
        y = (x * 2).resize_(100, 16)
        y[4:] = 1
        return y

    graph, y = capture(padded, x := torch.randn(4, 16).npu())
    x.neg_()
    graph.replay()
    assert_equal(y, padded(x))


def test_a_replay_refuses_a_bad_table_under_the_operators_name():
    token, cache = torch.ones(1, 1, 16).half().npu(), torch.zeros(1, 4, 1, 16).half().npu()
    operands = token, token, cache, cache.clone(), (slots := torch.tensor([1]).npu())
    graph, _ = capture(lambda: torch.ops.npu.npu_scatter_pa_kv_cache(*operands, cache_mode="Norm"))
    slots.fill_(4)
    with pytest.raises(RuntimeError, match="npu_scatter_pa_kv_cache: slot_mapping"):
        graph.replay()
