"""torch.npu: the chip that it reports, devices, generators, streams and events."""

import copy
import pickle
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch

import foothill.npu
from support import cases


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


def test_each_thread_has_a_current_device():
    foothill.npu.install(devices=3)
    with pytest.raises(KeyError), torch.npu.device("npu:2"), torch.npu.device(-1):
        assert torch.ones(1).npu().device == torch.device("npu:2")
        assert torch.npu.current_device() == torch.accelerator.current_device_index() == 2
        with ThreadPoolExecutor(1) as pool:
            assert pool.submit(torch.npu.current_device).result() == 0
        raise KeyError
    assert torch.npu.current_device() == 0
    assert torch.npu.device_count() == torch.accelerator.device_count() == 3
    assert torch.accelerator.current_accelerator().type == "npu"
    for index in 3, -2, 300:
        with pytest.raises(RuntimeError, match=f"npu:0 to npu:2, got npu:{index}.*--devices"):
            torch.npu.set_device(index)


def test_results_stay_on_the_device_of_their_operands():
    foothill.npu.install(devices=2)
    x = torch.ones(2, 8, dtype=torch.float16).to("npu:1")
    results = x + 1, x.new_zeros(2), *x.max(0), *torch.ops.npu.npu_dynamic_quant(x)
    results += (
        torch.rand_like(x),
        x.clone().resize_(1000),
        torch.tril_indices(2, 2, device=x.device),
    )
    assert {y.device for y in results} == {torch.device("npu:1")}


@pytest.mark.parametrize(
    "code",
    ["x + y", "x + y[0, 0]", "torch.cat([x, y])", "torch.ops.npu.npu_rms_norm(x, y[0])"],
)
def test_two_npus_do_not_mix(code):
    foothill.npu.install(devices=2)
    x, y = torch.ones(2, 8, device="npu:0"), torch.ones(2, 8, device="npu:1")
    with pytest.raises(RuntimeError, match="is on npu:1"):
        eval(code, {"torch": torch, "x": x, "y": y})


def test_gradients_cross_between_npus():
    foothill.npu.install(devices=2)
    x = torch.tensor([1.0, 2.0], device="npu:0", requires_grad=True)
    with ThreadPoolExecutor(1) as pool:  # where autograd uses a thread for each device
        pool.submit(lambda: x.to("npu:1").square().sum().backward()).result()
    assert x.grad.device == x.device and x.grad.tolist() == [2, 4]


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


@pytest.mark.parametrize(
    "code",
    [
        "torch.randn(8, device='npu')",
        "torch.randperm(50, device='npu')",
        "torch.randint_like(x, 99)",
        "torch.nn.functional.dropout(x)",
        "torch.bernoulli(x / 2)",
        "torch.multinomial(x, 9)",
        "torch.normal(x, x)",
        "torch.poisson(x)",
        "torch.randn(50, dtype=torch.int8, device='npu')",
    ],
)
def test_the_npu_draws_from_its_own_generator(code):
    names, host = {"torch": torch, "x": torch.ones(50).npu()}, torch.get_rng_state()
    torch.npu.manual_seed(5)
    first, second = eval(code, names), eval(code, names)
    torch.npu.manual_seed(5)
    assert eval(code, names).equal(first) and not first.equal(second)
    assert torch.get_rng_state().equal(host) and torch.npu.initial_seed() == 5


def test_a_generator_is_a_seed_and_an_offset():
    generator = torch.Generator("npu").manual_seed(7)
    first, second = (torch.rand(4, device="npu", generator=generator) for _ in range(2))
    assert generator.get_state().view(torch.int64).tolist() == [7, 8] and not first.equal(second)
    generator.set_offset(generator.get_offset() - 4)  # as vLLM takes back a draw
    for twin in copy.deepcopy(generator), pickle.loads(pickle.dumps(generator)), generator:
        assert torch.rand(4, device="npu", generator=twin).equal(second)
    with pytest.raises(ValueError, match="offset must be a multiple of 4, got 2"):
        generator.set_offset(2)


def test_draws_in_a_row_are_uniform_and_unrelated():
    torch.npu.manual_seed(0)
    draws = torch.stack([torch.rand(2, device="npu") for _ in range(4096)]).cpu().T
    assert torch.histc(draws[0], 4, 0, 1).sub(1024).abs().max() < 110  # 4 standard deviations
    assert torch.corrcoef(torch.stack([draws[0, 1:], draws[0, :-1]]))[0, 1].abs() < 1 / 16


def test_the_state_of_a_cpu_generator_can_be_loaded():
    """Checkpoints of the first release hold one."""
    state, draws = torch.Generator().manual_seed(3).get_state(), []
    for _ in range(2):
        torch.npu.set_rng_state(state)
        draws.append(torch.rand(4, device="npu"))
    assert draws[0].equal(draws[1]) and torch.npu.initial_seed() == 3


def test_each_device_has_a_generator():
    foothill.npu.install(devices=2)
    torch.manual_seed(3)
    states = torch.npu.get_rng_state_all()
    first = torch.rand(4, device="npu:0")
    assert torch.rand(4, device="npu:1").tolist() == first.tolist()
    torch.npu.set_rng_state_all(states)
    with torch.random.fork_rng(devices=[0], device_type="npu"):
        torch.rand(4, device="npu")
    assert torch.rand(4, device="npu").equal(first)


@cases("device", ["npu", "cpu"])
def test_a_generator_may_be_passed(device):
    generator, default = torch.Generator(device).manual_seed(7), torch.npu.get_rng_state()
    drawn = torch.rand(4, device="npu", generator=generator)
    assert drawn.cpu().equal(torch.rand(4, generator=torch.Generator().manual_seed(7)))
    assert generator.device.type == device and torch.npu.get_rng_state().equal(default)


def test_an_npu_generator_is_not_for_the_host():
    with pytest.raises(RuntimeError, match="cpu"):
        torch.zeros(2).uniform_(generator=torch.Generator("npu"))


def test_streams_and_events_are_torchs_too():
    side, event = torch.npu.Stream(), torch.Event(enable_timing=True)
    with torch.npu.stream(side):
        assert torch.accelerator.current_stream() == side
        event.record(side)
    side.wait_event(event)
    torch.accelerator.current_stream().wait_stream(side)
    torch.accelerator.current_stream().wait_event(side.record_event())
    torch.accelerator.synchronize()
    later = torch.Event(enable_timing=True)
    later.record()
    assert event.device.type == "npu" and event.query() and event.elapsed_time(later) > 0
    with torch.Stream() as plain:
        assert torch.npu.current_stream() == plain != torch.npu.default_stream()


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


def test_torchs_event_may_be_rebound_to_ours(monkeypatch):
    """vllm-ascend does this."""
    monkeypatch.setattr(torch, "Event", torch.npu.Event)
    event = torch.Event(blocking=True)
    event.record()
    assert event.query()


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
