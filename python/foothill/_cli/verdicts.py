"""A verdict as text, and as JSON."""

from typing import Any

from foothill._cli.table import print_table
from foothill._dumps.compare import CANCELLATION_BITS, Difference
from foothill._dumps.verdict import Verdict


def as_json(op: str, verdict: Verdict, worst: int) -> dict[str, Any]:
    outputs = {
        each.name: {
            "pass": each.passes,
            "format": each.format.name,
            "unit": each.unit,
            "tolerance": {"distance": each.limit, "share": each.share}
            | ({"rtol": each.rtol, "atol": each.atol} if each.is_by_value else {}),
            "elements": each.want.size,
            "compared": each.compared,
            "differing": each.tally.differing,
            "beyond_tolerance": each.tally.beyond,
            "cluster": each.cluster,
            "location": verdict.locations.get(each.name, []),
            "max_distance": each.tally.max_distance,
            "max_absolute_error": each.tally.max_absolute_error,
            "max_relative_error": each.tally.max_relative_error,
            "worst": each.worst(worst),
        }
        for each in verdict.differences
    }
    return {
        "op": op,
        "pass": verdict.passes,
        "failed": verdict.failed,
        "chip_variant": verdict.chip_variant,
        "likely_causes": verdict.likely_causes,
        "outputs": outputs,
        "unchecked": verdict.unchecked,
        # Programs also read two of those by these names.
        "habit": verdict.chip_variant,
        "slips": verdict.likely_causes,
    }


def print_verdict(verdict: Verdict, worst: int) -> None:
    for each in verdict.differences:
        print(f"{each.name}, {each.format.name}{list(each.want.shape)}: {_summary(each)}")
        if each.passes:
            continue
        if not each.tally.beyond and each.cluster:
            print(f"  They are too close together for near-ties: {each.cluster}")
        for sentence in verdict.locations[each.name]:
            print(f"  {sentence}")
        _print_worst(each, worst)
    for name in verdict.unchecked:
        print(f"{name}: not checked, as no dump was given")
    if verdict.chip_variant:
        print(f"Chip variant, taken as expected: a correct {verdict.chip} {verdict.chip_variant}")
    print(verdict)
    for cause in verdict.likely_causes:
        print(f"Likely cause: {cause}")
    if not verdict.passes and not verdict.likely_causes and not any(verdict.locations.values()):
        print("No pattern in the errors or likely cause was found")


def _summary(each: Difference) -> str:
    def steps(n: float) -> str:
        return f"{n:.0f} {each.unit}{'' if n == 1 else 's'}"

    if each.compared == 0 < each.want.size:
        return "not compared, as a device does not write it"
    allowed = steps(each.limit)
    if each.share < 1 and each.limit:
        allowed += f" in {100 * each.share:g}% of them"
    if each.is_by_value:
        allowed = f"{allowed}, or " * bool(each.limit) + f"rtol {each.rtol:g}, atol {each.atol:g}"
    if each.may_cancel:
        allowed += f", or 2^-{CANCELLATION_BITS} of the row's RMS"

    tally = each.tally
    found = f"{tally.differing} of {each.compared} differ"
    if tally.differing:
        found += f", by up to {steps(tally.max_distance)}"
        found += f" and {tally.max_relative_error:.2g} relative" * each.format.is_float
    if 0 < tally.beyond < tally.differing:
        found += f", {tally.beyond} beyond the tolerance"
    skipped = each.want.size - each.compared
    rest = f"; the last {skipped} are not written by a device" if skipped else ""
    return f"{'passes' if each.passes else 'FAILS'}, {found} (allowed: {allowed}){rest}"


def _print_worst(each: Difference, count: int) -> None:
    titles = {"index": "index", "expected": "expected", "got": "got", "distance": f"{each.unit}s"}
    specs = {"index": "", "distance": ".0f", "relative_error": ".2g"}
    if rows := each.worst(count):
        cells = [[format(row[key], specs.get(key, ".10g")) for key in row] for row in rows]
        print_table([[titles.get(key, "relative") for key in rows[0]], *cells], "  ")
