"""Compare a device's outputs with the expected ones. Exits with 0 (pass), 1 (fail) or 2."""

import argparse
from pathlib import Path
from typing import Any

from foothill._cli.run import file_subcommands, read_call
from foothill._cli.table import print_json, print_table
from foothill._drafts import drafts
from foothill._dumps.call import Reader
from foothill._dumps.compare import Difference, Tolerance
from foothill._dumps.verdict import Verdict, judge


def count(text: str) -> int:
    if not text.isdecimal():
        raise argparse.ArgumentTypeError(f"must be a whole number, got {text!r}")
    return int(text)


def share(text: str) -> float:
    if not 0 <= float(text) <= 1:
        raise argparse.ArgumentTypeError(f"must be from 0 to 1, got {text!r}")
    return float(text)


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "Example: foothill check dynamic_quant --x x.npy --y y.bin --scale scale.bin"
    parser.set_defaults(refusal_status=2)
    for sub in file_subcommands(parser, "the device's outputs"):
        group = sub.add_argument_group("the verdict")
        for flag, kind, meaning in (
            (
                "--steps",
                count,
                "how far a code or an integer may be off (default: 1, or 0 if exact)",
            ),
            ("--share", share, "of the codes that may be off (default: 0.01, or 1 with --steps)"),
            (
                "--ulps",
                count,
                "how far a float may be off (default: 16 in float32, else 1, or 0 if exact)",
            ),
        ):
            group.add_argument(flag, type=kind, metavar="N", help=meaning)
        group.add_argument(
            "--worst", type=count, default=5, metavar="N", help="elements to list (default: 5)"
        )
        group.add_argument("--json", action="store_true", help="print the verdict as JSON")
        group.add_argument("--plot", type=Path, metavar="PNG", help="draw where the errors lie")


def run(options: argparse.Namespace) -> int:
    op = options.op
    if options.plot and options.plot.suffix.lower() != ".png":
        raise ValueError(f"--plot must name a .png file, got {str(options.plot)!r}")
    reader = Reader(op, vars(options))
    sources = reader.places(op.outputs, options.outputs)
    if not sources:
        raise ValueError(
            f"the dump is missing: give --{op.outputs[0].name}, or an archive that has it"
        )
    call = read_call(options, reader)
    verdict = judge(call, sources, Tolerance(options.steps, options.share, options.ulps))
    if options.plot:
        from foothill._dumps.plot import draw

        with drafts([options.plot], reader.paths) as (draft,):
            draw(verdict.differences, draft)
    notes = reader.notes + [
        f"{each.name} is all zeros, as if it had not been written"
        for each in verdict.differences
        if each.differing and not each.got.any()
    ]
    if options.json:
        print_json(_report(op.name, verdict, options.worst) | {"notes": notes})
    else:
        for note in notes:
            print(f"note: {note}")
        _print(verdict, options.worst)
    return 0 if verdict.passes else 1


def _report(op: str, verdict: Verdict, worst: int) -> dict[str, Any]:
    outputs = {
        each.name: {
            "pass": each.passes,
            "format": each.format.name,
            "unit": each.unit,
            "tolerance": {"distance": each.limit, "share": each.share},
            "elements": each.distances.size,
            "compared": each.compared,
            "differing": each.differing,
            "beyond_tolerance": each.beyond,
            "cluster": each.cluster,
            "max_distance": float(each.distances.max(initial=0)),
            "worst": each.worst(worst),
        }
        for each in verdict.differences
    }
    return {
        "op": op,
        "pass": verdict.passes,
        "habit": verdict.habit,
        "slips": verdict.slips,
        "outputs": outputs,
        "unchecked": verdict.unchecked,
    }


def _summary(each: Difference) -> str:
    def steps(n: float) -> str:
        return f"{n:.0f} {each.unit}{'' if n == 1 else 's'}"

    if each.compared == 0 < each.distances.size:
        return "not compared, as a device does not write it"
    allowed = steps(each.limit) + (
        f" in {100 * each.share:g}% of them" if each.share < 1 and each.limit else ""
    )
    found = f", by up to {steps(each.distances.max())}" if each.differing else ""
    skipped = each.distances.size - each.compared
    rest = f"; the last {skipped} are not written by a device" if skipped else ""
    return f"{each.differing} of {each.compared} differ{found} (allowed: {allowed}){rest}"


def _print(verdict: Verdict, worst: int) -> None:
    for each in verdict.differences:
        print(f"{each.name}, {each.format.name}{list(each.distances.shape)}: {_summary(each)}")
        rows = [
            (
                str(row["index"]),
                f"{row['expected']:.10g}",
                f"{row['got']:.10g}",
                f"{row['distance']:.0f}",
            )
            for row in each.worst(worst)
        ]
        if each.cluster and not each.beyond:
            print(f"  They are too close together for near-ties: {each.cluster}")
        if rows:
            print_table([("index", "expected", "got", f"{each.unit}s"), *rows], "  ")
    for name in verdict.unchecked:
        print(f"{name}: not checked, as no dump was given")
    if verdict.habit:
        print(f"The expected values are those of a correct 910B, which {verdict.habit}")
    print("PASS" if verdict.passes else "FAIL")
    for slip in verdict.slips:
        print(f"Likely cause: {slip}")
    if not verdict.passes and not verdict.slips:
        print("None of the usual slips explains the dump")
