"""Where torch has to go through the host for an npu tensor: to print it, and to share it."""

from multiprocessing.reduction import ForkingPickler
from typing import Any

import torch
from torch import Tensor, UntypedStorage
from torch.multiprocessing import reductions

from foothill.npu._device import native, unwrap, wrap


def register() -> None:
    printing: Any = torch._tensor_str
    format_values = printing._tensor_str

    # As in torch_npu, formatting runs no kernel on the npu, whose rules might refuse it.
    def format_on_the_host(tensor: Tensor, indent: int) -> Any:
        return format_values(tensor.cpu() if tensor.device.type == "npu" else tensor, indent)

    printing._tensor_str = format_on_the_host
    ForkingPickler.register(UntypedStorage, _share)


def _share(storage: UntypedStorage) -> Any:
    """Moves an npu storage to shared memory when multiprocessing sends it to another process."""
    if storage.device.type != "npu":
        return reductions.reduce_storage(storage)
    whole = torch.empty(0, dtype=torch.uint8, device=storage.device).set_(storage)
    backing = unwrap(whole).share_memory_()
    native.follow(whole, backing)
    return _receive, (backing, storage.device.index)


def _receive(backing: Tensor, index: int) -> UntypedStorage:
    with torch.accelerator.device_index(index):
        return wrap(backing).untyped_storage()
