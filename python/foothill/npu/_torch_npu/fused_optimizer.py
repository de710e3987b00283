"""What torch_npu's fused optimizers have in common.

On a chip they move all parameters into one tensor per dtype, and all gradients into another, to
launch fewer kernels. Here each parameter is updated where it is, under the same restrictions.
"""

import weakref
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch import Tensor
from torch.optim.optimizer import ParamsT

from foothill.npu._operators import caution
from foothill.npu._torch_npu.combine import npu_combine_tensors

Group = dict[str, Any]
State = dict[str, Any]

DTYPES = torch.float32, torch.float16


class NpuFusedOptimizerBase(torch.optim.Optimizer):
    is_fused_optimizer = True
    _first_grads: "list[weakref.ref[Tensor]] | None" = None

    def __init__(self, params: ParamsT, default: Group) -> None:
        super().__init__(params, default)

    def _update(self, param: Tensor, grad: Tensor, state: State, group: Group) -> None:
        """Takes step number `state["step"]`, which counts from 1."""
        raise NotImplementedError(
            f"{type(self).__name__}: Foothill runs only torch_npu's own fused optimizers. "
            "Derive yours from torch.optim.Optimizer."
        )

    def _prepare(self) -> None:
        """Does what a step needs of all the gradients together."""

    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        with torch.enable_grad():
            loss = closure() if closure else None
        self._check()
        with torch.no_grad():
            self._prepare()
            for group in self.param_groups:
                for param, grad in with_grads(group):
                    state = self.state[param]
                    state["step"] = state.get("step", 0) + 1
                    self._update(param, grad, state, group)
        return loss

    def zero_grad(self, set_to_none: bool = False) -> None:
        if set_to_none:
            raise ValueError(f"{type(self).__name__}: set_to_none must be False")
        super().zero_grad(set_to_none=False)

    def clip_grad_norm_fused_(self, max_norm: float, norm_type: float = 2) -> Tensor:
        return clip([grad for _, grad in with_grads(*self.param_groups)], max_norm, norm_type)

    def get_combined_params(self) -> list[Tensor | None]:
        return self._combine("_params", [param for param, _ in with_grads(*self.param_groups)])

    def get_combined_grads(self) -> list[Tensor | None]:
        return self._combine("_grads", [grad for _, grad in with_grads(*self.param_groups)])

    def _combine(self, key: str, tensors: list[Tensor]) -> list[Tensor | None]:
        """Combines the tensors of each dtype, once there are any."""
        if not hasattr(self, key):
            combined = [npu_combine_tensors([t for t in tensors if t.dtype == d]) for d in DTYPES]
            if not tensors:
                return combined
            setattr(self, key, combined)
        return list(getattr(self, key))

    def _check(self) -> None:
        name, grads = type(self).__name__, []
        for param, grad in with_grads(*self.param_groups):
            if param.dtype not in DTYPES:
                raise TypeError(f"{name}: params must be float32 or float16, got {param.dtype}")
            if param.device.type != "npu":
                raise RuntimeError(f"{name}: params must be on the npu, got {param.device}")
            if grad.is_sparse:
                raise RuntimeError(f"{name}: params must have dense gradients")
            grads.append(grad)

        if not self._first_grads:
            self._first_grads = [weakref.ref(grad) for grad in grads]
        elif [id(first()) for first in self._first_grads] != [id(grad) for grad in grads]:
            caution.warn(
                name,
                "the gradients are not the tensors of the first step, which are all that torch_npu "
                "reads. Clear them with the optimizer's zero_grad(), and not with the model's",
            )


def with_grads(*groups: Group) -> Iterator[tuple[Tensor, Tensor]]:
    return ((p, p.grad) for group in groups for p in group["params"] if p.grad is not None)


def total_norm(grads: list[Tensor], norm_type: float = 2) -> Tensor:
    """It is taken in float32, since that of float16 gradients may overflow."""
    return torch.nn.utils.get_total_norm([grad.float() for grad in grads], norm_type)


def clip(grads: list[Tensor], max_norm: float, norm_type: float = 2) -> Tensor:
    norm = total_norm(grads, norm_type)
    if (factor := max_norm / (float(norm) + 1e-6)) < 1:
        for grad in grads:
            grad.mul_(factor)
    return norm
