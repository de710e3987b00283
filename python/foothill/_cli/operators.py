"""An operator as a command's first argument, with a flag for each attribute."""

import argparse
from collections.abc import Callable
from typing import Any

from foothill import _registry
from foothill._dumps.dtypes import dtype_name
from foothill._registry import Attribute, Definition

NAMES = "by its name here, in CANN, in torch_npu or in aclnn"


def boolean(text: str) -> bool:
    if text.lower() not in ("true", "false", "1", "0"):
        raise argparse.ArgumentTypeError(f"must be true or false, got {text!r}")
    return text.lower() in ("true", "1")


def choice(text: str) -> str | int:
    """Reads a choice by its name or its number."""
    return int(text) if text.isdecimal() else text


def dtype(text: str) -> str | int:
    """Reads a dtype by any of its names or its CANN code. The operator refuses an unknown one."""
    return dtype_name(text) or choice(text)


def integers(text: str) -> list[int]:
    """Reads a list such as 1,0 or [True, False]."""
    members = text.strip("[]").replace(",", " ").lower().split()
    return [int(boolean(each) if each in ("true", "false") else each) for each in members]


_PARSERS: dict[str, Callable[[str], Any]] = {
    "bool": boolean,
    "int": int,
    "float": float,
    "dtype": dtype,
    "choice": choice,
    "ints": integers,
}
_METAVARS = {"bool": "true|false", "dtype": "DTYPE", "ints": "N,N,..."}


def as_help(doc: str) -> str:
    """Escapes a description for argparse, which reads the help of a flag as a format."""
    return doc.replace("%", "%%")


def _default_of(attribute: Attribute) -> str:
    if attribute.required:
        return "required"
    return "optional" if attribute.optional else "default: %(default)s"


def flags(name: str) -> list[str]:
    """Returns a flag's usual spelling, and the parameter's own."""
    return list(dict.fromkeys([f"--{name.replace('_', '-')}", f"--{name}"]))


def add_operator(
    parser: argparse.ArgumentParser,
    epilog: str,
    configure: Callable[[argparse.ArgumentParser, Definition], None],
) -> None:
    """Takes an operator, and after it the flags that `configure` adds for that one."""

    class Operator(argparse.Action):
        def __call__(self, _: Any, options: Any, words: Any, flag: str | None = None) -> None:
            try:
                options.op = op = _registry.find(words[0])
            except ValueError as refusal:
                parser.error(str(refusal))
            sub = argparse.ArgumentParser(
                f"{parser.prog} {op.name}",
                description=f"{op.summary}. {op.description}",
                epilog=epilog,
                allow_abbrev=False,
            )
            configure(sub, op)
            vars(options).update(vars(sub.parse_args(words[1:])))

    meaning = (
        f"one of {', '.join(sorted(_registry.definitions()))}, {NAMES}. OP --help lists its flags."
    )
    parser.add_argument("op", action=Operator, nargs=argparse.PARSER, metavar="OP", help=meaning)


def add_attributes(sub: argparse.ArgumentParser, op: Definition) -> None:
    for attribute in op.attributes:
        is_flag = attribute.type == "bool"
        sub.add_argument(
            *flags(attribute.name),
            type=_PARSERS[attribute.type],
            nargs="?" if is_flag else None,
            const=True if is_flag else None,
            default=attribute.default,
            required=attribute.required,
            metavar="|".join(attribute.choices) or _METAVARS.get(attribute.type, "VALUE"),
            help=f"{as_help(attribute.doc)} ({_default_of(attribute)})",
        )
    sub.add_argument("--soc", help="a chip, such as ascend910b (A2), whose known limits apply")
