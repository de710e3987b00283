"""The contents of `torch.npu`, which is also `torch_npu.npu`."""

import contextlib
from dataclasses import dataclass

import torch

from foothill.npu._chips import CHIPS
from foothill.npu._device import index_of
from foothill.npu._graphs import NPUGraph, graph, graph_pool_handle
from foothill.npu._settings import settings
from foothill.npu._streams import (
    Device,
    Event,
    Stream,
    current_stream,
    default_stream,
    is_current_stream_capturing,
    set_stream,
    stream,
    synchronize,
)

__all__ = [
    "Event",
    "NPUGraph",
    "Stream",
    "_is_in_bad_fork",
    "config",
    "current_device",
    "current_stream",
    "default_stream",
    "device",
    "device_count",
    "empty_cache",
    "get_amp_supported_dtype",
    "get_device_name",
    "get_rng_state",
    "get_soc_version",
    "graph",
    "graph_pool_handle",
    "is_available",
    "is_bf16_supported",
    "is_current_stream_capturing",
    "is_initialized",
    "manual_seed",
    "manual_seed_all",
    "reset_peak_memory_stats",
    "set_compile_mode",
    "set_device",
    "set_rng_state",
    "set_stream",
    "stream",
    "synchronize",
]


@dataclass
class _Config:
    allow_internal_format: bool = True  # a format changes storage, and never a value


config = _Config()


def is_available() -> bool:
    return True


def is_initialized() -> bool:
    return True


def _is_in_bad_fork() -> bool:
    return settings.device.type == "cuda" and torch.cuda._is_in_bad_fork()


def device_count() -> int:
    return 1


def current_device() -> int:
    return 0


def set_device(device: Device) -> None:
    index_of(device)


class device(contextlib.nullcontext[None]):
    def __init__(self, device: Device) -> None:
        super().__init__()
        self.idx = -1 if device == -1 else index_of(device)  # -1 asks for no change


def get_device_name(device_name: Device = None) -> str:
    index_of(device_name)
    return CHIPS[settings.soc].device_name


def get_soc_version() -> int:
    return CHIPS[settings.soc].soc_version


def is_bf16_supported(including_emulation: bool = False) -> bool:
    """No chip emulates bfloat16, so the argument changes nothing."""
    return settings.soc != "ascend310p"


def get_amp_supported_dtype() -> list[torch.dtype]:
    """torch.autocast asks even when it is being turned off."""
    halves = [torch.float16, torch.bfloat16] if is_bf16_supported() else [torch.float16]
    return [*halves, torch.float32]


def set_compile_mode(jit_compile: bool = False) -> None:
    """Chooses when an NPU builds its kernels. Ours are built already."""


def empty_cache() -> None:
    if settings.device.type == "cuda":
        torch.cuda.empty_cache()


def reset_peak_memory_stats(device: Device = None) -> None:
    """No statistics are kept."""
    index_of(device)


def _generator() -> torch.Generator:
    """Random numbers come from the backing device."""
    if settings.device.type == "cpu":
        return torch.default_generator
    torch.cuda.init()
    return torch.cuda.default_generators[settings.device.index]


def manual_seed(seed: int) -> None:
    _generator().manual_seed(int(seed))


manual_seed_all = manual_seed


def get_rng_state(device: Device = "npu") -> torch.Tensor:
    index_of(device)
    return _generator().get_state()


def set_rng_state(new_state: torch.Tensor, device: Device = "npu") -> None:
    index_of(device)
    _generator().set_state(new_state)
