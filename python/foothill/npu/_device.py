"""The compiled module behind the npu device, and what Python's kernels need of it.

An npu tensor's memory belongs to a tensor of the backing device, which is the CPU or a GPU.
"""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import torch
from torch._C._dynamo import eval_frame

from foothill.npu import _build

Function = TypeVar("Function", bound=Callable[..., Any])
Device = int | str | torch.device | None

native: Any = _build.load()

# These lead from an npu tensor to the backing tensor that shares its memory, and back.
unwrap: Callable[[torch.Tensor], torch.Tensor] = native.unwrap
wrap: Callable[[torch.Tensor], torch.Tensor] = native.wrap


def implement(
    library: torch.library.Library,
    name: str,
    kernel: Callable[..., Any],
    from_anywhere: Sequence[str] = (),
) -> None:
    """Makes `kernel`, which takes and returns backing tensors, the npu's kernel for an operator.

    The arguments named in `from_anywhere` may be on other devices, such as the host.
    """
    library.impl(name, kernel, native.PYTHON_KERNEL, allow_override=True)
    native.forward(name, "PrivateUse1", from_anywhere)


def untraced(kernel: Function) -> Function:
    """Hides a kernel from Dynamo, which would compile it when eager code calls it after a graph
    break. Unlike torch.compiler.disable, this costs nothing per call and imports nothing."""
    skip = eval_frame._FrameAction.SKIP
    eval_frame.set_code_exec_strategy(kernel.__code__, eval_frame._FrameExecStrategy(skip, skip))
    return kernel


def traced_as_constant(function: Function) -> Function:
    """Does what torch.compiler.assume_constant_result does, without importing Dynamo."""
    function._dynamo_marked_constant = True  # type: ignore[attr-defined]
    return function


@traced_as_constant
def index_of(device: Device) -> int:
    """Returns the index of the npu that `device` names. None and "npu" name the current one."""
    if isinstance(device, str):
        device = torch.device(device)
    if isinstance(device, torch.device) and device.type != "npu":
        raise ValueError(f"device must be an npu device, got {device}")
    index = device.index if isinstance(device, torch.device) else device
    if index is None:
        index = torch.accelerator.current_device_index()
    if not isinstance(index, int):
        raise TypeError(f"device must be an int, a str or a torch.device, got {device!r}")
    return int(native.device_at(index).index)


def npu_device(device: Device) -> torch.device:
    return torch.device("npu", index_of(device))
