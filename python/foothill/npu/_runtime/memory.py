"""Memory statistics, of the bytes of live storages. Nothing is cached, so reserved is allocated."""

from typing import Any

import torch
from torch.accelerator import memory as accelerator  # Libraries rebind the package's names to ours.

from foothill.npu._device import Device, index_of, native, npu_device
from foothill.npu._settings import settings

__all__ = [
    "caching_allocator_alloc",
    "caching_allocator_delete",
    "empty_cache",
    "empty_virt_addr_cache",
    "get_allocator_backend",
    "get_per_process_memory_fraction",
    "host_empty_cache",
    "max_memory_allocated",
    "max_memory_cached",
    "max_memory_reserved",
    "mem_get_info",
    "memory_allocated",
    "memory_cached",
    "memory_reserved",
    "memory_stats",
    "memory_stats_as_nested_dict",
    "memory_summary",
    "reset_accumulated_memory_stats",
    "reset_max_memory_allocated",
    "reset_max_memory_cached",
    "reset_peak_memory_stats",
    "set_per_process_memory_fraction",
]

_raw_blocks: dict[int, torch.Tensor] = {}  # by address
_fractions: dict[int, float] = {}  # by device index


def caching_allocator_alloc(size: int, device: Device = None, stream: object = None) -> int:
    block = torch.empty(size, dtype=torch.uint8, device=npu_device(device))
    _raw_blocks[block.data_ptr()] = block
    return block.data_ptr()


def caching_allocator_delete(mem_ptr: int) -> None:
    if _raw_blocks.pop(mem_ptr, None) is None and mem_ptr:
        raise ValueError(
            f"caching_allocator_delete: mem_ptr must come from caching_allocator_alloc, "
            f"got {mem_ptr:#x}"
        )


def get_allocator_backend() -> str:
    return "native"


def empty_virt_addr_cache() -> None:
    """No addresses are cached."""


def host_empty_cache() -> None:
    """No pinned memory is cached."""


def empty_cache() -> None:
    if settings.device.type == "cuda":
        torch.cuda.empty_cache()


def mem_get_info(device: Device = None) -> tuple[int, int]:
    """Returns the free and the total bytes."""
    return accelerator.get_memory_info(index_of(device))


def memory_stats(device: Device = None) -> dict[str, Any]:
    return accelerator.memory_stats(index_of(device))


def memory_stats_as_nested_dict(device: Device = None) -> dict[str, Any]:
    return torch._C._accelerator_getDeviceStats(index_of(device))


def memory_allocated(device: Device = None) -> int:
    return int(memory_stats_as_nested_dict(device)["allocated_bytes"]["all"]["current"])


def max_memory_allocated(device: Device = None) -> int:
    return int(memory_stats_as_nested_dict(device)["allocated_bytes"]["all"]["peak"])


def reset_peak_memory_stats(device: Device = None) -> None:
    accelerator.reset_peak_memory_stats(index_of(device))


def reset_accumulated_memory_stats(device: Device = None) -> None:
    accelerator.reset_accumulated_memory_stats(index_of(device))


memory_reserved = memory_cached = memory_allocated
max_memory_reserved = max_memory_cached = max_memory_allocated
reset_max_memory_allocated = reset_max_memory_cached = reset_peak_memory_stats


def memory_summary(device: Device = None, abbreviated: bool = False) -> str:
    """Returns a table, which is always the short one."""
    stats, columns = memory_stats(device), ("current", "peak", "allocated", "freed")
    lines = [f"{npu_device(device)!s:<16}" + "".join(f"{column:>18}" for column in columns)]
    for title, key in ("bytes", "allocated_bytes"), ("allocations", "allocation"):
        lines.append(f"{title:<16}" + "".join(f"{stats[f'{key}.all.{c}']:>18,}" for c in columns))
    return "\n".join(lines)


def set_per_process_memory_fraction(fraction: float, device: Device = None) -> None:
    if not 0 <= fraction <= 1:
        raise ValueError(f"fraction must be from 0 to 1, got {fraction}")
    native.set_memory_fraction(npu_device(device), fraction)
    _fractions[index_of(device)] = fraction


def get_per_process_memory_fraction(device: Device = None) -> float:
    return _fractions.get(index_of(device), 1.0)
