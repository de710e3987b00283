"""The usual mistakes, tried one by one on a dump that fails.

A mistake is named only if it accounts for every element of an output.
"""

from collections.abc import Iterator

import numpy as np

from foothill._dumps import particulars
from foothill._dumps.call import Call, Tensors, operand_of
from foothill._dumps.chip_variants import Baseline, baselines
from foothill._dumps.compare import Difference, Tolerance
from foothill._dumps.convert import TWINS
from foothill._dumps.formats import Format, as_elements, blocks, written_elements
from foothill._dumps.other_calls import other_calls
from foothill._dumps.stored import Array


def likely_causes(
    call: Call, dump: Tensors, expected: Tensors, baseline: Baseline, tolerance: Tolerance
) -> list[str]:
    failing = [each for each in baseline.differences if not each.passes]
    # A buffer that was never written would match any mistake that makes zeros or NaN.
    if all(_is_blank(each) for each in failing):
        return []
    causes = [
        cause
        for cause, other in other_calls(call)
        if matches(other, dump, tolerance) and not any(_hides(other, each) for each in failing)
    ]
    for each in failing:
        for cause, repaired in _repairs(each):
            if _passes(call, {each.name: repaired}, expected, tolerance):
                causes.append(cause)
        if _has_twin_bits(call, each, tolerance):
            due = each.format.name
            causes.append(f"{each.name} should be {due}, but its bits are {TWINS[due]}")
        if not _is_blank(each) and (narrow := _narrow_format(each)):
            causes.append(f"{each.name} is kept in {narrow}")
    if not causes:
        got = {each.name: each.got for each in failing}
        for cause, name, wrong in particulars.of(call).wrong_results(call, expected):
            if name in got and Difference(call, name, got[name], wrong, tolerance).passes:
                causes.append(cause)
    if len(failing) == 1 and (rounding := _rounding(failing[0])):
        causes.append(
            f"it rounds in another mode: each wrong value is where rounding {rounding} puts it"
        )
    return causes


def matches(call: Call, dump: Tensors, tolerance: Tolerance) -> bool:
    """Says whether the dump is what this call gives. Its bits may be either 16-bit float."""
    try:
        expected = as_elements(call, call.run())
    except (ValueError, TypeError):
        return False
    for name, y in dump.items():
        if name not in expected or expected[name].shape != y.shape:
            return False
        if expected[name].dtype.name not in (y.dtype.name, TWINS.get(y.dtype.name)):
            return False
    views = {name: y.view(expected[name].dtype) for name, y in dump.items()}
    return _passes(call, views, expected, tolerance)


def _passes(call: Call, dump: Tensors, expected: Tensors, tolerance: Tolerance) -> bool:
    return any(
        baseline.passes and any(each.compared for each in baseline.differences)
        for baseline in baselines(call, dump, expected, tolerance)
    )


def _hides(other: Call, difference: Difference) -> bool:
    """Whether it matches only by leaving unwritten some rows that the dump has mostly right."""
    start = written_elements(other, difference.name, difference.want)
    marks = difference.tally.marks.reshape(-1)[start : difference.compared]
    return bool(np.count_nonzero(marks) < marks.size / 2)


def _is_blank(difference: Difference) -> bool:
    bits = difference.got.view(f"u{difference.got.itemsize}")
    return bool(bits.size >= 8 and bits.min() == bits.max())


def _repairs(difference: Difference) -> Iterator[tuple[str, Array]]:
    """The output with a mistake undone."""
    name, y, form = difference.name, difference.got, difference.format
    if form.is_4_bit:
        yield (
            f"the nibbles of {name} are swapped: the first value belongs in the low one",
            y.reshape(-1, 2)[:, ::-1].reshape(y.shape),
        )
    if y.shape[-1] % 2 == 0 and y.size >= 8:
        yield f"the halves of {name} are swapped", np.roll(y, y.shape[-1] // 2, -1)
    for cause, order in _transpositions(y.shape):
        stored = y.reshape([y.shape[axis] for axis in order])
        yield f"{name} is transposed{cause}", stored.transpose(np.argsort(order)).copy()
    if form.is_float and "scale" in operand_of(name):
        with np.errstate(all="ignore"):
            inverse = np.reciprocal(y)
        yield f"{name} is the reciprocal of the expected one", inverse


def _has_twin_bits(call: Call, difference: Difference, tolerance: Tolerance) -> bool:
    """Says whether the output is right, but in the other 16-bit float.

    One has more precision and the other more range, so an element may be right in either.
    """
    name, form = difference.name, difference.format
    got, want = (x.reshape(-1)[: difference.compared] for x in (difference.got, difference.want))
    if form.name not in TWINS or not want.any():
        return False
    twin = Format(TWINS[form.name])
    for block in blocks(want.size):
        values = twin.values(got[block].view(twin.dtype)), form.values(want[block])
        a, b = (
            Difference(call, name, each.encode(values[0]), each.encode(values[1]), tolerance)
            for each in (form, twin)
        )
        if not (a.passes or b.passes) and (a.wrong() & b.wrong()).any():
            return False
    return True


def _transpositions(shape: tuple[int, ...]) -> Iterator[tuple[str, list[int]]]:
    """Each swap of neighbouring axes, the last moved first, and all reversed. Ones are idle."""
    axes = list(range(len(shape)))
    orders = [[*axes[:i], i + 1, i, *axes[i + 2 :]] for i in axes[:-1]]
    seen = [[axis for axis in axes if shape[axis] > 1]]
    for order in [*orders, axes[-1:] + axes[:-1], axes[::-1]]:
        if (moved := [axis for axis in order if shape[axis] > 1]) not in seen:
            seen.append(moved)
            yield f": its axes are in the order {order}" if len(seen[0]) > 2 else "", order


def _narrow_format(difference: Difference) -> str | None:
    """The 16-bit float that has every value of a float32 output, each within an ulp of its own."""
    if difference.format.name != "float32":
        return None
    got = difference.got.reshape(-1)[: difference.compared]
    distances = {}
    for narrow in map(Format, TWINS):
        if np.array_equal(narrow.encode(got).astype(np.float32), got, equal_nan=True):
            pairs = (map(narrow.encode, (m.got, m.want)) for m in difference.mismatches())
            gaps = (np.abs(narrow.steps(a) - narrow.steps(b)).max(initial=0) for a, b in pairs)
            distances[narrow.name] = np.max(list(gaps))
    near = {name: distance for name, distance in distances.items() if distance <= 1}
    return min(near, key=near.__getitem__, default=None)


def _rounding(difference: Difference) -> str | None:
    """Another mode moves a code by one step, and always the same way."""
    form, tally = difference.format, difference.tally
    if not form.is_code or tally.differing < 4 or tally.max_distance != 1:
        return None
    modes = {"ties away from zero"}
    if tally.differing >= max(difference.compared / 10, 16):  # these move about half the codes
        modes |= {"down", "up", "toward zero"}
    for each in difference.mismatches():
        want = form.steps(difference.want.reshape(-1)[each.at])
        outward = np.abs(want + each.errors) > np.abs(want)
        holds = {
            "ties away from zero": outward & (want % 2 == 0),
            "down": each.errors < 0,
            "up": each.errors > 0,
            "toward zero": ~outward,
        }
        modes = {mode for mode in modes if holds[mode].all()}
    return next((mode for mode in holds if mode in modes), None)
