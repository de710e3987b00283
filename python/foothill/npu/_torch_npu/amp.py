"""torch.npu.amp, which is torch.amp with the device filled in."""

import functools
from typing import Any

import torch
from torch import Tensor
from torch.amp.grad_scaler import OptState as OptState

__all__ = ["GradScaler", "autocast", "custom_bwd", "custom_fwd"]

custom_fwd = functools.partial(torch.amp.custom_fwd, device_type="npu")
custom_bwd = functools.partial(torch.amp.custom_bwd, device_type="npu")


class autocast(torch.amp.autocast):
    def __init__(
        self, enabled: bool = True, dtype: torch.dtype = torch.float16, cache_enabled: bool = True
    ) -> None:
        super().__init__("npu", dtype, enabled, cache_enabled)


class GradScaler(torch.amp.GradScaler):
    """Unless it is `dynamic`, the scale stays as it is and an overflow skips no step."""

    def __init__(
        self,
        init_scale: float = 2.0**16,
        growth_factor: float = 2.0,
        backoff_factor: float = 0.5,
        growth_interval: int = 2000,
        dynamic: bool = True,
        enabled: bool = True,
    ) -> None:
        if enabled and growth_factor <= 1:
            raise ValueError(f"GradScaler: growth_factor must be above 1, got {growth_factor}")
        if enabled and backoff_factor >= 1:
            raise ValueError(f"GradScaler: backoff_factor must be below 1, got {backoff_factor}")
        super().__init__("npu", init_scale, growth_factor, backoff_factor, growth_interval, enabled)
        self._dynamic = dynamic

    def _lazy_init_scale_growth_tracker(self, dev: torch.device) -> None:
        if dev.type != "npu":
            raise ValueError(f"GradScaler: outputs must be on the npu, got {dev}")
        super()._lazy_init_scale_growth_tracker(dev)

    def _unscale_grads_(
        self,
        optimizer: torch.optim.Optimizer,
        inv_scale: Tensor,
        found_inf: Tensor,
        allow_fp16: bool,
    ) -> dict[torch.device, Tensor]:
        allow_fp16 = allow_fp16 or hasattr(optimizer, "is_fused_optimizer")
        found = super()._unscale_grads_(optimizer, inv_scale, found_inf, allow_fp16)
        return found if self._dynamic else {device: flag.zero_() for device, flag in found.items()}

    def update(self, new_scale: float | Tensor | None = None) -> None:
        if new_scale is None and not self._dynamic:
            new_scale = float(self.get_scale())
        super().update(new_scale)

    def state_dict(self) -> dict[str, Any]:
        return super().state_dict() | {"dynamic": self._dynamic} if self._enabled else {}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        super().load_state_dict(state_dict)
        self._dynamic = state_dict.get("dynamic", self._dynamic)


def amp_definitely_not_available() -> bool:
    return False


# These are in torch.npu itself.
AUTOCAST_STATE = {
    name: functools.partial(getattr(torch, name), "npu")
    for name in (
        "get_autocast_dtype",
        "is_autocast_enabled",
        "set_autocast_dtype",
        "set_autocast_enabled",
    )
}
