"""Checking and planning a call without running it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from foothill import _native, _registry
from foothill._types import DTypeLike

# One vector core's buffer, and the number of those cores, on an ascend950.
BUFFER_BYTES = 245760
CORES = 64


@dataclass(frozen=True)
class TensorSpec:
    """A tensor without data. None stands for an unknown dimension, or shape."""

    dtype: DTypeLike
    shape: Sequence[int | None] | None

    def __post_init__(self) -> None:
        if isinstance(self.shape, list):
            object.__setattr__(self, "shape", tuple(self.shape))

    def __str__(self) -> str:
        if self.shape is None:
            return f"{self.dtype}[...]"
        return f"{self.dtype}[{','.join('?' if n is None else str(n) for n in self.shape)}]"


@dataclass(frozen=True)
class Explanation:
    """What a call would do. `plan` and `tiling` are for people: their words may change.

    Attributes:
        outputs: by name; None for one that is absent.
        plan: how it would run on the device, in words. Empty while any dimension is unknown.
        tiling: the ascend950's tiling tuple, for an operator whose tiling is known.
        tiling_key: that tuple's key.
        warnings: sizes that the named chip may not have room for.
    """

    outputs: dict[str, TensorSpec | list[TensorSpec] | None]
    plan: dict[str, str]
    tiling: dict[str, str]
    tiling_key: int | None
    warnings: list[str]


def explain(
    op: str,
    /,
    *,
    soc: str | None = None,
    device: object = None,
    buffer_bytes: int = BUFFER_BYTES,
    cores: int = CORES,
    **arguments: Any,
) -> Explanation:
    """Checks a call of the operator named `op`, infers its outputs and plans it.

    Arguments go by keyword. A TensorSpec may stand for any array, and one tensor for a list of one.
    `device` is "cpu" or "cuda", and by default that of the first input; no GPU is needed to plan
    for one. `buffer_bytes` and `cores` describe the chip for its tiling. What the operator would
    refuse is refused here, except for faults in the contents of tables and in where tensors lie.
    """
    definition = _registry.find(op)
    defaults = dict.fromkeys(operand.name for operand in definition.inputs)
    defaults.update((attribute.name, attribute.default) for attribute in definition.attributes)
    for name in arguments.keys() - defaults.keys():
        raise TypeError(f"{definition.name}: {name} is not one of {', '.join(defaults)}")

    for name in (a.name for a in definition.attributes if a.required and a.name not in arguments):
        raise TypeError(f"{definition.name}: {name} is required")

    for name in (operand.name for operand in definition.inputs if operand.arity == "list"):
        if not isinstance(arguments.get(name, []), (list, tuple)):
            arguments[name] = [arguments[name]]

    values = tuple((defaults | arguments).values())
    found = _native.operators[definition.name].explain(values, soc, device, buffer_bytes, cores)
    outputs: dict[str, TensorSpec | list[TensorSpec] | None] = {}
    for output, tensors in zip(definition.outputs, found["outputs"], strict=True):
        specs = [TensorSpec(*tensor) for tensor in tensors]
        outputs[output.name] = specs if output.arity == "list" else next(iter(specs), None)
    return Explanation(
        outputs, dict(found["plan"]), dict(found["tiling"]), found["tiling_key"], found["warnings"]
    )
