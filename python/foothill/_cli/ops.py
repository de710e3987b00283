"""List the operators and the chips that have them, or show one operator's definition."""

import argparse
import textwrap
from collections import defaultdict

from foothill import _native, _registry
from foothill._cli.operators import NAMES
from foothill._cli.table import print_table
from foothill._registry import Definition, Row


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("op", nargs="?", help=f"an operator, {NAMES}")


def run(options: argparse.Namespace) -> None:
    if options.op is None:
        print_support()
    else:
        print_definition(_registry.find(options.op))


def print_support() -> None:
    def support(op: Definition, chip: str) -> str:
        return "yes" if chip in op.chips else "?" if op.other_chips_unknown else "no"

    ops = _registry.definitions().values()
    rows = [[op.name, *(support(op, chip) for chip in _native.chips)] for op in ops]
    print_table([["operator", *_native.chips], *rows])
    print("\n? is unknown, and accepted. `foothill ops NAME` shows an operator's definition.")


def print_definition(op: Definition) -> None:
    print(f"{op.name} ({op.cann_name}): {op.summary}")
    for title, operands in (("Inputs", op.inputs), ("Outputs", op.outputs)):
        print(f"\n{title}")
        print_table([each[:2] for each in operands], "  ")
    if op.attributes:
        print("\nAttributes")
        rows = [
            (
                a.name,
                "required" if a.required else f"= {a.default}",
                f"version {a.since_version}",
                " | ".join(a.choices),
            )
            for a in op.attributes
        ]
        print_table(rows, "  ")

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


def print_rows(op: Definition, title: str, rows: tuple[Row, ...]) -> None:
    """One line per operand and one column per set of rows."""
    count = len(_registry.signatures(rows))
    print(f"\n{title}: {count} dtype row{'s' * (count != 1)}")
    names = [operand.name for operand in op.inputs + op.outputs]
    print_table(zip(names, *(["|".join(cell) for cell in row] for row in rows), strict=True), "  ")


def print_facts(facts: list[str]) -> None:
    for fact in facts:
        print(textwrap.fill(fact, 100, initial_indent="  - ", subsequent_indent="    "))
