"""What a correct 910B computes otherwise. Its Kirin and 910_93 relatives do the same."""

import itertools
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from foothill._dumps import row_quant
from foothill._dumps.call import Call, Tensors
from foothill._dumps.compare import Difference, Tolerance, compare
from foothill._dumps.formats import blocks
from foothill._dumps.stored import Array

f32 = np.float32

_EXP_ULPS = 2  # allowed to the chip's exp, whose bits are not known


class Baseline(NamedTuple):
    chip_variant: str | None  # None for Foothill's own arithmetic
    differences: list[Difference]

    @property
    def passes(self) -> bool:
        return all(each.passes for each in self.differences)


def baselines(
    call: Call, dump: Tensors, expected: Tensors, tolerance: Tolerance
) -> Iterator[Baseline]:
    """The dump against each correct result, Foothill's first."""
    yield Baseline(None, compare(call, dump, expected, tolerance))
    if not call.on_950:
        for variant, outputs in _variants(call, dump, expected):
            yield Baseline(variant, compare(call, dump, outputs, tolerance))


def closest(call: Call, dump: Tensors, expected: Tensors, tolerance: Tolerance) -> Baseline:
    """Foothill's outputs if the dump passes by them, and otherwise the correct ones nearest it."""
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


def _variants(call: Call, dump: Tensors, expected: Tensors) -> Iterator[tuple[str, Tensors]]:
    if call.op.name == "foreach_expm1":
        xs = call.arguments["x"]
        outputs = {name: _exp_less_one(xs[int(name[2:])], y) for name, y in dump.items()}
        yield "takes exp(x) - 1, which cancels near zero", outputs
    if row_quant.applies(call, expected):
        # A reciprocal moves few codes, so it is not worth trying if most are wrong.
        wrong = np.count_nonzero(dump["y"] != expected["y"]) if "y" in dump else 0
        if wrong > max(expected["y"].size / 2, 16):
            return
        symmetric = _inverted_factor, _own_scale, _inverted_scale
        for recipe in symmetric if call.arguments["is_symmetrical"] else [_asymmetric]:
            outputs = row_quant.quantize_rows(call, expected, recipe)
            yield "multiplies by a reciprocal where Foothill divides", outputs


def _exp_less_one(x: Array, got: Array) -> Array:
    """Of the results that a good exp allows, the nearest to the device's."""
    inner: Any = np.float16 if x.dtype == np.float16 else f32
    result = np.empty(x.size, x.dtype)
    for block in blocks(x.size):
        with np.errstate(all="ignore"):
            target = got.reshape(-1)[block].astype(f32)
            low = high = np.exp(x.reshape(-1)[block].astype(np.float64)).astype(inner)
            best = (low - inner(1)).astype(x.dtype)
            for _ in range(_EXP_ULPS):
                low, high = np.nextafter(low, inner(0)), np.nextafter(high, inner(np.inf))
                for e in low, high:
                    other = (e - inner(1)).astype(x.dtype)
                    is_nearer = abs(other.astype(f32) - target) < abs(best.astype(f32) - target)
                    best = np.where(is_nearer, other, best)
        result[block] = best
    return result.reshape(x.shape)


def _inverted_factor(v: Array, top: f32) -> Tensors:
    factor = top / np.abs(v).max(-1, keepdims=True)
    return {"y": v * factor, "scale": 1 / factor}


def _own_scale(v: Array, top: f32) -> Tensors:
    largest = np.abs(v).max(-1, keepdims=True)
    return {"y": v * (top / largest), "scale": largest * (1 / top)}


def _inverted_scale(v: Array, top: f32) -> Tensors:
    scale = np.abs(v).max(-1, keepdims=True) * (1 / top)
    return {"y": v * (1 / scale), "scale": scale}


def _asymmetric(v: Array, top: f32) -> Tensors:
    high, low = v.max(-1, keepdims=True), v.min(-1, keepdims=True)
    scale = np.maximum((high - low) / (2 * top + 1), f32(1e-12))
    offset = top - high / scale
    return {"y": v * (1 / scale) + offset, "scale": scale, "offset": offset}
