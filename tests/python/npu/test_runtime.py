"""torch.npu: the chip that it reports, streams, events and graphs."""

import time
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch

import foothill.npu
from support import cases


def capture(function, *inputs):
    graph = torch.npu.NPUGraph()
    with torch.npu.graph(graph, capture_error_mode="thread_local", auto_dispatch_capture=True):
        return graph, function(*inputs)


def on_npu(*values, dtype=torch.float32):
    return torch.tensor(values, dtype=dtype, device="npu")


@cases(
    "soc, name, versions",
    [
        ("ascend310p", "Ascend310P", range(200, 206)),
        ("ascend910b", "Ascend910B", range(220, 226)),
        ("Ascend910B4", "Ascend910B", range(220, 226)),
        ("ascend910_93", "Ascend910_", range(250, 256)),
        ("ascend950", "Ascend950", [260]),
        ("Ascend910_9599", "Ascend950", [260]),
    ],
)
def test_the_chip_is_reported(soc, name, versions):
    foothill.npu.install(soc)
    assert torch.npu.get_device_name(0)[:10] == name
    assert torch.npu.get_soc_version() in versions


def test_there_is_one_device():
    import torch_npu

    assert torch_npu.npu is torch.npu
    assert torch.npu.is_available() and torch.npu.device_count() == 1
    for device in 0, "npu", "npu:0", torch.device("npu:0"):
        torch.npu.set_device(device)
        with torch.npu.device(device):
            assert torch.npu.current_device() == 0
    with pytest.raises(RuntimeError, match="device must be npu:0"):
        torch.npu.set_device(1)
    with pytest.raises(ValueError, match="device must be an npu device"):
        torch.npu.synchronize("cpu")


def test_housekeeping_changes_no_value(monkeypatch):
    x = on_npu(1, 2)
    monkeypatch.setattr(torch.npu.config, "allow_internal_format", False)
    torch.npu.set_compile_mode(jit_compile=False)
    torch.npu.synchronize()
    torch.npu.empty_cache()
    torch.npu.reset_peak_memory_stats()
    assert x.tolist() == [1, 2] and not torch.npu.config.allow_internal_format


def test_the_random_state_can_be_restored():
    state = torch.npu.get_rng_state()
    first = torch.rand(4, device="npu")
    torch.npu.set_rng_state(state)
    assert torch.rand(4, device="npu").equal(first)


def test_each_thread_has_a_current_stream():
    default, side = torch.npu.default_stream(), torch.npu.Stream()
    with pytest.raises(KeyError), torch.npu.stream(side), torch.npu.stream(None):
        assert torch.npu.current_stream() is side
        with ThreadPoolExecutor(1) as pool:
            assert pool.submit(torch.npu.current_stream).result() is default
        raise KeyError
    assert torch.npu.current_stream() is default
    with pytest.raises(TypeError, match=r"stream must be a torch\.npu\.Stream"):
        torch.npu.set_stream(0)


def test_work_is_handed_between_streams():
    x, side = on_npu(1, 2), torch.npu.Stream()
    ready = torch.npu.current_stream().record_event()
    with torch.npu.stream(side):
        side.wait_event(ready)
        y = x * 2
        x.record_stream(side)
    torch.npu.current_stream().wait_stream(side)
    assert ready.query() and side.query() and y.tolist() == [2, 4]


def test_events_measure_milliseconds():
    start, end = torch.npu.Event(enable_timing=True), torch.npu.Event(enable_timing=True)
    before = time.perf_counter()
    start.record()
    with pytest.raises(RuntimeError, match="record"):
        start.elapsed_time(end)
    time.sleep(0.01)
    end.record()
    end.synchronize()
    assert 10 <= start.elapsed_time(end) <= 1000 * (time.perf_counter() - before)


def layer(x):
    left, right = (x.reshape(2, 2) * 2).chunk(2)
    left += torch.arange(2, device=x.device)
    total = torch.zeros(2, device=x.device)
    total.add_(left[0]).add_(right[0].flip(0))
    return total, *torch.add(x, 1, out=x.new_empty(0)).max(0), x.t().contiguous()[1:]


@cases("mode", [torch.enable_grad, torch.inference_mode])
def test_a_graph_replays_on_new_data(mode):
    with mode():
        x = on_npu(1, 2, 3, 4)
        graph, outputs = capture(layer, x)
    for values in [4.0, 9, 2, 0], [-1.0, 5, 7, 3]:
        with mode():
            x.copy_(torch.tensor(values))
        graph.replay()
        assert [t.tolist() for t in outputs] == [t.tolist() for t in layer(torch.tensor(values))]


def test_a_graph_replays_operators_on_new_groups():
    def quantize(x, h, scale, counts):
        grouped = {"weight_scale": scale, "group_index": counts, "quant_mode": 1}
        return (
            *torch.ops.npu.npu_dynamic_quant(x),
            *torch.ops.npu.npu_dequant_swiglu_quant(h, activation_scale=x[:, 0].float(), **grouped),
        )

    def draw(*counts):
        h = torch.randint(-9, 9, (4, 64), dtype=torch.int32)
        inputs = torch.randn(4, 32).half(), h, torch.rand(2, 64), torch.tensor(counts)
        return [tensor.npu() for tensor in inputs]

    torch.manual_seed(0)
    static, fresh = draw(1, 3), draw(3, 1)
    graph, outputs = capture(quantize, *static)
    torch._foreach_copy_(static, fresh)
    graph.replay()
    assert [t.tolist() for t in outputs] == [t.tolist() for t in quantize(*fresh)]


@cases("poison, unwritten", [(False, "[0.0]"), (True, "[nan]")])
def test_capturing_has_no_effect(poison, unwritten):
    foothill.npu.install(poison=poison)
    counter = on_npu(5)
    graph, doubled = capture(lambda: counter.add_(1).add_(1) * 2)
    assert (counter.item(), str(doubled.tolist())) == (5, unwritten)
    graph.replay()
    graph.replay()
    assert (counter.item(), doubled.item()) == (9, 18)


def test_a_graph_holds_memory_and_not_tensors():
    x, factor, calls = on_npu(1, 2), torch.tensor(3.0), torch.zeros(1)
    memory = x.view(2)
    graph, (y, _) = capture(lambda: (x * factor, calls.add_(1)))
    x.set_(on_npu(7, 7))
    factor.fill_(100)
    memory[0] = 10
    graph.replay()
    assert (y.tolist(), calls.item()) == ([30, 6], 1)


def test_a_graph_draws_new_random_numbers():
    graph, noise = capture(lambda: torch.rand(8, device="npu"))
    graph.replay()
    first = noise.clone()
    graph.replay()
    assert not noise.equal(first)


def test_compiled_code_can_be_captured():
    compiled = torch.compile(lambda x: x * x + 1, backend="aot_eager", fullgraph=True)
    x = on_npu(1, 2)
    graph, y = capture(compiled, x)
    x.fill_(3)
    graph.replay()
    assert y.tolist() == [10, 10]


@cases("mode", [torch.enable_grad, torch.inference_mode])
@pytest.mark.parametrize(
    "code", ["x[0].item()", "x.cpu()", "x.tolist()", "x[x > 1]", "torch.npu.synchronize()"]
)
def test_the_host_cannot_wait_during_capture(code, mode):
    x, graph = on_npu(1, 2), torch.npu.NPUGraph()
    with pytest.raises(RuntimeError, match=r"host.*wait"), mode(), torch.npu.graph(graph):
        assert torch.npu.is_current_stream_capturing()
        x += 1
        eval(code)
    assert x.tolist() == [1, 2] and not torch.npu.is_current_stream_capturing()
    with pytest.raises(RuntimeError, match="has not been captured"):
        graph.replay()


def test_misuse_of_a_graph_is_refused():
    graph, _ = capture(torch.neg, on_npu(1))
    with pytest.raises(RuntimeError, match="captured already"):
        graph.capture_begin()
    graph.reset()
    with pytest.raises(ValueError, match="capture_error_mode must be one of"):
        graph.capture_begin(capture_error_mode="strict")
    with pytest.raises(RuntimeError, match="capture_begin was not called"):
        graph.capture_end()
    with pytest.raises(RuntimeError, match="under way"):
        capture(graph.capture_begin)
