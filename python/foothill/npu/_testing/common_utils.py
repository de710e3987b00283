"""The contents of `torch_npu.testing.common_utils`."""

import functools
import os
import unittest
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch

from foothill.npu._runtime import devices

__all__ = [
    "SkipIfNotGteCANNVersion",
    "SupportedDevices",
    "create_common_tensor",
    "get_npu_device",
    "set_npu_device",
]


def get_npu_device() -> str:
    return f"npu:{os.environ.get('SET_NPU_DEVICE', 0)}"


def set_npu_device() -> str:
    devices.set_device(get_npu_device())
    return get_npu_device()


def create_common_tensor(
    item: Sequence[Any], minValue: float, maxValue: float, device: str | None = None
) -> tuple[torch.Tensor, torch.Tensor]:
    """The same uniform values on the CPU and the NPU. `item` is NumPy dtype, format and shape."""
    dtype, acl_format, shape = item[:3]
    on_cpu = torch.from_numpy(np.random.uniform(minValue, maxValue, shape).astype(dtype))
    on_npu = on_cpu.to(device or get_npu_device())
    return on_cpu, on_npu if acl_format == -1 else torch.ops.npu.npu_format_cast(on_npu, acl_format)


class SupportedDevices:
    """Skips a test unless the chip's family, such as Ascend910B or Ascend910_93, is listed."""

    def __init__(self, supported_devices: Sequence[str]) -> None:
        self.supported_devices = supported_devices

    def __call__(self, test: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(test)
        def run(*args: Any, **kwargs: Any) -> Any:
            name = devices.get_device_name(0)
            chip = name[: 12 if name.startswith("Ascend910_") else 10]
            if chip not in self.supported_devices:
                raise unittest.SkipTest(f"needs one of {self.supported_devices}, not {chip}")
            return test(*args, **kwargs)

        return run


class SkipIfNotGteCANNVersion:
    """Lets every test run. There is no CANN here, and the operators follow its newest manuals."""

    def __init__(self, base_version: str, module: str = "CANN") -> None:
        self.base_version, self.module = base_version, module

    def __call__(self, test: Callable[..., Any]) -> Callable[..., Any]:
        return test
