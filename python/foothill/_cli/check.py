"""Compare a device's outputs with the expected ones. Exits with 0 (pass), 1 (fail) or 2."""

import argparse
import math
from collections.abc import Iterator
from pathlib import Path

from foothill._atomic_write import atomic_write, writing
from foothill._cli.operators import add_operator
from foothill._cli.run import NOTATION, add_files, first_flag, read_call
from foothill._cli.table import print_json
from foothill._cli.verdicts import as_json, print_verdict
from foothill._dumps.call import results_of
from foothill._dumps.compare import Tolerance
from foothill._dumps.reader import Reader
from foothill._dumps.verdict import Verdict, judge
from foothill._registry import Definition


def count(text: str) -> int:
    if not text.isdecimal() or int(text) >= 2**64:
        raise argparse.ArgumentTypeError(f"must be a whole number below 2^64, got {text!r}")
    return int(text)


def share(text: str) -> float:
    if not 0 <= float(text) <= 1:
        raise argparse.ArgumentTypeError(f"must be from 0 to 1, got {text!r}")
    return float(text)


def bound(text: str) -> float:
    if not 0 <= float(text) < math.inf:
        raise argparse.ArgumentTypeError(f"must be finite and not negative, got {text!r}")
    return float(text)


_TOLERANCES = (
    (
        "--steps",
        count,
        "how far an integer or quantized value may be off (default: 1, or 0 if exact)",
    ),
    ("--share", share, "the share of those that may be off (default: 0.01, or 1 with --steps)"),
    ("--ulps", count, "how far a float may be off (default: 16 in float32, else 1, or 0 if exact)"),
    (
        "--rtol",
        bound,
        "in place of the default ulps, a float may be off by atol + rtol * |expected|",
    ),
    ("--atol", bound, "see --rtol. Either is 0 if only the other is given."),
)


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "Example: foothill check dynamic_quant --x x.npy --y y.bin --scale scale.bin"
    parser.set_defaults(refusal_status=2)
    add_operator(parser, NOTATION, _add_flags)


def _add_flags(sub: argparse.ArgumentParser, op: Definition) -> None:
    add_files(sub, op, "the device's outputs")
    group = sub.add_argument_group("the verdict")
    for flag, kind, meaning in _TOLERANCES:
        group.add_argument(flag, type=kind, metavar="N", help=meaning)
    group.add_argument(
        "--worst", type=count, default=5, metavar="N", help="elements to list (default: 5)"
    )
    group.add_argument("--json", action="store_true", help="print the verdict as JSON")
    group.add_argument("--plot", type=Path, metavar="PNG", help="draw where the errors are")


def run(options: argparse.Namespace) -> int:
    op = options.op
    if options.plot and options.plot.suffix.lower() != ".png":
        raise ValueError(f"--plot must name a .png file, got {str(options.plot)!r}")
    reader = Reader(op, vars(options))
    sources = reader.places(results_of(op), options.outputs)
    if not sources:
        raise ValueError(f"the dump is missing: give {first_flag(op)}, or an archive that has it")
    tolerance = Tolerance(options.steps, options.share, options.ulps, options.rtol, options.atol)
    verdict = judge(read_call(options, reader), reader, sources, tolerance)
    if options.plot:
        from foothill._dumps.plot import draw

        with atomic_write([options.plot], reader.paths) as (temporary,), writing(options.plot):
            temporary.write_bytes(draw(op.name, verdict))
    notes = [*reader.notes, *_notes(verdict, tolerance)]
    if options.json:
        print_json(as_json(op.name, verdict, options.worst) | {"notes": notes})
    else:
        for note in notes:
            print(f"note: {note}")
        print_verdict(verdict, options.worst)
    return 0 if verdict.passes else 1


def _notes(verdict: Verdict, tolerance: Tolerance) -> Iterator[str]:
    for each in verdict.differences:
        if each.tally.differing and not each.got.any():
            yield f"{each.name} is all zeros, as if it had not been written"
        if each.tally.differing and tolerance.is_by_value and not each.is_by_value:
            yield f"--rtol and --atol are for floats, and {each.name} is judged by --steps"
