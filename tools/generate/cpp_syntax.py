"""Values, types and comments in C++. clang-format lays the result out."""

import json
import textwrap
from collections.abc import Iterable
from typing import Any

from tools.generate.signature import BANNER, DTYPES, Attribute, Operand

_TYPES = {
    "bool": "bool",
    "int": "std::int64_t",
    "float": "double",
    "ints": "std::vector<std::int64_t>",
    "dtype": "DType",
}
_OPERAND_TYPES = {
    "required": "Tensor",
    "optional": "std::optional<Tensor>",
    "list": "std::vector<Tensor>",
}


def comment(text: str, indent: int = 0) -> str:
    return "".join(f"// {line}\n" for line in textwrap.wrap(text, 97 - indent))


def braced(items: Iterable[str]) -> str:
    return "{" + ", ".join(items) + "}"


def literal(value: str | bool | float) -> str:
    return json.dumps(value)


def file(source: str, includes: Iterable[str], namespace: str, body: str, header: bool) -> str:
    """A whole file. An include in angle brackets is the system's."""
    names = sorted(set(includes))
    system = "".join(f"#include {name}\n" for name in names if name[0] == "<")
    own = "".join(f'#include "{name}"\n' for name in names if name[0] != "<")
    return (
        f"// {BANNER.format(source)}\n"
        + ("#pragma once\n\n" if header else "")
        + f"{system}\n{own}".lstrip()
        + f"\nnamespace {namespace} {{\n\n{body}\n}}  // namespace {namespace}\n"
    )


def type_of(entry: Operand | Attribute) -> str:
    if isinstance(entry, Operand):
        return _OPERAND_TYPES[entry.arity]
    name = _TYPES.get(entry.type, entry.type)
    return f"std::optional<{name}>" if entry.optional else name


def value_of(attribute: Attribute, value: Any) -> str:
    if attribute.enum is not None:
        return f"{attribute.type}::{attribute.enum.choices[value]}"
    if attribute.type == "dtype":
        return f"DType::{DTYPES[value]}"
    return braced(map(literal, value)) if attribute.type == "ints" else literal(value)


def attr_of(attribute: Attribute, value: Any) -> str:
    """The same as a member of the variant Attr."""
    if value is None:
        return "Absent()"
    wrapper = {"int": "int64_t{{{}}}", "ints": "Ints{}"}.get(attribute.type, "{}")
    return ("Choice({})" if attribute.enum else wrapper).format(value_of(attribute, value))
