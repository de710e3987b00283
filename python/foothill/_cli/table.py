import json
from collections.abc import Iterable, Sequence


def format_table(rows: Iterable[Sequence[str]]) -> list[str]:
    """Returns a line for each row, in left-aligned columns."""
    rows = list(rows)
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]


def print_table(rows: Iterable[Sequence[str]], indent: str = "") -> None:
    for line in format_table(rows):
        print(indent + line)


def print_json(value: object) -> None:
    """Prints JSON, with strings for NaN and the infinities, for which it has no numbers."""
    print(json.dumps(json.loads(json.dumps(value), parse_constant=str), indent=1))
