"""How far a device's outputs are from the expected ones."""

import functools
import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from foothill._dumps.call import Call, Tensors
from foothill._dumps.formats import Format, blocks, written_elements
from foothill._dumps.stored import Array

_DENSE = 0.25  # a share of one row or column. A 910B's reciprocal moves up to 6% of a row.
_DIFFERS, _BEYOND = 1, 2
# A float32 sum in another order is off by a part of the row's typical value, however small the sum
# itself is. This is several times what 65536 terms give, and below a float16's ulp.
CANCELLATION_BITS = 13


@dataclass(frozen=True)
class Tolerance:
    """What the user allows. None leaves it to the operator and the format."""

    steps: int | None = None
    share: float | None = None
    ulps: int | None = None
    rtol: float | None = None
    atol: float | None = None

    @property
    def is_by_value(self) -> bool:
        return self.rtol is not None or self.atol is not None

    def for_output(self, form: Format, exact: bool) -> tuple[int, float]:
        """Returns the largest distance, and the share of elements that may differ at all."""
        if form.is_float:
            usual = 0 if exact or self.is_by_value else 16 if form.name == "float32" else 1
            return usual if self.ulps is None else self.ulps, 1.0
        if self.steps is not None:
            return self.steps, 1.0 if self.share is None else self.share
        return int(form.is_code and not exact), 0.01 if self.share is None else self.share


class Mismatches(NamedTuple):
    """Elements that differ, with their values."""

    at: Array  # indices into the flat output
    got: Array
    want: Array
    errors: Array  # in steps or ulps, and signed
    is_beyond: Array  # the tolerance

    @property
    def absolute_errors(self) -> Array:
        with np.errstate(invalid="ignore"):
            return np.where(np.isinf(self.errors), np.inf, np.abs(self.got - self.want))

    @property
    def relative_errors(self) -> Array:
        absolute = self.absolute_errors
        with np.errstate(all="ignore"):
            ratios = absolute / np.abs(self.want)
        return np.where(np.isnan(ratios), absolute, ratios)  # 0 for two zeros, and inf for a NaN


@dataclass
class Tally:
    marks: Array  # for each element: 0, _DIFFERS or _BEYOND
    differing: int = 0
    beyond: int = 0
    max_distance: float = 0.0
    max_absolute_error: float = 0.0
    max_relative_error: float = 0.0


class Difference:
    """One output against its expected value, as elements. Nothing is compared until asked."""

    def __init__(
        self, call: Call, name: str, got: Array, want: Array, tolerance: Tolerance
    ) -> None:
        self.name = name
        self.format = Format.of(call, name, want)
        self._chip = call.chip_result(name)
        self.limit, self.share = tolerance.for_output(self.format, self._chip.exact)
        self.is_by_value = self.format.is_float and tolerance.is_by_value
        self.rtol, self.atol = tolerance.rtol or 0.0, tolerance.atol or 0.0
        is_sum = call.op.exactness == "bounded" or call.op.name == "quant_matmul_int4"
        is_default = tolerance.ulps is None and not tolerance.is_by_value
        self.may_cancel = self.format.is_float and is_sum and is_default
        self.got, self.want = np.atleast_1d(got), np.atleast_1d(want)
        self.compared = written_elements(call, name, want)

    @property
    def unit(self) -> str:
        return "ulp" if self.format.is_float else "step"

    @functools.cached_property
    def passes(self) -> bool:
        if any(each.is_beyond.any() for each in self.mismatches()):
            return False
        return self.tally.differing <= math.ceil(self.share * self.compared) and not self.cluster

    @functools.cached_property
    def tally(self) -> Tally:
        t = Tally(np.zeros(self.want.shape, np.uint8))
        for each in self.mismatches():
            t.marks.reshape(-1)[each.at] = np.where(each.is_beyond, _BEYOND, _DIFFERS)
            t.differing += each.at.size
            t.beyond += int(np.count_nonzero(each.is_beyond))
            t.max_distance = float(np.abs(each.errors).max(initial=t.max_distance))
            t.max_absolute_error = float(each.absolute_errors.max(initial=t.max_absolute_error))
            t.max_relative_error = float(each.relative_errors.max(initial=t.max_relative_error))
        return t

    def wrong(self) -> Array:
        """Marks the elements to blame: those beyond the tolerance, or else all that differ."""
        return self.tally.marks >= (_BEYOND if self.tally.beyond else _DIFFERS)

    @functools.cached_property
    def cluster(self) -> str | None:
        """Near-ties are scattered. A row or a column with many wrong codes has another cause."""
        if self.share >= _DENSE or self.tally.differing == 0:
            return None
        differs = self.tally.marks.reshape(-1, self.want.shape[-1]) != 0
        for what, axis in ("row", 1), ("column", 0):
            length = differs.shape[axis]
            counts = differs.sum(axis, np.min_scalar_type(length))
            if counts.max() > max(_DENSE * length, 4):
                return f"{counts.max()} of the {length} in {what} {counts.argmax()}"
        return None

    def mismatches(self) -> Iterator[Mismatches]:
        """Yields them block by block, so that the memory taken does not grow with the output."""
        got, want = self.got.reshape(-1), self.want.reshape(-1)
        bits = f"u{want.itemsize}"
        for block in blocks(self.compared):
            at = block.start + np.flatnonzero(got[block].view(bits) != want[block].view(bits))
            if at.size:
                found = self._measure(at, got[at], want[at])
                yield found if found.errors.all() else _select(found, found.errors != 0)

    def _measure(self, at: Array, got_elements: Array, want_elements: Array) -> Mismatches:
        """An infinity is no neighbour of the largest number, nor NaN of anything."""
        got, want = self.format.values(got_elements), self.format.values(want_elements)
        errors = self.format.steps(got_elements) - self.format.steps(want_elements)
        with np.errstate(all="ignore"):
            if least := self._chip.least_magnitude:
                coarse = np.ceil(np.abs(got - want) / np.spacing(np.float32(least)))
                errors = np.where(np.abs(want) < least, np.sign(errors) * coarse, errors)
            if self._chip.exact:  # down to the sign of zero
                errors[(errors == 0) & (np.signbit(got) != np.signbit(want))] = 1
            errors[np.isnan(errors) | (np.isfinite(want) != np.isfinite(got))] = np.inf
            errors[np.isnan(want) & np.isnan(got)] = 0
            is_beyond = np.abs(errors) > self.limit
            if self.is_by_value:
                is_near = np.abs(got - want) <= self.atol + self.rtol * np.abs(want)
                is_beyond &= ~(is_near & np.isfinite(want) & np.isfinite(got))
            if self.may_cancel:
                typical = self._row_rms[at // self.want.shape[-1]]
                is_beyond &= ~(np.abs(got - want) <= typical * 2.0**-CANCELLATION_BITS)
        return Mismatches(at, got, want, errors, is_beyond)

    @functools.cached_property
    def _row_rms(self) -> Array:
        """The root mean square of each row's expected values, with 0 for those not finite."""
        rows = self.want.reshape(-1, self.want.shape[-1])
        parts = (self.format.values(rows[block]) for block in blocks(*rows.shape))
        finite = (np.nan_to_num(part, posinf=0, neginf=0) for part in parts)
        return np.concatenate([np.sqrt(np.square(part).mean(axis=1)) for part in finite])

    def worst(self, count: int) -> list[dict[str, Any]]:
        """Lists the farthest first, and those beyond the tolerance before any within it."""
        kept = None
        for found in self.mismatches() if count else ():
            if kept is not None:
                if kept.at.size == count:
                    found = _select(found, _badness(found) > _badness(kept)[-1])
                found = Mismatches(*map(np.concatenate, zip(kept, found, strict=True)))
            kept = _select(found, np.argsort(-_badness(found), kind="stable")[:count])
        if kept is None:
            return []
        columns = {
            "index": np.transpose(np.unravel_index(kept.at, self.want.shape)),
            "expected": kept.want,
            "got": kept.got,
            "distance": np.abs(kept.errors),
        }
        if self.format.is_float:
            columns["relative_error"] = kept.relative_errors
        rows = zip(*(column.tolist() for column in columns.values()), strict=True)
        return [dict(zip(columns, row, strict=True)) for row in rows]


def _select(found: Mismatches, which: Array) -> Mismatches:
    return Mismatches(*(column[which] for column in found))


def _badness(found: Mismatches) -> Array:
    """Grows with the distance, and is negative within the tolerance."""
    distances = np.abs(found.errors)
    return np.where(found.is_beyond, distances, -1 / distances)


def compare(call: Call, dump: Tensors, expected: Tensors, tolerance: Tolerance) -> list[Difference]:
    return [Difference(call, name, dump[name], expected[name], tolerance) for name in dump]
