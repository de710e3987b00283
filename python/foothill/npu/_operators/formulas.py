"""Autograd formulas, each of which calls the operator that computes a gradient."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from foothill.npu._operators.gradient import Gradient


def formula(gradients: Callable[..., Sequence[Tensor | None]], *, keeps: int = 0) -> Gradient:
    """Differentiates an operator's first result.

    Args:
        gradients: takes that result's gradient, the results that are kept, and the operator's
            arguments. It returns the gradients of the leading arguments.
        keeps: how many results follow the first. They are there for the backward pass, and have no
            gradients of their own.
    """

    def save(ctx: Any, inputs: Sequence[Any], output: Any, keyword_only_inputs: Any = None) -> None:
        kept = output[1:] if keeps else ()
        values = *kept, *inputs
        ctx.mark_non_differentiable(*kept)
        ctx.save_for_backward(*(each if isinstance(each, Tensor) else None for each in values))
        ctx.others = [None if isinstance(each, Tensor) else each for each in values]
        ctx.keywords = keyword_only_inputs or {}

    def backward(ctx: Any, grad: Tensor, *unused: Tensor) -> tuple[Tensor | None, ...]:
        saved = zip(ctx.saved_tensors, ctx.others, strict=True)
        values = [other if tensor is None else tensor for tensor, other in saved]
        found = gradients(grad, *values, **ctx.keywords)
        return *found, *(None for _ in ctx.needs_input_grad[len(found) :])

    def register(qualified: str, library: torch.library.Library) -> None:
        torch.library.register_autograd(qualified, backward, setup_context=save, lib=library)

    return register


def refuse_second_order(qualified: str, library: torch.library.Library) -> None:
    """Makes the gradient of a gradient raise, rather than be left out."""

    def backward(ctx: Any, *grads: Tensor) -> None:
        name = qualified.partition("::")[2]
        raise NotImplementedError(f"{name}: the gradient is not implemented in Foothill")

    torch.library.register_autograd(qualified, backward, lib=library)
