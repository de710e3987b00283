"""What an eager call refuses, for a call that a tracer is about to record.

Inputs and attributes go through the registry's own checks. It looks at the memory that a call
writes only on its way to a kernel, which a fake tensor never reaches, so those rules are restated.
"""

import contextlib
import functools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import torch
from torch import Tensor

from foothill import _registry
from foothill._errors import refusal
from foothill._explain import TensorSpec
from foothill._native import ArgumentError, ArgumentTypeError
from foothill._registry import Definition, Operand
from foothill._torch.library import DEFINITIONS, flatten
from foothill._torch.memory import find_clash, is_plain, overlaps_itself, same_view

Refuse = Callable[..., ArgumentError]  # `refusal`, with its operator and parameter given

# This replaces a tensor whose memory cannot be read. A refusal shows the name of its type.
_Unreadable = type("Tensor", (TensorSpec,), {})


def check(name: str, values: tuple[Any, ...], soc: str | None, out: Any) -> None:
    """Raises what `Operator.run` would, but for faults in the contents of tables."""
    definition = DEFINITIONS[name]
    count = len(definition.inputs)
    with _unobserved():
        inputs = map(_readable, values[:count])
        attributes = (bool(v) if isinstance(v, torch.SymBool) else v for v in values[count:])
        results = _registry.infer(name, (*inputs, *attributes), soc)
        _check_mutated(definition, values[:count])
        if out is not None:
            _check_out(definition, values[:count], results, out)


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


def _check_mutated(definition: Definition, inputs: Sequence[Any]) -> None:
    written: dict[str, Tensor] = {}
    for operand, value in zip(definition.inputs, inputs, strict=True):
        if not operand.mutated:
            continue
        refuse = functools.partial(refusal, definition.name, operand.name)
        for label, tensor in _labelled([operand], [value]).items():
            if tensor.requires_grad:
                raise refuse("must not require grad: use detach()")
            if overlaps_itself(tensor):
                raise refuse("must not repeat elements, as it is written in place")
            written[label] = tensor
    if not written:
        return
    read = {k: x for k, x in _labelled(definition.inputs, inputs).items() if k not in written}
    if clash := find_clash(written, read):
        raise refusal(definition.name, clash[0].partition("[")[0], _sharing(clash))


def _check_out(definition: Definition, inputs: Sequence[Any], results: Any, out: Any) -> None:
    refuse = functools.partial(refusal, definition.name, "out")
    outputs = definition.outputs
    entries = [out] if len(outputs) == 1 else out
    if not isinstance(entries, (list, tuple)):
        reason = f"must be a tuple, like the result, got {_type_name(out)}"
        raise refuse(reason, kind=ArgumentTypeError)
    if len(entries) != len(outputs):
        raise refuse(f"must have {len(outputs)} entries, like the result, got {len(entries)}")
    members = [_members(refuse, *pair) for pair in zip(outputs, entries, strict=True)]

    device = next(x.device for x in flatten([inputs, out]) if isinstance(x, Tensor))
    for output, tensors, wanted in zip(outputs, members, results, strict=True):
        if tensors and not wanted:
            raise refuse(f"must hold nothing for {output.name}, which this call does not make")
        if len(tensors) != len(wanted):
            amount = f"{len(wanted)} tensor{'s' * (len(wanted) != 1)}"
            raise refuse(f"must hold {amount} for {output.name}, got {len(tensors)}")
        for tensor, (dtype, shape) in zip(tensors, wanted, strict=True):
            _require_like(refuse, output.name, tensor, dtype, shape)
            if tensor.device != device:
                first = definition.inputs[0].name
                raise refuse(f"must be on {device} as {first} is, got {tensor.device}")

    written, read = _labelled(outputs, members), _labelled(definition.inputs, inputs)
    for output, tensors in zip(outputs, members, strict=True):
        replaced = _labelled([output._replace(name=output.in_place_of or "")], [tensors])
        for label, y in replaced.items():
            if label in read and same_view(read[label], y):
                del read[label]
    if clash := find_clash(written, read):
        raise refuse(_sharing(clash))


def _sharing(clash: tuple[str, str]) -> str:
    return f"must not share memory, but {clash[0]} may overlap {clash[1]}"


def _members(refuse: Refuse, output: Operand, entry: Any) -> list[Tensor]:
    """Returns the tensors that an entry of `out` holds."""
    if output.arity == "list" and not isinstance(entry, (list, tuple)):
        raise refuse(f"must be a list of arrays, got {_type_name(entry)}", kind=ArgumentTypeError)
    if output.arity == "optional" and entry is None:
        return []
    tensors = list(entry) if output.arity == "list" else [entry]
    for i, tensor in enumerate(tensors):
        index = i if output.arity == "list" else None
        if not isinstance(tensor, Tensor):
            reason = f"must be a NumPy array or a torch tensor, got {_type_name(tensor)}"
            raise refuse(reason, index=index, kind=ArgumentTypeError)
        if tensor.layout != torch.strided:
            reason = "must be a plain strided tensor with memory of its own"
            raise refuse(reason, index=index, kind=ArgumentTypeError)
        if tensor.is_neg():
            raise refuse("must not be a negated view: use resolve_neg()", index=index)
        if tensor.requires_grad:
            raise refuse("must not require grad: use detach()", index=index)
    return tensors


def _require_like(
    refuse: Refuse, output: str, tensor: Tensor, dtype: str, shape: Sequence[Any]
) -> None:
    if (got := str(tensor.dtype).removeprefix("torch.")) != dtype:
        raise refuse(f"must be {dtype} for {output}, got {got}", kind=ArgumentTypeError)
    if tuple(tensor.shape) != tuple(shape):
        wanted, got = (f"[{', '.join(map(str, dims))}]" for dims in (shape, tensor.shape))
        raise refuse(f"must have shape {wanted} for {output}, got {got}")
    if overlaps_itself(tensor):
        raise refuse(f"must not repeat elements, as it does for {output}")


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
