"""Calls that run here and that a chip refuses. Each is a warning, or an error with `strict`."""

import functools
from typing import Any

import torch
from torch import Tensor

from foothill.npu._device import untraced
from foothill.npu._operators.caution import warn_refused
from foothill.npu._rules import dtypes, formats, shapes
from foothill.npu._rules.rule import Operands, Rule
from foothill.npu._settings import settings

RULES = *formats.RULES, *shapes.RULES, *dtypes.RULES


@untraced
def review(op: str, operands: Operands) -> bool:
    """Complains of the first rule that a call breaks, and returns whether it breaks none.

    The device asks before it runs a kernel, and remembers a True. So a rule may read only what is
    in the device's key: each tensor's device type, dtype, rank, contiguity and format, whether it
    is transposed, and its sizes if some operand has an internal format.
    """
    for rule in _rules_for(op, settings.soc):
        if fault := rule.fault(operands):
            warn_refused(op.partition("::")[2], fault)
            return False
    return True


@functools.cache
def _rules_for(op: str, soc: str) -> list[Rule]:
    return [rule for rule in RULES if rule.covers(op, soc)]


@functools.cache
def register() -> torch.library.Library:
    """Has repeat_interleave reviewed. It is one kernel on a chip, but torch takes it apart into
    views and a copy before the device sees it."""
    library = torch.library.Library("aten", "IMPL")
    for op in (
        torch.ops.aten.repeat_interleave.self_int,
        torch.ops.aten.repeat_interleave.self_Tensor,
    ):
        for key in "AutogradPrivateUse1", "PrivateUse1":
            library.impl(op, functools.partial(_review_whole, op), key)
    return library


@untraced
def _review_whole(op: Any, self: Tensor, /, *args: Any, **kwargs: Any) -> Any:
    review(op._schema.name, {"self": self})
    return op.decompose(self, *args, **kwargs)
