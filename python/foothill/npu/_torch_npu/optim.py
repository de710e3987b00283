"""torch_npu.optim: each fused optimizer's arguments, state and formula."""

import itertools
import math
from collections.abc import Callable, Sequence
from typing import Any, cast

import torch
from torch import Tensor
from torch.optim.optimizer import ParamsT, required

from foothill.npu._torch_npu.fused_optimizer import (
    DTYPES,
    Group,
    NpuFusedOptimizerBase,
    State,
    clip,
    total_norm,
    with_grads,
)

__all__ = [
    "NpuFusedAdadelta",
    "NpuFusedAdam",
    "NpuFusedAdamP",
    "NpuFusedAdamW",
    "NpuFusedBertAdam",
    "NpuFusedLamb",
    "NpuFusedOptimizerBase",
    "NpuFusedRMSprop",
    "NpuFusedRMSpropTF",
    "NpuFusedSGD",
]


class NpuFusedSGD(NpuFusedOptimizerBase):
    def __init__(
        self,
        params: ParamsT,
        lr: Any = required,
        momentum: float = 0.0,
        dampening: float = 0.0,
        weight_decay: float = 0.0,
        nesterov: bool = False,
    ) -> None:
        group = _not_negative(self, lr=lr, momentum=momentum, weight_decay=weight_decay)
        if nesterov and (not momentum or dampening):
            raise _invalid(self, "nesterov", "False without momentum or with dampening", nesterov)
        super().__init__(params, dict(group, dampening=dampening, nesterov=nesterov))

    def _update(self, param: Tensor, grad: Tensor, state: State, group: Group) -> None:
        grad = _decayed(grad, param, group)
        if momentum := group["momentum"]:
            if "momentum_buffer" in state:
                state["momentum_buffer"].mul_(momentum).add_(grad, alpha=1 - group["dampening"])
            else:
                state["momentum_buffer"] = grad.clone()
            velocity = state["momentum_buffer"]
            grad = grad.add(velocity, alpha=momentum) if group["nesterov"] else velocity
        param.sub_(grad, alpha=group["lr"])


class NpuFusedAdadelta(NpuFusedOptimizerBase):
    def __init__(
        self,
        params: ParamsT,
        lr: float = 1.0,
        rho: float = 0.9,
        eps: float = 1e-6,
        weight_decay: float = 0,
    ) -> None:
        group = _not_negative(self, lr=lr, rho=rho, eps=eps, weight_decay=weight_decay)
        if rho > 1:
            raise _invalid(self, "rho", "at most 1", rho)
        super().__init__(params, group)

    def _update(self, param: Tensor, grad: Tensor, state: State, group: Group) -> None:
        grad, rho, eps = _decayed(grad, param, group), group["rho"], group["eps"]
        square_avg = _mean_square(state, "square_avg", grad, rho)
        delta = grad * (state.get("acc_delta", 0) + eps) ** 0.5 / (square_avg + eps).sqrt()
        _mean_square(state, "acc_delta", delta, rho)
        param.sub_(delta, alpha=group["lr"])


class NpuFusedRMSprop(NpuFusedOptimizerBase):
    def __init__(
        self,
        params: ParamsT,
        lr: float = 1e-2,
        alpha: float = 0.99,
        eps: float = 1e-8,
        weight_decay: float = 0,
        momentum: float = 0,
        centered: bool = False,
    ) -> None:
        group = _not_negative(
            self, lr=lr, alpha=alpha, eps=eps, weight_decay=weight_decay, momentum=momentum
        )
        super().__init__(params, dict(group, centered=centered))

    def _update(self, param: Tensor, grad: Tensor, state: State, group: Group) -> None:
        grad = _decayed(grad, param, group)
        step = grad / (_variance(grad, state, group).sqrt() + group["eps"])
        param.sub_(_with_momentum(step, state, group), alpha=group["lr"])


class NpuFusedRMSpropTF(NpuFusedOptimizerBase):
    """As in TensorFlow, the mean square starts at 1, and eps goes under the root."""

    def __init__(
        self,
        params: ParamsT,
        lr: float = 1e-2,
        alpha: float = 0.9,
        eps: float = 1e-10,
        weight_decay: float = 0,
        momentum: float = 0.0,
        centered: bool = False,
        decoupled_decay: bool = False,
        lr_in_momentum: bool = True,
    ) -> None:
        group = _not_negative(
            self, lr=lr, alpha=alpha, eps=eps, weight_decay=weight_decay, momentum=momentum
        )
        group.update(centered=centered, decoupled_decay=decoupled_decay)
        super().__init__(params, dict(group, lr_in_momentum=lr_in_momentum))

    def _update(self, param: Tensor, grad: Tensor, state: State, group: Group) -> None:
        if group["decoupled_decay"]:
            param.mul_(1 - group["weight_decay"])
        else:
            grad = _decayed(grad, param, group)
        if "square_avg" not in state:
            state["square_avg"] = torch.ones_like(param)
        step = grad / (_variance(grad, state, group) + group["eps"]).sqrt()
        if group["lr_in_momentum"]:
            param.sub_(_with_momentum(group["lr"] * step, state, group))
        else:
            param.sub_(_with_momentum(step, state, group), alpha=group["lr"])


class NpuFusedAdam(NpuFusedOptimizerBase):
    def __init__(
        self,
        params: ParamsT,
        lr: float = 1e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 0,
        amsgrad: bool = False,
    ) -> None:
        group = _not_negative(self, lr=lr, eps=eps, weight_decay=weight_decay)
        super().__init__(params, dict(group, **_rates(self, betas=betas), amsgrad=amsgrad))

    def _update(self, param: Tensor, grad: Tensor, state: State, group: Group) -> None:
        mean, denominator, rate = _adam(_decayed(grad, param, group), state, group)
        param.addcdiv_(mean, denominator, value=-rate)


class NpuFusedAdamW(NpuFusedOptimizerBase):
    def __init__(
        self,
        params: ParamsT,
        lr: float = 1e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 1e-2,
        amsgrad: bool = False,
    ) -> None:
        group = _not_negative(self, lr=lr, eps=eps, weight_decay=weight_decay)
        super().__init__(params, dict(group, **_rates(self, betas=betas), amsgrad=amsgrad))

    def _update(self, param: Tensor, grad: Tensor, state: State, group: Group) -> None:
        mean, denominator, rate = _adam(grad, state, group)
        param.mul_(1 - group["lr"] * group["weight_decay"]).addcdiv_(mean, denominator, value=-rate)


class NpuFusedAdamP(NpuFusedOptimizerBase):
    """Heo et al., 2021. A weight whose gradient is nearly orthogonal to it is taken to be
    scale-invariant, and its step loses the part that would only change its length."""

    def __init__(
        self,
        params: ParamsT,
        lr: float = 1e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 0,
        delta: float = 0.1,
        wd_ratio: float = 0.1,
        nesterov: bool = False,
    ) -> None:
        group = dict(lr=lr, betas=betas, eps=eps, weight_decay=weight_decay)
        super().__init__(params, dict(group, delta=delta, wd_ratio=wd_ratio, nesterov=nesterov))

    def _update(self, param: Tensor, grad: Tensor, state: State, group: Group) -> None:
        mean, denominator, rate = _adam(grad, state, group)
        step = (grad.lerp(mean, group["betas"][0]) if group["nesterov"] else mean) / denominator
        decay, eps = group["weight_decay"], group["eps"]
        for rows in (len(param), 1) if param.dim() > 1 else ():  # each channel, then the layer
            w, g, s = (each.reshape(rows, -1) for each in (param, grad, step))
            unit = w / (w.norm(dim=1, keepdim=True) + eps)
            cosine = (unit * g).sum(1).abs() / (g.norm(dim=1) + eps)
            if cosine.max() < group["delta"] / math.sqrt(w.shape[1]):
                step = (s - unit * (unit * s).sum(1, keepdim=True)).view_as(param)
                decay *= group["wd_ratio"]
                break
        param.mul_(1 - group["lr"] * decay).sub_(step, alpha=rate)


class NpuFusedLamb(NpuFusedOptimizerBase):
    """You et al., 2020, without bias correction, and with a weight's norm capped at 10."""

    def __init__(
        self,
        params: ParamsT,
        lr: float = 1e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-6,
        weight_decay: float = 0,
        adam: bool = False,
        use_global_grad_norm: bool = False,
    ) -> None:
        group = _not_negative(self, lr=lr, eps=eps) | _rates(self, betas=betas)
        super().__init__(params, dict(group, weight_decay=weight_decay))
        self.adam, self.use_global_grad_norm = adam, use_global_grad_norm
        self.global_grad_norm = 1.0

    def _prepare(self) -> None:
        if self.use_global_grad_norm:
            grads = [grad for _, grad in with_grads(*self.param_groups)]
            self.global_grad_norm = float(total_norm(grads))

    def _update(self, param: Tensor, grad: Tensor, state: State, group: Group) -> None:
        mean, square = _moments(grad / max(self.global_grad_norm, 1), state, *group["betas"])
        step = _decayed(mean / (square.sqrt() + group["eps"]), param, group)
        weight_norm, step_norm = min(float(param.norm()), 10), float(step.norm())
        trust = 1 if self.adam or not weight_norm or not step_norm else weight_norm / step_norm
        param.sub_(step, alpha=group["lr"] * trust)


# The share of the learning rate that is left after the warm-up, at a share x of all steps.
_SCHEDULES: dict[str, Callable[[float, float], float]] = {
    "warmup_constant": lambda x, warmup: 1,
    "warmup_cosine": lambda x, warmup: (1 + math.cos(math.pi * x)) / 2,
    "warmup_linear": lambda x, warmup: max(1 - x, 0) / (1 - warmup),
    "warmup_poly": lambda x, warmup: math.sqrt(max(1 - x, 0)),
}


class NpuFusedBertAdam(NpuFusedOptimizerBase):
    """BERT's AdamW: it clips gradients and follows a schedule, and has no bias correction."""

    def __init__(
        self,
        params: ParamsT,
        lr: Any = required,
        warmup: float = -1,
        t_total: int = -1,
        schedule: str = "warmup_linear",
        b1: float = 0.9,
        b2: float = 0.999,
        e: float = 1e-6,
        weight_decay: float = 0.01,
        max_grad_norm: float = 1.0,
    ) -> None:
        group = _not_negative(self, lr=lr, e=e) | _rates(self, b1=b1, b2=b2)
        if warmup != -1 and not 0 <= warmup < 1:
            raise _invalid(self, "warmup", "-1 or in [0, 1)", warmup)
        if schedule not in _SCHEDULES:
            raise _invalid(self, "schedule", f"one of {', '.join(_SCHEDULES)}", schedule)
        group.update(warmup=warmup, t_total=t_total, schedule=schedule)
        super().__init__(
            params, dict(group, weight_decay=weight_decay, max_grad_norm=max_grad_norm)
        )

    def _prepare(self) -> None:
        """What is clipped is each of torch_npu's combined tensors: one per group and dtype."""
        if (max_norm := self.defaults["max_grad_norm"]) > 0:
            for group, dtype in itertools.product(self.param_groups, DTYPES):
                clip([grad for _, grad in with_grads(group) if grad.dtype == dtype], max_norm)

    def _update(self, param: Tensor, grad: Tensor, state: State, group: Group) -> None:
        mean, square = _moments(grad, state, group["b1"], group["b2"])
        rate, warmup = group["lr"], group["warmup"]
        if group["t_total"] != -1:
            x = (state["step"] - 1) / group["t_total"]
            rate *= x / warmup if x < warmup else _SCHEDULES[group["schedule"]](x, warmup)
        param.sub_(_decayed(mean / (square.sqrt() + group["e"]), param, group), alpha=rate)


def _decayed(step: Tensor, param: Tensor, group: Group) -> Tensor:
    return step.add(param, alpha=group["weight_decay"]) if group["weight_decay"] else step


def _buffer(state: State, key: str, like: Tensor) -> Tensor:
    if key not in state:
        state[key] = torch.zeros_like(like)
    return cast(Tensor, state[key])


def _average(state: State, key: str, value: Tensor, rate: float) -> Tensor:
    """Updates an exponential moving average, and returns it."""
    return _buffer(state, key, value).mul_(rate).add_(value, alpha=1 - rate)


def _mean_square(state: State, key: str, value: Tensor, rate: float) -> Tensor:
    """The same for the square, which in float16 might overflow by itself."""
    return _buffer(state, key, value).mul_(rate).addcmul_(value, value, value=1 - rate)


def _moments(grad: Tensor, state: State, beta1: float, beta2: float) -> tuple[Tensor, Tensor]:
    return _average(state, "exp_avg", grad, beta1), _mean_square(state, "exp_avg_sq", grad, beta2)


def _adam(grad: Tensor, state: State, group: Group) -> tuple[Tensor, Tensor, float]:
    """Returns the mean gradient, its divisor and the learning rate, with bias corrected."""
    mean, square = _moments(grad, state, *group["betas"])
    if group.get("amsgrad"):
        square = _buffer(state, "max_exp_avg_sq", grad).clamp_(min=square)
    bias1, bias2 = (1 - beta ** float(state["step"]) for beta in group["betas"])
    return mean, square.sqrt() / math.sqrt(bias2) + group["eps"], group["lr"] / bias1


def _variance(grad: Tensor, state: State, group: Group) -> Tensor:
    square = _mean_square(state, "square_avg", grad, group["alpha"])
    if not group["centered"]:
        return square
    mean = _average(state, "grad_avg", grad, group["alpha"])
    return square.addcmul(mean, mean, value=-1)


def _with_momentum(step: Tensor, state: State, group: Group) -> Tensor:
    if not group["momentum"]:
        return step
    return _buffer(state, "momentum_buffer", step).mul_(group["momentum"]).add_(step)


def _not_negative(optimizer: object, **arguments: Any) -> Group:
    for name, value in arguments.items():
        if value is not required and value < 0:
            raise _invalid(optimizer, name, "at least 0", value)
    return arguments


def _rates(optimizer: object, **arguments: Any) -> Group:
    """Each argument is a rate of decay, or a pair of them."""
    for name, value in arguments.items():
        if not all(0 <= rate < 1 for rate in (value if isinstance(value, Sequence) else [value])):
            raise _invalid(optimizer, name, "in [0, 1)", value)
    return arguments


def _invalid(optimizer: object, parameter: str, expected: str, value: object) -> ValueError:
    return ValueError(f"{type(optimizer).__name__}: {parameter} must be {expected}, got {value!r}")
