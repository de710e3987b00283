"""What `poison=True` leaves in the memory that a device does not write, in place of zeros."""

import inspect
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.utils._pytree import tree_map_only

from foothill import _registry
from foothill.npu._settings import settings


def has_memory(result: Any) -> bool:
    """Says whether it is a real tensor. A fake one has no group sizes to go by, either."""
    return type(result) is Tensor and not result.is_meta


def _poison(tensor: Tensor) -> None:
    """Fills with NaN, or with the integer farthest from zero."""
    if tensor.is_floating_point():
        tensor.fill_(torch.nan)
    else:
        limits = torch.iinfo(tensor.dtype)
        tensor.fill_(limits.min or limits.max)


def poison_unwritten(
    function: Callable[..., Any], args: Sequence[Any], kwargs: dict[str, Any], returned: Any
) -> None:
    """Poisons what a chip leaves unwritten of the outputs that a call of `function` returned."""
    op = _registry.definitions()[function.__name__]
    outputs = op.split_outputs(returned)
    if not any(has_memory(y) for y in outputs):
        return
    call = inspect.signature(function).bind(*args, **kwargs)
    call.apply_defaults()
    values = op.values_from(call.arguments)
    # Tables are read on the host. Their values decide, so `cpu` also denies a graph its shortcut.
    on_host = tree_map_only(Tensor, Tensor.cpu, values)
    chip_results = _registry.chip_results(op.name, on_host, call.arguments["soc"])
    for y, chip in zip(outputs, chip_results, strict=False):
        if has_memory(y) and chip.written < y.numel():
            _poison(y.view(-1)[chip.written :])


def wipe(tensor: Tensor) -> Tensor:
    """Zeroes or poisons, in place, a result that means nothing on a device."""
    if settings.poison and has_memory(tensor):
        _poison(tensor)
        return tensor
    return tensor.zero_()
