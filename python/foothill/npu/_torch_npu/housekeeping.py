"""torch_npu's small calls. Most of them tend to something that only a real device has."""

import os
import re

import torch
from torch.backends.cuda import (
    enable_flash_sdp,
    enable_math_sdp,
    enable_mem_efficient_sdp,
    flash_sdp_enabled,
    math_sdp_enabled,
    mem_efficient_sdp_enabled,
    sdp_kernel,
)

from foothill.npu._device import Device

__all__ = [
    "current_blas_handle",
    "enable_flash_sdp",
    "enable_math_sdp",
    "enable_mem_efficient_sdp",
    "flash_sdp_enabled",
    "get_device_capability",
    "get_sync_debug_mode",
    "ipc_collect",
    "math_sdp_enabled",
    "mem_efficient_sdp_enabled",
    "sdp_kernel",
    "set_op_timeout_ms",
    "set_sync_debug_mode",
    "super_kernel_scope_begin",
    "super_kernel_scope_end",
]


def get_device_capability(device: Device = None) -> tuple[int, int] | None:
    """An NPU has none, but torch_npu lets the environment claim one for code written for CUDA."""
    claim = re.fullmatch(r"(\d+)\.(\d+)", os.environ.get("TORCH_NPU_DEVICE_CAPABILITY", ""))
    return (int(claim[1]), int(claim[2])) if claim else None


def current_blas_handle() -> None:
    """An NPU has none."""


def get_sync_debug_mode() -> int:
    return 0


def set_sync_debug_mode(debug_mode: int | str) -> None:
    if debug_mode not in (0, "default"):
        raise NotImplementedError(
            f"set_sync_debug_mode: debug_mode={debug_mode!r} is not implemented in Foothill. "
            "To find what makes the host wait, capture the code with torch.npu.graph."
        )


def ipc_collect() -> None:
    """No memory is held for other processes."""


def erase_stream(tensor: torch.Tensor, stream: object) -> None:
    """No memory is held for a stream."""


def set_op_timeout_ms(timeout: int) -> None:
    """No operator is timed."""


def super_kernel_scope_begin(scope_name: str | None = None) -> None:
    """No kernels are merged, which would change no value."""


def super_kernel_scope_end(scope_name: str | None = None) -> None:
    """No kernels are merged, which would change no value."""


def _register_atb_extensions() -> None:
    """The operators that Foothill has are registered already."""


def _weak_ref_tensor(tensor: torch.Tensor) -> torch.Tensor:
    """Unlike torch_npu's, this alias keeps the memory alive, which costs memory and no value."""
    return tensor.detach()
