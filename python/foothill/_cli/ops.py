"""List the operators by chip, backend and interface, or show one operator's definition."""

import argparse
import textwrap
from collections import defaultdict
from collections.abc import Sequence

from foothill import _registry, _support
from foothill._cli.operators import NAMES
from foothill._cli.table import format_table, print_table
from foothill._registry import Definition, Row

_WIDTH = 100


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("op", nargs="?", help=f"an operator, {NAMES}")


def run(options: argparse.Namespace) -> None:
    if options.op is None:
        print_support()
    else:
        print_definition(_registry.find(options.op))


def print_support() -> None:
    print_table(_support.table())
    print("\n" + "\n".join(textwrap.fill(note, _WIDTH) for note in _support.NOTES))


def print_definition(op: Definition) -> None:
    print(f"{op.name} ({op.cann_name}): {op.summary}")
    print(textwrap.fill(op.description, _WIDTH))
    if names := ", ".join(alias.name for alias in op.torch_npu_names):
        note = (
            f"These are the parameters of foothill.{op.name}. In torch_npu ({names}) their names "
            "and defaults may differ: see docs/torch_npu_operators.md."
        )
        print("\n" + textwrap.fill(note, _WIDTH))
    for title, operands in (("Inputs", op.inputs), ("Outputs", op.outputs)):
        rows = [(x.name, x.arity + ", written in place" * x.mutated) for x in operands]
        print_parameters(title, rows, [x.doc for x in operands])
    attributes = [
        (
            a.name,
            "required" if a.required else "optional" if a.optional else f"= {a.default}",
            f"version {a.since_version}",
            " | ".join(a.choices),
        )
        for a in op.attributes
    ]
    print_parameters("Attributes", attributes, [a.doc for a in op.attributes])

    facts = [f"every tensor has format {op.format}, with known and with unknown shapes", *op.facts]
    if op.onnx_opsets:
        facts.append("ONNX opsets {} to {}".format(*op.onnx_opsets))
    if op.other_chips_unknown:
        facts.append("any chip name is accepted, since it is not known which chips lack it")
    print("\nRegistered facts")
    print_facts(facts)

    alike = defaultdict(list)
    for chip, profile in op.chips.items():
        alike[profile.rows, tuple(profile.facts)].append(chip)
    print_rows(op, "With no chip named", op.rows)
    for (dtype_rows, chip_facts), chips in alike.items():
        print_rows(op, f"On {', '.join(chips)}", dtype_rows)
        print_facts(list(chip_facts))


def print_parameters(title: str, rows: Sequence[Sequence[str]], docs: list[str]) -> None:
    """Prints a table with a description under each row, or nothing if it has no rows."""
    if rows:
        print(f"\n{title}")
    for line, doc in zip(format_table(rows), docs, strict=True):
        print(f"  {line}")
        print(textwrap.indent(textwrap.fill(doc, _WIDTH - 6), " " * 6))


def print_rows(op: Definition, title: str, rows: tuple[Row, ...]) -> None:
    """Prints one line per operand and one column per set of rows."""
    count = len(_registry.signatures(rows))
    print(f"\n{title}: {count} dtype row{'s' * (count != 1)}")
    names = [operand.name for operand in op.inputs + op.outputs]
    print_table(zip(names, *(["|".join(cell) for cell in row] for row in rows), strict=True), "  ")


def print_facts(facts: list[str]) -> None:
    for fact in facts:
        print(textwrap.fill(fact, _WIDTH, initial_indent="  - ", subsequent_indent="    "))
