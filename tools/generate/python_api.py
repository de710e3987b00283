"""The typed Python functions. ruff lays the result out."""

import json
import textwrap
from collections.abc import Sequence

from tools.generate.signature import BANNER, EVERY_SOURCE, Attribute, Entry, Input, Operator

_PREAMBLE = f'''\
# {BANNER.format(EVERY_SOURCE)}
"""The operators.

All take `soc`, a chip's name, which narrows what is accepted to what that chip accepts. Those with
results take `out`, which has the structure of the result and is returned. New results are
C-contiguous, and of the same kind as the first input. A refusal is an ArgumentError, and a
ValueError or a TypeError, that names the parameter.
"""

# mypy: disable-error-code="no-any-return"

from collections.abc import Sequence
from typing import Literal

from foothill._dispatch import operator
from foothill._native import PackedWeight
from foothill._types import AnyArray, Array, DTypeLike

'''


def _annotation(op: Operator, entry: Input | Attribute) -> str:
    if isinstance(entry, Input):
        one = "Array" if entry is op.inputs[0] or entry.same_library else "AnyArray"
        one += " | PackedWeight" * entry.may_be_packed
        text = f"{one} | " * entry.or_single + f"Sequence[{one}]" if entry.list else one
    elif entry.enum is not None:
        text = f"Literal{json.dumps(list(entry.enum.choices))}"
    else:
        text = {"ints": "Sequence[int]", "dtype": "DTypeLike"}.get(entry.type, entry.type)
    return text + " | None" * entry.optional


def default_of(entry: Input | Attribute) -> str | None:
    """The parameter's default as Python, if it has one."""
    if entry.optional:
        return "None"
    if isinstance(entry, Input) or entry.required:
        return None
    value = entry.default
    return (
        json.dumps(value)
        if isinstance(value, str)
        else repr(tuple(value) if entry.type == "ints" else value)
    )


def is_positional(entry: Input | Attribute) -> bool:
    return isinstance(entry, Input) and (entry.positional or not entry.optional)


def _result(op: Operator) -> str:
    kinds = {"required": "Array", "optional": "Array | None", "list": "list[Array]"}
    results = [kinds[output.arity] for output in op.outputs]
    return f"tuple[{', '.join(results)}]" if len(results) > 1 else "".join(results) or "None"


def _docstring(op: Operator) -> str:
    def section(title: str, entries: Sequence[Entry]) -> list[str]:
        lines = [
            textwrap.fill(
                f"{e.name}: {e.doc}", 96, initial_indent=" " * 4, subsequent_indent=" " * 8
            )
            for e in entries
        ]
        return ["\n".join([f"{title}:", *lines])] if entries else []

    parts = [f'"""{op.summary}.', textwrap.fill(op.description, 96)]
    parts += section("Args", op.parameters) + section("Returns", op.outputs)
    return textwrap.indent("\n\n".join(parts) + '\n"""', " " * 4)


def _function(op: Operator) -> str:
    def declared(entry: Input | Attribute) -> str:
        default = default_of(entry)
        return f"{entry.name}: {_annotation(op, entry)}" + (f" = {default}" if default else "")

    def passed(entry: Input | Attribute) -> str:
        if isinstance(entry, Input) and entry.or_single:
            return f"{entry.name} if isinstance({entry.name}, (list, tuple)) else [{entry.name}]"
        return entry.name

    parameters = [
        *(declared(entry) for entry in op.parameters if is_positional(entry)),
        "*",
        *(declared(entry) for entry in op.parameters if not is_positional(entry)),
        "soc: str | None = None",
        *([f"out: {_result(op)} | None = None"] if op.outputs else []),
    ]
    values = ", ".join(map(passed, op.parameters)) + "," * (len(op.parameters) == 1)
    call = f"_{op.name}(({values}), soc, {'out' if op.outputs else 'None'})"
    return (
        f"def {op.name}({', '.join(parameters)}) -> {_result(op)}:\n{_docstring(op)}\n"
        f"    {'return ' * bool(op.outputs)}{call}\n"
    )


def module(ops: list[Operator]) -> str:
    names = f"__all__ = {json.dumps(sorted(op.name for op in ops))}\n\n"
    handles = "".join(f'_{op.name} = operator("{op.name}")\n' for op in ops)
    return _PREAMBLE + names + handles + "".join(f"\n\n{_function(op)}" for op in ops)
