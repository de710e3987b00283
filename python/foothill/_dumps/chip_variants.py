"""What a correct chip computes otherwise. The Kirin and 910_93 chips do as the 910B does."""

import itertools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from foothill._dumps import particulars
from foothill._dumps.call import Call, Tensors
from foothill._dumps.compare import Difference, Tolerance, compare


class Baseline(NamedTuple):
    chip_variant: str | None  # None for Foothill's own arithmetic
    differences: list[Difference]

    @property
    def passes(self) -> bool:
        return all(each.passes for each in self.differences)


def baselines(
    call: Call, dump: Tensors, expected: Tensors, tolerance: Tolerance
) -> Iterator[Baseline]:
    """Compares the dump with each correct result, Foothill's first."""
    yield Baseline(None, compare(call, dump, expected, tolerance))
    for variant, outputs in particulars.of(call).chip_variants(call, dump, expected):
        yield Baseline(variant, compare(call, dump, outputs, tolerance))


def closest(call: Call, dump: Tensors, expected: Tensors, tolerance: Tolerance) -> Baseline:
    """Picks Foothill's outputs if the dump passes by them, or else the nearest correct ones."""
    candidates = baselines(call, dump, expected, tolerance)
    if (ours := next(candidates)).passes:
        return ours

    def remoteness(baseline: Baseline) -> tuple[bool, int]:
        tallies = (each.tally for each in baseline.differences)
        return not baseline.passes, sum(t.beyond + t.differing for t in tallies)

    plausible = (each for each in candidates if each.passes or _is_borne_out(each, ours))
    return min(itertools.chain([ours], plausible), key=remoteness)


def _is_borne_out(variant: Baseline, ours: Baseline) -> bool:
    """Whether the dump follows it, more often than by chance, where it departs from Foothill."""
    departures = gained = 0
    for theirs, our in zip(variant.differences, ours.differences, strict=True):
        departures += int(np.count_nonzero(theirs.want != our.want))
        gained += our.tally.differing - theirs.tally.differing
    return gained >= max(departures / 4, 4)
