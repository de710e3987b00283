"""The npus that there are, and which of them is current."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch

from foothill.npu._chips import CHIPS
from foothill.npu._device import Device, index_of, native
from foothill.npu._settings import settings

__all__ = [
    "_initialized",
    "_is_in_bad_fork",
    "_lazy_call",
    "_lazy_init",
    "can_device_access_peer",
    "current_device",
    "device",
    "device_count",
    "device_of",
    "get_amp_supported_dtype",
    "get_device_name",
    "get_device_properties",
    "get_soc_version",
    "init",
    "is_available",
    "is_bf16_supported",
    "is_initialized",
    "set_device",
    "synchronize",
]

_initialized = True  # Activation checkpointing reads this before it saves the generator's state.


def is_available() -> bool:
    return True


def is_initialized() -> bool:
    return True


def init() -> None:
    """`install` has left nothing to initialize."""


_lazy_init = init


def _lazy_call(callback: Callable[[], object]) -> None:
    callback()


def _is_in_bad_fork() -> bool:
    """Says whether the npu is out of reach because this process was forked."""
    if settings.device.type == "cuda" and torch.cuda._is_in_bad_fork():
        return True
    return settings.strict and bool(native.is_in_bad_fork())


def device_count() -> int:
    return settings.devices


def current_device() -> int:
    return index_of(None)


def set_device(device: Device) -> None:
    index = index_of(device)
    if not torch.compiler.is_compiling() or index != current_device():
        torch.accelerator.set_device_index(index)


class device:
    """Makes a device current for a `with` block. The index -1 asks for no change."""

    def __init__(self, device: Device) -> None:
        self.idx = -1 if device == -1 else index_of(device)
        self.prev_idx = -1

    def __enter__(self) -> None:
        self.prev_idx = current_device()
        if self.idx not in (-1, self.prev_idx):
            set_device(self.idx)

    def __exit__(self, *error: object) -> None:
        if self.idx != -1:
            set_device(self.prev_idx)


class device_of(device):
    def __init__(self, obj: Any) -> None:
        super().__init__(obj.device if obj.device.type == "npu" else -1)


def synchronize(device: Device = None) -> None:
    index_of(device)
    if not torch.compiler.is_compiling():
        native.synchronize()


def can_device_access_peer(device_id: Device, peer_device_id: Device) -> bool:
    return index_of(device_id) != index_of(peer_device_id)


@dataclass(frozen=True)
class _NPUDeviceProperties:
    name: str
    total_memory: int

    def __getattr__(self, name: str) -> Any:
        raise AttributeError(f"Foothill's npu has the properties name and total_memory, not {name}")


def get_device_properties(device_name: Device = None) -> _NPUDeviceProperties:
    return _NPUDeviceProperties(get_device_name(device_name), settings.memory)


def get_device_name(device_name: Device = None) -> str:
    index_of(device_name)
    return CHIPS[settings.soc].device_name


def get_soc_version() -> int:
    return CHIPS[settings.soc].soc_version


def is_bf16_supported(including_emulation: bool = False) -> bool:
    """No chip emulates bfloat16, so the argument changes nothing."""
    return settings.soc != "ascend310p"


def get_amp_supported_dtype() -> list[torch.dtype]:
    halves = [torch.float16, torch.bfloat16] if is_bf16_supported() else [torch.float16]
    return [*halves, torch.float32]
