"""npu tensors: plain tensors of torch's PrivateUse1 device whose memory is the CPU's or a GPU's.

An npu storage only points at its bytes. They belong to a storage of the backing device, which it
holds as its attribute `memory`, so views, offsets and lifetimes are torch's own business.
"""

from collections.abc import Callable
from typing import Any, TypeVar

import torch
from torch._C._dynamo import eval_frame

from foothill.npu._settings import settings

Function = TypeVar("Function", bound=Callable[..., Any])

NPU = torch.device("privateuseone", 0)

# The CPU's kernels for views and set_ touch no data, so they serve any device.
METADATA_ONLY = torch.DispatchKeySet(torch.DispatchKey.CPU)

_set = torch.ops.aten.set_.source_Storage_storage_offset._handle.redispatch_boxed
_new_storage = torch._C._construct_storage_from_data_pointer
_new_tensor = torch._C._acc.create_empty_tensor


def unwrap(tensor: torch.Tensor) -> torch.Tensor:
    """Returns the tensor of the backing device that shares an npu tensor's memory."""
    memory = tensor.untyped_storage().memory  # type: ignore[attr-defined]
    backing = torch.empty(0, dtype=tensor.dtype, device=settings.device)
    backing.set_(memory, tensor.storage_offset(), tensor.shape, tensor.stride())
    return _with_signs_of(tensor, backing)


def wrap(backing: torch.Tensor) -> torch.Tensor:
    """Returns the npu tensor that shares the memory of a tensor of the backing device."""
    return _with_signs_of(backing, point(_new_tensor((0,), backing.dtype), backing))


def point(tensor: torch.Tensor, backing: torch.Tensor) -> torch.Tensor:
    """Gives an npu tensor the memory, shape and strides of `backing`."""
    storage = wrap_storage(backing.untyped_storage())
    _set(METADATA_ONLY, tensor, storage, backing.storage_offset(), backing.shape, backing.stride())
    return tensor


def wrap_storage(memory: torch.UntypedStorage) -> torch.UntypedStorage:
    storage: Any = _new_storage(memory.data_ptr(), NPU, memory.nbytes())
    storage.memory = memory
    return storage  # type: ignore[no-any-return]


def _with_signs_of(source: torch.Tensor, target: torch.Tensor) -> torch.Tensor:
    """Carries over a pending conjugation or negation."""
    if source.is_conj():
        torch._C._set_conj(target, True)
    if source.is_neg():
        torch._C._set_neg(target, True)
    return target


def index_of(device: int | str | torch.device | None) -> int:
    """Checks that `device` names the one NPU that there is."""
    if isinstance(device, str):
        device = torch.device(device)
    if isinstance(device, torch.device) and device.type != "npu":
        raise ValueError(f"device must be an npu device, got {device}")
    index = device.index if isinstance(device, torch.device) else device
    if index not in (None, 0):
        raise RuntimeError(f"device must be npu:0, the only NPU here, got npu:{index}")
    return 0


def blank(tensor: torch.Tensor) -> None:
    """Fills a new npu tensor that a device would leave unwritten."""
    backing: Any = unwrap(tensor)
    if not settings.poison:
        backing.untyped_storage().fill_(0)
    elif tensor.dtype in (torch.int8, torch.int16, torch.int32, torch.int64):
        backing.fill_(torch.iinfo(tensor.dtype).min)
    else:  # all ones is NaN in every float format
        backing.untyped_storage().fill_(1 if tensor.dtype is torch.bool else 0xFF)


def untraced(kernel: Function) -> Function:
    """Hides a kernel from Dynamo, which would compile it when eager code calls it after a graph
    break. Unlike torch.compiler.disable, this costs nothing per call and imports nothing."""
    skip = eval_frame._FrameAction.SKIP
    eval_frame.set_code_exec_strategy(kernel.__code__, eval_frame._FrameExecStrategy(skip, skip))
    return kernel
