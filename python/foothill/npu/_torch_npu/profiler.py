"""torch_npu.profiler, over torch's profiler. Its times are this machine's, and not a chip's."""

import os
import socket
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from datetime import datetime
from enum import Enum
from pathlib import Path
from typing import Any

import torch
from torch.profiler import ProfilerAction
from torch.profiler import schedule as _torch_schedule

from foothill.npu._operators import caution

__all__ = [
    "AiCMetrics",
    "ExportType",
    "HostSystem",
    "ProfilerAction",
    "ProfilerActivity",
    "ProfilerLevel",
    "_ExperimentalConfig",
    "profile",
    "schedule",
    "supported_activities",
    "supported_ai_core_metrics",
    "supported_export_type",
    "supported_profiler_level",
    "tensorboard_trace_handler",
]

_TRACE = "ASCEND_PROFILER_OUTPUT/trace_view.json"


class ProfilerActivity(Enum):
    CPU = 0
    NPU = 1


class ProfilerLevel(str, Enum):
    Level0 = "Level0"
    Level1 = "Level1"
    Level2 = "Level2"
    Level_none = "Level_none"


class AiCMetrics(str, Enum):
    AiCoreNone = "ACL_AICORE_NONE"
    ArithmeticUtilization = "ACL_AICORE_ARITHMETIC_UTILIZATION"
    L2Cache = "ACL_AICORE_L2_CACHE"
    Memory = "ACL_AICORE_MEMORY_BANDWIDTH"
    MemoryAccess = "ACL_AICORE_MEMORY_ACCESS"
    MemoryL0 = "ACL_AICORE_L0B_AND_WIDTH"
    MemoryUB = "ACL_AICORE_MEMORY_UB"
    PipeUtilization = "ACL_AICORE_PIPE_UTILIZATION"
    ResourceConflictRatio = "ACL_AICORE_RESOURCE_CONFLICT_RATIO"


class ExportType(str, Enum):
    Db = "db"
    Text = "text"


class HostSystem(str, Enum):
    CPU = "cpu"
    DISK = "disk"
    MEM = "mem"
    NETWORK = "network"
    NUMA = "numa"
    OSRT = "osrt"


def supported_activities() -> set[ProfilerActivity]:
    return set(ProfilerActivity)


def supported_profiler_level() -> set[ProfilerLevel]:
    return set(ProfilerLevel)


def supported_ai_core_metrics() -> set[AiCMetrics]:
    return set(AiCMetrics)


def supported_export_type() -> set[ExportType]:
    return set(ExportType)


@dataclass
class _ExperimentalConfig:
    """Which of a chip's counters to collect. There are none here, so it changes nothing."""

    profiler_level: str = ProfilerLevel.Level0
    aic_metrics: str = AiCMetrics.PipeUtilization
    l2_cache: bool = False
    msprof_tx: bool = False
    mstx: bool = False
    data_simplification: bool = True
    record_op_args: bool = False
    op_attr: bool = False
    gc_detect_threshold: float | None = None
    export_type: str | list[str] = ExportType.Text
    host_sys: list[str] | None = None
    mstx_domain_include: list[str] | None = None
    mstx_domain_exclude: list[str] | None = None
    sys_io: bool = False
    sys_interconnection: bool = False


def schedule(
    wait: int,
    active: int,
    warmup: int = 0,
    repeat: int = 0,
    skip_first: int = 0,
    skip_first_wait: int = 0,
) -> Callable[[int], ProfilerAction]:
    return _torch_schedule(
        wait=wait,
        warmup=warmup,
        active=active,
        repeat=repeat,
        skip_first=skip_first,
        skip_first_wait=skip_first_wait,
    )


class profile(torch.profiler.profile):
    """An npu operation is over when its call returns, so the host's record covers the npu too."""

    def __init__(
        self,
        *,
        activities: Iterable[object] | None = None,
        schedule: Callable[[int], ProfilerAction] | None = None,
        on_trace_ready: Callable[..., Any] | None = None,
        record_shapes: bool = False,
        profile_memory: bool = False,
        with_stack: bool = False,
        with_flops: bool = False,
        with_modules: bool = False,
        experimental_config: object = None,
        execution_trace_observer: Any = None,
        custom_trace_id_callback: Callable[[], str] | None = None,
        use_cuda: bool | None = None,
    ) -> None:
        # torch records modules with the stack, and exports stacks only if it is verbose.
        with_stack = with_stack or with_modules
        super().__init__(
            activities=[torch.profiler.ProfilerActivity.CPU],
            schedule=schedule,
            on_trace_ready=on_trace_ready,
            record_shapes=record_shapes,
            profile_memory=profile_memory,
            with_stack=with_stack,
            with_flops=with_flops,
            experimental_config=torch._C._profiler._ExperimentalConfig(verbose=with_stack),
            execution_trace_observer=execution_trace_observer,
            custom_trace_id_callback=custom_trace_id_callback,
        )

    def export_chrome_trace(self, output_path: str | Path) -> None:  # type: ignore[override]
        Path(output_path).parent.mkdir(parents=True, exist_ok=True)
        super().export_chrome_trace(str(output_path))

    def export_stacks(self, output_path: str | Path, metric: str = "self_cpu_time_total") -> None:
        super().export_stacks(str(output_path), metric.replace("npu", "cpu"))

    def export_memory_timeline(self, output_path: str | Path, device: str | None = None) -> None:
        raise NotImplementedError(
            "profile.export_memory_timeline is not implemented in Foothill. "
            "Read torch.npu.memory_stats() instead."
        )

    def key_averages(self, *args: Any, **kwargs: Any) -> Any:
        caution.warn_refused("profile", "key_averages()")  # torch_npu's profiler has no such method
        return super().key_averages(*args, **kwargs)

    def events(self) -> Any:
        caution.warn_refused("profile", "events()")
        return super().events()  # type: ignore[no-untyped-call]


def tensorboard_trace_handler(
    dir_name: str | Path | None = None,
    worker_name: str | None = None,
    analyse_flag: bool = True,
    async_mode: bool = False,
) -> Callable[[profile], None]:
    """Writes each trace where torch_npu does. It needs no analysis, so it is written at once."""
    if dir_name is None:
        work = os.environ.get("ASCEND_WORK_PATH")
        dir_name = Path(work, "profiling_data") if work else Path.cwd()

    def write(profiler: profile) -> None:
        worker = f"{worker_name or socket.gethostname()}_{os.getpid()}"
        folder = f"{worker}_{datetime.now():%Y%m%d%H%M%S%f}_ascend_pt"
        profiler.export_chrome_trace(Path(dir_name, folder, _TRACE))

    return write


def analyse(profiler_path: str, max_process_number: int = 1, export_type: object = None) -> None:
    """Traces are whole when they are written, so it only remains to see that there is one."""
    if not any(Path(profiler_path).rglob(_TRACE)):
        raise FileNotFoundError(
            f"analyse: profiler_path has no {_TRACE}, got {profiler_path}. Foothill cannot read "
            "what a real NPU recorded."
        )
