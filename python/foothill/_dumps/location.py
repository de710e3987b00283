"""Where an output's errors lie, in words.

An output is seen as rows along its last axis. A region is named only if errors scattered at random
would hardly ever keep to it.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from foothill._dumps.compare import Difference
from foothill._dumps.formats import blocks
from foothill._dumps.stored import Array

_CHANCE = 1e-4  # that random errors would fit a region of the same kind as well
_MOST_RUNS = 3
_SLIGHT_STEPS = 4  # No error of this many steps or ulps is gross.


class Region(NamedTuple):
    words: str
    size: int  # in elements
    log_choices: float  # how many regions of this kind there are


def locate(difference: Difference) -> list[str]:
    """Describes an output that fails. Slight errors everywhere may hide a region of gross ones."""
    sentences = _describe(difference, difference.wrong())
    return sentences or _describe(difference, _gross(difference), are_gross=True)


def _describe(difference: Difference, wrong: Array, *, are_gross: bool = False) -> list[str]:
    if not wrong.any():
        return []
    shape = difference.want.shape
    width = shape[-1] if sum(n > 1 for n in shape) > 1 else 1
    rows = -(-difference.compared // width)  # that a device writes
    wrong, got, want = (
        x.reshape(-1, width)[:rows] for x in (wrong, difference.got, difference.want)
    )
    nouns = ["row", "column"] if width > 1 else ["element"]
    leading = shape[:-1] if width > 1 and rows * width == math.prod(shape) else ()
    unit = 2 if difference.format.is_4_bit else 1
    if not are_gross:
        where = _where(wrong, nouns, leading, unit)
    # Scattered errors are gross only where values are large, so these must fill their region.
    elif width == 1 or not (where := _where_dense(wrong, int(np.count_nonzero(wrong)), unit)):
        return []
    value = _common_value(difference, got, wrong)
    findings = ", and ".join(filter(None, [where, value]))
    sentences = [f"The {'gross ' * are_gross}errors are {findings}"] if findings else []

    got, want = (x.view(f"u{x.itemsize}") for x in (got, want))
    for noun in nouns:
        zeros, others = _wrong_lines(got, wrong)
        sentences += _misplaced(noun, got, want, others)
        if zeros and not value:
            verb = "are" if sum(map(len, zeros)) > 1 else "is"
            sentences.append(f"{_name(noun, zeros).capitalize()} {verb} all zero")
        got, want, wrong = got.T, want.T, wrong.T
    return sentences


def _gross(difference: Difference) -> Array:
    """Marks the errors that are large beside both their own element and a typical one.

    It marks none unless most elements are nearly right.
    """
    sizes = (np.abs(each.want) for each in difference.mismatches())
    typical = sum(x.sum(where=np.isfinite(x)) for x in sizes) / difference.tally.differing
    gross, far = np.zeros(difference.want.size, bool), 0
    for each in difference.mismatches():
        errors = each.absolute_errors
        is_far = (errors >= np.abs(each.want) / 4) & (np.abs(each.errors) > _SLIGHT_STEPS)
        gross[each.at] = is_far & each.is_beyond & (errors >= typical / 16)
        far += int(np.count_nonzero(is_far))
    gross &= far <= difference.compared / 3
    return gross


def _runs(hit: Array, most: int) -> list[range]:
    """The first stretches of True."""
    runs: list[range] = []
    stop = 0
    while len(runs) < most and hit[stop:].any():
        start = stop + int(hit[stop:].argmax())
        stop = len(hit) if hit[start:].all() else start + int(hit[start:].argmin())
        runs.append(range(start, stop))
    return runs


def _name(noun: str, runs: list[range]) -> str:
    spans = [f"{run[0]} to {run[-1]}" if len(run) > 1 else str(run[0]) for run in runs]
    listed = f"{', '.join(spans[:-1])} and {spans[-1]}" if len(spans) > 1 else spans[0]
    return f"{noun}{'s' * (sum(map(len, runs)) > 1)} {listed}"


def _lines(noun: str, hit: Array, length: int) -> Iterator[Region]:
    """Regions that have all the lines that were hit, each of `length` elements. Closest first."""
    if hit.all() or not (runs := _runs(hit, _MOST_RUNS + 1)):
        return
    size, log_lines = int(np.count_nonzero(hit)) * length, math.log(len(hit))
    if len(runs) <= _MOST_RUNS:
        yield Region(_name(noun, runs), size, len(runs) * log_lines)
    else:
        first, period = runs[0].start, runs[1].start - runs[0].start
        if np.array_equal(hit[first:-period], hit[first + period :]):
            yield Region(f"{_name(noun, runs[:2])} and so on, every {period}", size, 2 * log_lines)
    span = range(runs[0].start, len(hit) - int(hit[::-1].argmax()))
    if len(runs) > 1 and len(span) <= len(hit) / 2:
        yield Region(_name(noun, [span]), len(span) * length, 2 * log_lines)


def _is_telling(region: Region, inside: int, errors: int, elements: int, unit: int) -> bool:
    """By the hypergeometric chance that so many of the errors would fall in the region.

    They strike `unit` elements at a time, as a wrong byte does two 4-bit codes.
    """

    def log_choose(n: int, k: int) -> float:
        whole, chosen, rest = (math.lgamma(m / unit + 1) for m in (n, k, n - k))
        return whole - chosen - rest

    ways = log_choose(region.size, inside) + log_choose(elements - region.size, errors - inside)
    return ways - log_choose(elements, errors) + region.log_choices < math.log(_CHANCE)


def _where(wrong: Array, nouns: list[str], leading: tuple[int, ...], unit: int) -> str | None:
    errors = int(np.count_nonzero(wrong))

    def confined(noun: str, hit: Array) -> str | None:
        regions = _lines(noun, hit, wrong.size // len(hit))
        telling = (r for r in regions if _is_telling(r, errors, errors, wrong.size, unit))
        return next((region.words for region in telling), None)

    rows = np.asarray(wrong.any(1))
    found = [confined(nouns[0], rows)]
    if sum(n > 1 for n in leading) > 1:  # A head or a batch is clearer than the rows that it has.
        axes = range(len(leading))
        hits = (np.asarray(rows.reshape(leading).any(tuple({*axes} - {axis}))) for axis in axes)
        named = [(axis, confined("slice", hit)) for axis, hit in enumerate(hits)]
        found = [f"{words} of axis {axis}" for axis, words in named if words] or found
    if len(nouns) > 1:
        found.append(confined(nouns[1], np.asarray(wrong.any(0))))
    if any(found):
        return f"all in {', '.join(filter(None, found))}"
    return _where_dense(wrong, errors, unit) if len(nouns) > 1 else None


def _where_dense(wrong: Array, errors: int, unit: int) -> str | None:
    """Lost rows and a lost tail may come together, or with a few errors elsewhere."""
    height, width = wrong.shape
    rows = wrong.sum(1, np.min_scalar_type(width)) > width // 2
    spared = height - int(np.count_nonzero(rows))
    columns = wrong.sum(0, np.min_scalar_type(height), where=~rows[:, None]) > spared // 2
    parts = [
        next(_lines(noun, hit, 1), None) if len(_runs(hit, _MOST_RUNS + 1)) <= _MOST_RUNS else None
        for noun, hit in (("row", rows), ("column", columns))
    ]
    rows &= parts[0] is not None
    columns &= parts[1] is not None
    outside = int(wrong.sum(where=~rows[:, None] & ~columns))
    if outside > errors / 10:
        return None
    region = Region(
        " or ".join(part.words for part in parts if part),
        wrong.size - int(np.count_nonzero(~rows)) * int(np.count_nonzero(~columns)),
        sum(part.log_choices for part in parts if part),
    )
    if not _is_telling(region, errors - outside, errors, wrong.size, unit):
        return None
    return f"all but {outside} in {region.words}" if outside else f"all in {region.words}"


def _common_value(difference: Difference, got: Array, wrong: Array) -> str | None:
    """What a buffer held before the kernel ran, as a rule."""
    if np.count_nonzero(wrong) < 4:
        return None
    got, wrong = got.reshape(-1), wrong.reshape(-1)
    (value,) = difference.format.values(got[[wrong.argmax()]])
    for block in blocks(got.size):
        values = difference.format.values(got[block][wrong[block]])
        if not (np.isnan(values) if np.isnan(value) else values == value).all():
            return None
    return "all NaN" if np.isnan(value) else f"all {value:.10g}" if value else "all zero"


def _wrong_lines(got: Array, wrong: Array) -> tuple[list[range], list[range]]:
    """Finds the runs of mostly wrong lines, if they are few: those of zeros, and the others."""
    length = got.shape[1]
    dense = wrong.sum(1, np.min_scalar_type(length)) > length // 2
    is_zero = dense & ~got.any(1)
    zeros, others = (_runs(hit, _MOST_RUNS + 1) for hit in (is_zero, dense & ~is_zero))
    if len(zeros) > _MOST_RUNS or any(len(run) * length < 16 for run in zeros):
        zeros, others = [], _runs(dense, _MOST_RUNS + 1)  # So few zeros may be there by chance.
    return zeros, others if len(others) <= _MOST_RUNS else []


def _misplaced(noun: str, got: Array, want: Array, runs: list[range]) -> Iterator[str]:
    """Names the runs that are copies of other lines, as after a wrong offset."""
    for run in runs:
        lines = got[run.start : run.stop]
        # Lines that are few or mostly one value would be found anywhere.
        if lines.nbytes < 16 or np.count_nonzero(lines == lines[0, 0]) > lines.size / 2:
            continue
        named, is_one = _name(noun, [run]).capitalize(), len(run) == 1
        if (start := _find(lines, got, run.start, 1.0)) is not None:
            source = range(start, start + min(len(run), abs(run.start - start)))
            if start < run.start or len(source) == len(run):
                yield f"{named} repeat{'s' * is_one} {_name(noun, [source])}"
        elif (start := _find(lines, want, run.start, 0.9)) is not None:
            source = range(start, start + len(run))
            yield f"{named} hold{'s' * is_one} what belongs in {_name(noun, [source])}"


def _find(lines: Array, within: Array, own: int, share: float) -> int | None:
    """Where else `lines` start, with at least this share of their elements equal."""
    starts = len(within) - len(lines) + 1
    for block in blocks(starts, lines.shape[1]):
        is_alike = (within[block] == lines[0]).mean(1) >= share
        for start in (block.start + np.flatnonzero(is_alike))[:8].tolist():
            there = within[start : start + len(lines)]
            is_near = start != own and (there[:64] == lines[:64]).mean() >= share
            if is_near and np.count_nonzero(there == lines) >= share * lines.size:
                return int(start)
    return None
