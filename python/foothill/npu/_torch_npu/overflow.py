"""Checks for overflow. Older chips saturate and raise a flag, but here it always gives inf."""

import math
import warnings

from torch import Tensor

__all__ = ["clear_npu_overflow_flag"]


def is_support_inf_nan() -> bool:
    return True


def npu_check_overflow(grad: float | Tensor) -> bool:
    if not isinstance(grad, float | Tensor):
        raise TypeError(f"npu_check_overflow: grad must be a float or a tensor, got {grad!r}")
    return not math.isfinite(grad.detach().float().sum() if isinstance(grad, Tensor) else grad)


def clear_npu_overflow_flag() -> None:
    warnings.warn("clear_npu_overflow_flag: an overflow gives inf, and sets no flag", stacklevel=2)
