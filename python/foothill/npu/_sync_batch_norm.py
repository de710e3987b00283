"""The five kernels that nn.SyncBatchNorm expects of an accelerator, and that the CPU lacks.

An input is [N, C, ...], and each statistic is [C] in float32 or wider.
"""

import torch
from torch import Tensor

from foothill.npu._device import implement, untraced


def register(library: torch.library.Library) -> None:
    implement(library, "aten::batch_norm_stats", _stats)
    implement(library, "aten::batch_norm_gather_stats_with_counts", _gather_stats)
    implement(library, "aten::batch_norm_elemt", _normalize)
    implement(library, "aten::batch_norm_backward_reduce", _backward_reduce)
    implement(library, "aten::batch_norm_backward_elemt", _backward)


def _rows(x: Tensor) -> Tensor:
    """Returns [elements of a channel, C], widened."""
    return x.movedim(1, -1).flatten(0, -2).to(torch.promote_types(x.dtype, torch.float32))


def _like(x: Tensor, rows: Tensor) -> Tensor:
    result = torch.empty_like(x)
    result.movedim(1, -1).copy_(rows.view(x.movedim(1, -1).shape))
    return result


@untraced
def _stats(x: Tensor, eps: float) -> tuple[Tensor, Tensor]:
    variance, mean = torch.var_mean(_rows(x), 0, correction=0)
    return mean, (variance + eps).rsqrt()


@untraced
def _gather_stats(
    x: Tensor,
    means: Tensor,
    invstds: Tensor,
    running_mean: Tensor | None,
    running_var: Tensor | None,
    momentum: float,
    eps: float,
    counts: Tensor,
) -> tuple[Tensor, Tensor]:
    """Joins the statistics of all ranks, which are [ranks, C]. A rank may have no elements."""
    total = counts.to(means.dtype).sum()
    shares = counts[:, None] / total
    mean = (shares * means).sum(0)
    spreads = invstds.pow(-2) - eps + (means - mean).square()
    variance = torch.where(shares > 0, shares * spreads, 0).sum(0)
    for running, value in (running_mean, mean), (running_var, variance * total / (total - 1)):
        if running is not None:
            running.lerp_(value.to(running.dtype), momentum)
    return mean, (variance + eps).rsqrt()


@untraced
def _normalize(
    x: Tensor, weight: Tensor | None, bias: Tensor | None, mean: Tensor, invstd: Tensor, eps: float
) -> Tensor:
    y = (_rows(x) - mean) * (invstd if weight is None else invstd * weight)
    return _like(x, y if bias is None else y + bias)


@untraced
def _backward_reduce(
    dy: Tensor, x: Tensor, mean: Tensor, invstd: Tensor, weight: Tensor | None, *wanted: bool
) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """Returns sum(dy), sum(dy * (x - mean)), and the gradients of the weight and the bias."""
    sum_dy, sum_dy_xmu = _rows(dy).sum(0), (_rows(dy) * (_rows(x) - mean)).sum(0)
    dtype = mean.dtype if weight is None else weight.dtype
    return sum_dy, sum_dy_xmu, (sum_dy_xmu * invstd).to(dtype), sum_dy.to(dtype, copy=True)


@untraced
def _backward(
    dy: Tensor,
    x: Tensor,
    mean: Tensor,
    invstd: Tensor,
    weight: Tensor | None,
    sum_dy: Tensor,
    sum_dy_xmu: Tensor,
    counts: Tensor,
) -> Tensor:
    """The sums are now those of all ranks."""
    through_statistics = sum_dy + (_rows(x) - mean) * invstd.square() * sum_dy_xmu
    dx = (_rows(dy) - through_statistics / counts.sum()) * invstd
    return _like(x, dx if weight is None else dx * weight)
