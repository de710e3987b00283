"""NPUGraph: capture, replay, task groups and pauses."""

import copy

import pytest
import torch
from torch import nn

import foothill
import foothill.npu
from support import cases


def capture(function, *inputs):
    graph = torch.npu.NPUGraph()
    with torch.npu.graph(graph, capture_error_mode="thread_local", auto_dispatch_capture=True):
        return graph, function(*inputs)


def on_npu(*values, dtype=torch.float32):
    return torch.tensor(values, dtype=dtype, device="npu")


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


def test_capturing_moves_no_statistics_and_no_generator():
    norm, x = nn.BatchNorm1d(2).npu(), on_npu([1, 2], [3, 8])
    twin, state = copy.deepcopy(norm), torch.npu.get_rng_state()
    graph, noise = capture(lambda: nn.functional.dropout(norm(x)) + torch.rand_like(x))
    torch.testing.assert_close(norm.state_dict(), twin.state_dict())
    assert torch.npu.get_rng_state().equal(state)

    graph.replay()
    torch.npu.set_rng_state(state)
    assert noise.equal(nn.functional.dropout(twin(x)) + torch.rand_like(x))
    torch.testing.assert_close(norm.state_dict(), twin.state_dict())


def test_an_out_that_is_sized_in_a_capture_has_no_values_yet():
    x, out = on_npu(1, 2), on_npu()
    graph, _ = capture(lambda: torch.neg(x, out=out))
    assert out.tolist() == [0, 0]
    graph.replay()
    assert out.tolist() == [-1, -2]


def test_a_whole_training_step_is_captured():
    torch.manual_seed(0)
    model, x = nn.Sequential(nn.Linear(4, 4), nn.Tanh(), nn.Linear(4, 1)), torch.randn(3, 4)

    def step(model, x):
        model.zero_grad()
        model(x).square().sum().backward()
        torch.optim.SGD(model.parameters(), lr=0.1).step()

    twin = copy.deepcopy(model).npu()
    graph, _ = capture(step, twin, x.npu())
    for _ in range(3):
        graph.replay()
        step(model, x)
    torch.testing.assert_close(twin.cpu().state_dict(), model.state_dict())


def test_copies_that_do_not_block_are_replayed():
    source, target = torch.tensor(1.0, pin_memory=True), torch.tensor(0.0, pin_memory=True)
    graph, _ = capture(
        lambda: target.copy_(source.to("npu", non_blocking=True) * 2, non_blocking=True)
    )
    assert target == 0
    source.fill_(4)
    graph.replay()
    assert target == 8


def test_a_blocking_copy_from_the_host_warns_and_does_not_accumulate():
    x = on_npu(3)
    with pytest.warns(foothill.SocWarning, match="blocking copy from the host"):
        graph, y = capture(lambda: on_npu(1).add_(x))
    graph.replay()
    graph.replay()
    assert y.item() == 4


def test_a_capture_on_the_default_stream_warns():
    graph = torch.npu.NPUGraph()
    with pytest.warns(foothill.SocWarning, match="default stream"):
        graph.capture_begin()
    graph.capture_end()


calls = []


@torch.library.custom_op("graph_test::counted", mutates_args=["total"])
def counted(x: torch.Tensor, total: torch.Tensor) -> torch.Tensor:
    calls.append(None)
    total.add_(x)
    return x * len(calls)


counted.register_fake(lambda x, total: torch.empty_like(x))


@cases("backend", [None, "aot_eager", "inductor"])
def test_the_python_of_a_custom_operator_is_not_repeated(backend, fresh_dynamo):
    def function(x, total):
        return counted(x, total) + 1

    x, total = on_npu(5), on_npu(0)
    calls.clear()
    graph, y = capture(torch.compile(function, backend=backend) if backend else function, x, total)
    graph.replay()
    graph.replay()
    assert (len(calls), y.item(), total.item()) == (1, 6, 10)


def test_an_operator_that_hides_its_write_is_replayed():
    with torch.library._scoped_library("graph_test", "FRAGMENT") as library:
        library.define("bump(Tensor x) -> Tensor")
        library.impl("bump", lambda x: x.add_(1), "PrivateUse1")
        x = on_npu(0)
        graph, _ = capture(torch.ops.graph_test.bump, x)
    assert x.item() == 0
    graph.replay()
    graph.replay()
    assert x.item() == 2


class TwoLayers:
    """Each layer waits for the host to update it, as vllm-ascend's attention does."""

    def __init__(self):
        self.x, self.layers = on_npu(1), []
        self.graph, self.y = capture(lambda: self.layer(self.layer(self.x)))

    def layer(self, x):
        stream, event = torch.npu.current_stream(), torch.npu.ExternalEvent()
        out = torch.empty_like(x)
        event.wait(stream)
        event.reset(stream)
        torch.npu.graph_task_group_begin(stream)
        torch.mul(x, 1, out=out)
        self.layers.append((torch.npu.graph_task_group_end(stream), event, x, out))
        return out + 1

    def update(self, index, factor):
        handle, event, x, out = self.layers[index]
        stream = torch.npu.Stream()
        torch.npu.graph_task_update_begin(stream, handle)
        assert torch.mul(x, factor, out=out) is out
        torch.npu.graph_task_update_end(stream)
        event.record(stream)


def test_a_replay_waits_for_each_update():
    model = TwoLayers()
    for first, second in (2, 10), (5, 3):
        model.graph.replay()
        model.update(0, first)
        model.update(1, second)
        assert model.y.item() == (first + 1) * second + 1


def test_an_update_does_not_run_and_may_come_first():
    model = TwoLayers()
    model.update(0, 2)
    model.update(1, 10)
    assert model.layers[0][-1].item() == 0
    model.graph.replay()
    assert model.y.item() == 31


@pytest.mark.parametrize(
    "code", ["m.y.item()", "m.y[:1] * 2", "torch.npu.synchronize()", "m.graph.replay()"]
)
def test_a_paused_replay_has_no_results(code):
    m = TwoLayers()
    m.graph.replay()
    m.update(0, 2)
    with pytest.raises(RuntimeError, match="paused at an ExternalEvent"):
        eval(code)
    assert (m.x + 1).item() == 2
    m.update(1, 2)
    torch.npu.synchronize()


def test_another_graph_cannot_read_what_a_paused_one_writes():
    x, event = torch.ones(2).npu(), torch.npu.ExternalEvent()
    first, second = torch.npu.NPUGraph(), torch.npu.NPUGraph()
    with torch.npu.graph(first):
        event.wait()
        y = x + 10
    with torch.npu.graph(second):
        z = y * 2
    first.replay()
    with pytest.raises(RuntimeError, match="paused at an ExternalEvent"):
        second.replay()
    event.record()
    second.replay()
    assert z.tolist() == [22, 22]


@pytest.mark.filterwarnings("ignore:indexing with dtype torch.uint8")
def test_a_mask_of_bytes_cannot_be_captured():
    x, mask = torch.ones(2).npu(), torch.ones(2, dtype=torch.uint8).npu()
    with pytest.raises(RuntimeError, match="host wait"), torch.npu.graph(torch.npu.NPUGraph()):
        x[mask]


def test_an_optimizer_that_is_not_capturable_warns():
    weight = torch.ones(2, device="npu", requires_grad=True)
    weight.sum().backward()
    with (
        pytest.warns(foothill.SocWarning, match="capturable"),
        torch.npu.graph(torch.npu.NPUGraph()),
    ):
        assert torch.npu.current_stream().is_capturing()
        torch.optim.Adam([weight]).step()


def test_an_update_must_repeat_its_group():
    model, stream = TwoLayers(), torch.npu.Stream()
    torch.npu.graph_task_update_begin(stream, model.layers[0][0])
    with pytest.raises(RuntimeError, match=r"aten::neg: an update must repeat.*aten::mul"):
        model.x.neg()
    with pytest.raises(RuntimeError, match=r"aten::mul\.out, which was not called"):
        torch.npu.graph_task_update_end(stream)
    assert model.x.neg().item() == -1
