"""What autograd does with an operator that has no gradient of its own."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.utils._pytree import tree_leaves, tree_map_only

from foothill.npu._device import untraced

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


class _WithoutGradient(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, name: str, result: list[Tensor], source: Tensor) -> Tensor:
        """The result comes in a list, or autograd would make it a view of an input."""
        ctx.name = name
        ctx.save_for_backward(source)
        return result[0]

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[None, None, Tensor]:
        return None, None, _missing_gradient(grad, *ctx.saved_tensors, ctx.name)


def refuse_any_backward(qualified: str, library: torch.library.Library) -> None:
    """Does what refuse_backward does for a schema with lists, keywords or tensors that it writes.

    An operator whose first operand holds quantized values has results that never require grad.
    """
    namespace, _, overload = qualified.partition("::")
    name, _, variant = overload.partition(".")
    op = getattr(getattr(getattr(torch.ops, namespace), name), variant or "default")
    written = [i for i, each in enumerate(op._schema.arguments) if each.is_write]

    def forward(*args: Any, **kwargs: Any) -> Any:
        leaves = tree_leaves((args, kwargs)) if torch.is_grad_enabled() else []
        tensors = [each for each in leaves if isinstance(each, Tensor)]
        source = next((each for each in tensors if each.requires_grad), None)
        for i in written if source is not None else ():
            _guard(name, op._schema.arguments[i].name, args[i])
        with torch._C._AutoDispatchBelowAutograd():
            results = op(*args, **kwargs)
        if source is None or tensors[0].itemsize == 1 or tensors[0].dtype == torch.int32:
            return results

        def attached(y: Tensor) -> Tensor:
            return _WithoutGradient.apply(name, [y], source) if y.is_floating_point() else y

        return tree_map_only(Tensor, attached, results)

    library.impl(qualified, untraced(forward), "Autograd", allow_override=True)


def _guard(name: str, parameter: str, written: Tensor) -> None:
    """A tensor keeps its history when it is overwritten, so no gradient may pass through it."""
    if not written.requires_grad:
        return
    if written.is_leaf:
        raise RuntimeError(f"{name}: {parameter} is written in place, so it must not require grad")
    written.register_hook(lambda grad: _missing_gradient(grad, grad, name))
