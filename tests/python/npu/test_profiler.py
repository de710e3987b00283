"""torch_npu.profiler, and the marks of torch.npu.mstx in its traces."""

import json

import pytest
import torch

import foothill


@pytest.fixture
def profiler():
    from torch_npu import profiler

    return profiler


def spans(trace):
    events = json.loads(trace.read_text())["traceEvents"]
    return {e["name"]: (e["ts"], e["ts"] + e["dur"]) for e in events if e["ph"] == "X"}


def test_each_cycle_of_a_schedule_leaves_a_trace(profiler, tmp_path):
    x = torch.ones(2, 2, dtype=torch.float16).npu()
    with profiler.profile(
        activities=[profiler.ProfilerActivity.CPU, profiler.ProfilerActivity.NPU],
        schedule=profiler.schedule(wait=1, warmup=1, active=2, repeat=2, skip_first=1),
        on_trace_ready=profiler.tensorboard_trace_handler(str(tmp_path / "new"), "rank0"),
        record_shapes=True,
        profile_memory=True,
        experimental_config=profiler._ExperimentalConfig(
            export_type=[profiler.ExportType.Text],
            profiler_level=profiler.ProfilerLevel.Level1,
            aic_metrics=profiler.AiCMetrics.PipeUtilization,
            data_simplification=False,
        ),
    ) as profile:
        for _ in range(12):
            torch.ops.npu.npu_dynamic_quant(x + x)
            profile.step()

    traces = sorted(tmp_path.glob("new/rank0_*_ascend_pt/ASCEND_PROFILER_OUTPUT/trace_view.json"))
    names = [spans(trace).keys() for trace in traces]
    steps = [{name for name in each if name.startswith("ProfilerStep")} for each in names]
    assert steps == [{"ProfilerStep#3", "ProfilerStep#4"}, {"ProfilerStep#7", "ProfilerStep#8"}]
    assert {"aten::add", "npu::npu_dynamic_quant"} <= names[0]
    profiler.profiler.analyse(str(tmp_path))


def test_there_must_be_a_trace_to_analyse(profiler, tmp_path):
    with pytest.raises(FileNotFoundError, match="profiler_path has no"):
        profiler.profiler.analyse(str(tmp_path))


def test_the_npu_alone_can_be_profiled_with_stacks(profiler, tmp_path):
    def multiply(x):
        return x @ x

    with profiler.profile(activities=[profiler.ProfilerActivity.NPU], with_stack=True) as profile:
        multiply(torch.ones(64, 64).npu())
    profile.export_stacks(str(tmp_path / "stacks"), metric="self_npu_time_total")
    assert "multiply" in (tmp_path / "stacks").read_text()
    with pytest.warns(foothill.SocWarning, match="key_averages"):
        assert "aten::mm" in profile.key_averages().table()


def test_marks_and_ranges(profiler, tmp_path):
    from torch_npu.npu import mstx

    @mstx.mstx_range("decorated")
    def work():
        mstx.mark("mark")
        return 7

    with profiler.profile() as profile:
        first = mstx.range_start("first", torch.npu.current_stream())
        assert [mstx.range_push("outer"), mstx().range_push("inner")] == [0, 1]
        mstx.range_end(first)
        with mstx.annotate("block"):
            assert work() == 7
        assert [mstx.range_pop("other"), *(mstx.range_pop() for _ in range(3))] == [-1, 1, 0, -1]
    profile.export_chrome_trace(str(tmp_path / "trace.json"))

    found = spans(tmp_path / "trace.json")
    nested = ["outer", "inner", "block", "decorated", "mark"]
    starts = [found[name][0] for name in ["first", *nested]]
    ends = [found[name][1] for name in ["first", *reversed(nested)]]
    assert starts == sorted(starts) and ends == sorted(ends)


def test_a_bad_message_starts_no_range():
    mstx = torch.npu.mstx
    with pytest.warns(UserWarning, match="message must be a non-empty str"):
        assert (mstx.range_start(""), mstx.range_push(None), mstx.range_pop()) == (0, -1, -1)
