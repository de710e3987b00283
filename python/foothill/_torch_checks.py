"""What an eager call refuses, for a call that a tracer is about to record.

Inputs and attributes go through the registry's own checks. It looks at `out` only on its way to a
kernel, which a fake tensor never reaches, so those rules are restated here in the same words.
"""

import contextlib
from collections.abc import Iterator, Sequence
from typing import Any

import torch
from torch import Tensor

from foothill import _registry
from foothill._explain import TensorSpec
from foothill._registry import Definition, Operand
from foothill._torch_library import DEFINITIONS, flatten
from foothill._torch_memory import find_clash, is_plain, overlaps_itself, same_view

# Stands for a tensor whose memory cannot be read. A refusal shows the name of its type.
_Unreadable = type("Tensor", (TensorSpec,), {})


def check(name: str, values: tuple[Any, ...], soc: str | None, out: Any) -> None:
    """Raises what `Operator.run` would, but for faults in the contents of tables."""
    definition = DEFINITIONS[name]
    count = len(definition.inputs)
    with _unobserved():
        inputs = map(_readable, values[:count])
        attributes = (bool(v) if isinstance(v, torch.SymBool) else v for v in values[count:])
        results = _registry.infer(name, (*inputs, *attributes), soc)
        if out is None:
            return
        try:
            _check_out(definition, values[:count], results, out)
        except (ValueError, TypeError) as fault:
            raise type(fault)(f"{name}: out{fault}") from None


@contextlib.contextmanager
def _unobserved() -> Iterator[None]:
    """Hides the checks from function modes, and from torch.jit, whose sizes are tensors."""
    with contextlib.ExitStack() as stack, torch._C.DisableTorchFunction():
        if torch._C._is_tracing():
            set_state = torch._C._set_tracing_state  # type: ignore[attr-defined]
            stack.callback(set_state, torch._C._get_tracing_state())
            set_state(None)
        yield


def _readable(value: Any) -> Any:
    """The registry reads a plain tensor as it is. Of any other, it gets the dtype and the shape."""
    if isinstance(value, (list, tuple)):
        return (tuple if isinstance(value, tuple) else list)(map(_readable, value))
    if isinstance(value, Tensor) and not is_plain(value):
        return _Unreadable(value.dtype, value.shape)
    return value


def _check_out(definition: Definition, inputs: Sequence[Any], results: Any, out: Any) -> None:
    """Each message goes on from the word "out"."""
    outputs = definition.outputs
    entries = [out] if len(outputs) == 1 else out
    if not isinstance(entries, (list, tuple)):
        raise TypeError(f" must be a tuple, like the result, got {_type_name(out)}")
    if len(entries) != len(outputs):
        raise ValueError(f" must have {len(outputs)} entries, like the result, got {len(entries)}")
    members = [_members(output, entry) for output, entry in zip(outputs, entries, strict=True)]

    device = next(x.device for x in flatten([inputs, out]) if isinstance(x, Tensor))
    for output, tensors, wanted in zip(outputs, members, results, strict=True):
        if tensors and not wanted:
            raise ValueError(f" must hold nothing for {output.name}, which this call does not make")
        if len(tensors) != len(wanted):
            amount = f"{len(wanted)} tensor{'s' * (len(wanted) != 1)}"
            raise ValueError(f" must hold {amount} for {output.name}, got {len(tensors)}")
        for tensor, (dtype, shape) in zip(tensors, wanted, strict=True):
            _require_like(output.name, tensor, dtype, shape)
            if tensor.device != device:
                first = definition.inputs[0].name
                raise ValueError(f" must be on {device} as {first} is, got {tensor.device}")

    written, read = _labelled(outputs, members), _labelled(definition.inputs, inputs)
    if outputs[0].arity == "list":  # a foreach operator, which may work in place
        for i, (x, y) in enumerate(zip(inputs[0], members[0], strict=True)):
            if same_view(x, y):
                del read[f"{definition.inputs[0].name}[{i}]"]
    if clash := find_clash(written, read):
        raise ValueError(f" must not share memory, but {clash[0]} may overlap {clash[1]}")


def _members(output: Operand, entry: Any) -> list[Tensor]:
    """The tensors that an entry of `out` holds."""
    if output.arity == "list" and not isinstance(entry, (list, tuple)):
        raise TypeError(f" must be a list of arrays, got {_type_name(entry)}")
    if output.arity == "optional" and entry is None:
        return []
    tensors = list(entry) if output.arity == "list" else [entry]
    for i, tensor in enumerate(tensors):
        place = f"[{i}]" if output.arity == "list" else ""
        if not isinstance(tensor, Tensor):
            got = _type_name(tensor)
            raise TypeError(f"{place} must be a NumPy array or a torch tensor, got {got}")
        if tensor.layout != torch.strided:
            raise TypeError(f"{place} must be a plain strided tensor with memory of its own")
        if tensor.is_neg():
            raise ValueError(f"{place} must not be a negated view: use resolve_neg()")
        if tensor.requires_grad:
            raise ValueError(f"{place} must not require grad: use detach()")
    return tensors


def _require_like(output: str, tensor: Tensor, dtype: str, shape: Sequence[Any]) -> None:
    if (got := str(tensor.dtype).removeprefix("torch.")) != dtype:
        raise TypeError(f" must be {dtype} for {output}, got {got}")
    if tuple(tensor.shape) != tuple(shape):
        wanted, got = (f"[{', '.join(map(str, dims))}]" for dims in (shape, tensor.shape))
        raise ValueError(f" must have shape {wanted} for {output}, got {got}")
    if overlaps_itself(tensor):
        raise ValueError(f" must not repeat elements, as it does for {output}")


def _labelled(operands: Sequence[Operand], values: Sequence[Any]) -> dict[str, Tensor]:
    return {
        f"{operand.name}[{i}]" if operand.arity == "list" else operand.name: tensor
        for operand, value in zip(operands, values, strict=True)
        for i, tensor in enumerate(flatten(value))
        if isinstance(tensor, Tensor)
    }


def _type_name(value: Any) -> str:
    if isinstance(value, Tensor):
        return "Tensor"  # which a fake one stands for
    return "None" if value is None else type(value).__name__
