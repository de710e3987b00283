"""Lets a graph replay a translation without its Python.

Most translations only check their arguments, take views of them, and call Foothill. A replay has
the same shapes and the same memory, so it need only run those calls again.
"""

import contextlib
from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

from foothill._dispatch import Recorder
from foothill._native import BoundCall, Operator

# These neither read nor write a tensor's values.
_OF_METADATA = {
    *("__get__", "__len__", "dim", "size", "stride", "numel", "element_size", "storage_offset"),
    *("is_contiguous", "is_floating_point", "new_empty", "empty", "empty_like"),
}
# Nor do these, if their results share the memory of their first argument.
_VIEWS = {
    *("__getitem__", "view", "reshape", "flatten", "unflatten", "squeeze", "unsqueeze", "expand"),
    *("permute", "transpose", "contiguous", "to"),
}


class Watch(TorchFunctionMode, Recorder):
    """Collects Foothill's calls, and gives them up as soon as torch works with any values."""

    def __init__(self) -> None:
        self.calls: list[BoundCall] | None = []

    def record(self, op: Operator, values: tuple[object, ...], soc: str | None, out: object) -> Any:
        with torch._C.DisableTorchFunction():
            result = op.run(values, soc, out)
            if self.calls is not None:
                self.calls.append(op.bind(values, soc, result))
        return result

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = func(*args, **(kwargs or {}))
        name = getattr(func, "__name__", "")
        is_view = name in _VIEWS and isinstance(result, Tensor) and _shares_memory(result, args)
        if not is_view and name not in _OF_METADATA:
            self.calls = None
        return result


def _shares_memory(result: Tensor, args: Any) -> bool:
    """A tensor among the other arguments may be an index, whose value the view would keep."""
    first, *others = torch.utils._pytree.tree_leaves(args)
    is_alias = result.untyped_storage() is first.untyped_storage()
    return is_alias and not any(isinstance(x, Tensor) for x in others)


@contextlib.contextmanager
def watching() -> Iterator[Watch]:
    """A kernel runs with torch's function modes off, and the caller's must stay so."""
    with contextlib.ExitStack() as stack:
        for _ in range(torch._C._len_torch_function_stack()):
            stack.enter_context(torch.overrides._pop_mode_temporarily())
        stack.enter_context(torch._C._EnableTorchFunction())
        yield stack.enter_context(Watch())
