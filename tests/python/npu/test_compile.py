"""torch.compile on npu tensors."""

import sys

import pytest
import torch

from support import cases

from .helpers import on_npu
from .operators import CALLS
from .test_device import assert_like, sample

pytestmark = pytest.mark.usefixtures("fresh_dynamo")


@cases("backend", ["aot_eager", "inductor"])
def test_one_compiled_graph_serves_every_size(backend):
    side = torch.npu.Stream()

    def function(x):
        event = torch.npu.current_stream().record_event()
        with torch.npu.stream(side):
            torch.npu.current_stream().wait_event(event)
            y = x.sin() + torch.arange(x.shape[1], device=x.device) + torch.ones(1).to(x.device)
        y[0].mul_(2)
        return y.t().softmax(0) @ x

    compiled = torch.compile(function, backend=backend, fullgraph=True, dynamic=True)
    for shape, stance in ((3, 5), "default"), ((6, 4), "fail_on_recompile"):
        cpu, npu = sample(*shape).requires_grad_(), sample(*shape).npu().requires_grad_()
        with torch.compiler.set_stance(stance):
            results = compiled(npu), function(cpu)
        assert_like(*results)
        torch.autograd.backward([result.square().sum() for result in results])
        assert_like(npu.grad, cpu.grad)


def test_kernels_are_not_compiled_after_a_graph_break():
    graphs = []

    def function(x):
        return x.tolist()

    compiled = torch.compile(function, backend=lambda graph, _: graphs.append(graph) or graph)
    assert compiled(torch.tensor([0.5, 1.5]).npu()) == [0.5, 1.5]
    assert graphs == []


def torchair_backend():
    import torchair

    config = torchair.CompilerConfig()
    config.mode = "reduce-overhead"
    config.debug.aclgraph.disable_reinplace_inplaceable_ops_pass = True
    return {"backend": torchair.get_npu_backend(compiler_config=config)}


@pytest.mark.parametrize(
    "options",
    [dict, lambda: {"mode": "reduce-overhead"}, lambda: {"backend": "npu"}, torchair_backend],
    ids=["default", "reduce-overhead", "npu", "torchair"],
)
def test_a_cache_is_written_where_it_lies(options):
    write = torch.ops.npu.npu_scatter_pa_kv_cache
    got, want = (on_npu(CALLS["npu_scatter_pa_kv_cache"]) for _ in range(2))
    assert got["key_cache"].data_ptr() != want["key_cache"].data_ptr()
    compiled = torch.compile(lambda args: write(**args), fullgraph=True, **options())
    torch.npu.reset_accumulated_memory_stats()
    compiled(got)
    assert torch.npu.memory_stats()["allocated_bytes.all.allocated"] < got["key_cache"].nbytes
    write(**want)
    assert all(got[name].equal(want[name]) for name in ("key_cache", "value_cache"))


@cases("backend", ["aot_eager", "inductor"])
def test_the_runtime_can_be_asked_in_compiled_code(backend):
    def function(x):
        with torch.npu.device(x.device), torch.autocast("npu", torch.bfloat16):
            event, side = torch.npu.Event(), torch.npu.Stream()
            event.record()
            side.wait_stream(torch.npu.default_stream())
            torch.npu.synchronize()
            count = torch.npu.device_count() + torch.npu.current_device()
            return x @ x * count + torch.npu.is_current_stream_capturing()

    x = sample(3, 3).npu()
    assert torch.compile(function, backend=backend, fullgraph=True)(x).equal(function(x))


def test_the_options_of_ascends_compilers_are_accepted():
    from torchair.configs.compiler_config import CompilerConfig
    from torchair.core.utils import logger

    torchair = sys.modules["torchair"]
    assert torchair.CompilerConfig is CompilerConfig and torchair.logger is logger
    double = torch.compile(lambda x: x * 2, options={"npu_backend": "mlir"})
    assert double(torch.ones(1).npu()).item() == 2
