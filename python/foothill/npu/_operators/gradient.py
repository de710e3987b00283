"""What autograd does with an operator that has no gradient of its own."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

Gradient = Callable[[str, torch.library.Library], None]


def no_gradient(qualified: str, library: torch.library.Library) -> None:
    """Keeps the results from ever requiring grad."""
    library.impl(qualified, torch.library.fallthrough_kernel, "Autograd", allow_override=True)


def pass_backward(qualified: str, library: torch.library.Library) -> None:
    """Passes the gradient on, for a result that is a copy of the first argument."""

    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        return grad, *(None for _ in ctx.needs_input_grad[1:])

    torch.library.register_autograd(qualified, backward, lib=library)


# An operator, so that the error waits for a backward pass that runs: torch.compile traces one
# whenever an input requires grad.
@torch.library.custom_op("foothill::missing_gradient", mutates_args=())
def _missing_gradient(grad: Tensor, like: Tensor, name: str) -> Tensor:
    raise NotImplementedError(f"{name}: the gradient is not implemented in Foothill")


_missing_gradient.register_fake(lambda grad, like, name: torch.empty_like(like))


def refuse_backward(
    qualified: str, library: torch.library.Library, constant: Sequence[int] = ()
) -> None:
    """Makes a backward pass raise, rather than leave the gradient out.

    The results at the positions in `constant` never require grad.
    """

    def save(ctx: Any, inputs: tuple[Any, ...], output: Any) -> None:
        ctx.save_for_backward(*(value if isinstance(value, Tensor) else None for value in inputs))
        ctx.mark_non_differentiable(*(output[i] for i in constant))

    def backward(ctx: Any, grad: Tensor, *other_grads: Tensor) -> tuple[Tensor | None, ...]:
        return tuple(
            _missing_gradient(grad, value, qualified.partition("::")[2]) if needed else None
            for value, needed in zip(ctx.saved_tensors, ctx.needs_input_grad, strict=False)
        )

    torch.library.register_autograd(qualified, backward, setup_context=save, lib=library)
