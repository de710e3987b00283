"""torch.npu's switches for deterministic algorithms, which are torch's own."""

from typing import Any

import torch
from torch import Tensor

__all__ = [
    "disable_deterministic_with_backward",
    "enable_deterministic_with_backward",
    "set_deterministic_level",
]


class _Switch(torch.autograd.Function):
    """The backward pass crosses the switch the other way, and so covers the same operations."""

    @staticmethod
    def forward(context: Any, tensor: Tensor, on: bool) -> Tensor:
        context.on = on
        torch.use_deterministic_algorithms(on)
        return tensor

    @staticmethod
    def backward(context: Any, grad: Tensor) -> tuple[Tensor, None]:
        torch.use_deterministic_algorithms(not context.on)
        return grad, None


def enable_deterministic_with_backward(tensor: Tensor) -> Any:
    return _Switch.apply(tensor, True)


def disable_deterministic_with_backward(tensor: Tensor) -> Any:
    return _Switch.apply(tensor, False)


def set_deterministic_level(level: int) -> None:
    if not isinstance(level, int) or level < 0:
        raise ValueError(f"set_deterministic_level: level must be an int from 0 up, got {level!r}")
    torch.use_deterministic_algorithms(level > 0)
