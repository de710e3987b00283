"""The "hccl" back end of torch.distributed. Its collectives are in csrc/hccl.cc."""

from dataclasses import dataclass, field
from datetime import timedelta
from typing import Any

import torch
import torch.distributed as dist

from foothill.npu._device import native
from foothill.npu._operators.caution import warn_refused
from foothill.npu._settings import settings

_INTEGERS = torch.int8, torch.int16, torch.int32, torch.int64
_WIDENED = torch.bool, torch.uint8  # torch_npu reduces these as int32, unless it scatters them


@dataclass
class Options:
    """Only the timeout and the group's id have an effect here."""

    hccl_config: dict[str, int | str] = field(default_factory=dict)
    is_high_priority_stream: bool = False
    op_timeout: timedelta = timedelta(0)
    global_ranks_in_group: list[int] = field(default_factory=list)
    group_id: str = ""
    _timeout: timedelta = dist.default_pg_timeout


def is_hccl_available() -> bool:
    return True


def register() -> None:
    native.ProcessGroupHCCL.Options = Options
    dist.Backend.register_backend("hccl", _create, extended_api=True, devices=["npu"])
    vars(dist)["is_hccl_available"] = is_hccl_available


def _create(group: Any, pg_options: object) -> Any:
    options = Options(group_id=group.group_id, _timeout=group.timeout)
    return native.ProcessGroupHCCL(group.store, group.group_rank, group.group_size, options)


def connect(
    store: Any, rank: int, size: int, timeout: Options | timedelta = dist.default_pg_timeout
) -> tuple[dist.ProcessGroupGloo, str]:
    """Takes the arguments of ProcessGroupHCCL, and returns its transport and its name."""
    options = Options(_timeout=timeout) if isinstance(timeout, timedelta) else timeout
    gloo = dist.ProcessGroupGloo(store, rank, size, options._timeout)
    return gloo, f"group_name_{options.group_id}"


def review_reduction(collective: str, dtype: torch.dtype, averages: bool) -> None:
    """Applies the rules of torch_npu's ProcessGroupHCCL.cpp to all but the usual float dtypes."""
    if dtype not in (*_INTEGERS, *_WIDENED, torch.float64):
        raise TypeError(
            f"{collective}: dtype must be float16, bfloat16, float32, float64, bool, uint8 or a "
            f"signed integer, got {dtype}"
        )
    if dtype in _WIDENED and collective.startswith("reduce_scatter"):
        warn_refused(collective, f"dtype {dtype}")
    elif settings.soc != "ascend950" and (dtype == torch.float64 or averages):
        warn_refused(
            collective, f"dtype {dtype}" if dtype.is_floating_point else f"op AVG of {dtype}"
        )
