"""Checking contenders, and then timing them."""

import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import torch

import foothill

from . import floor
from .buffers import allocate_like, copy_moving, tensors
from .cases import Case, Work
from .report import Result
from .timing import Contenders, format_seconds
from .variants import Variant

OURS = "Foothill"
# A peer this slow, and this far behind the best, sits out the operator's later and larger cases:
# on some CPUs torch._int_mm is a scalar loop that would outlast the rest of the benchmark.
HOPELESS_SECONDS = 0.01
HOPELESS_RATIO = 10


def agrees(work: Work, result: Any, expected: Any) -> bool:
    def close(a: torch.Tensor, b: torch.Tensor) -> bool:
        a = a.to(b.device)
        if work.norm_error is not None:
            return a.shape == b.shape and bool((a - b).norm() < work.norm_error * b.norm())
        if (a.shape, a.dtype) != (b.shape, b.dtype):
            return False
        if a.is_floating_point():
            return torch.allclose(a, b, rtol=1e-5, atol=0)
        return bool((a.int() - b).abs_().max() <= work.code_steps)

    return all(close(a, b) for a, b in zip(tensors(result), tensors(expected), strict=True))


def check(work: Work, result: Any, expected: Any) -> None:
    if not agrees(work, result, expected):
        sys.exit(f"error: {work.label}: Foothill's result differs from the reference")


@dataclass
class Race:
    """Checks and times contenders, and remembers which peers it left out."""

    clock: Callable[[Contenders], dict[str, float]]
    device: str
    speedup: bool
    verbose: bool
    notes: list[str]
    hopeless: set[tuple[object, str]] = field(default_factory=set)

    def against_peers(self, case: Case[Work]) -> Result:
        work = self._build(case, case.size)
        expected = work.reference(*work.inputs)
        check(work, work.run(), expected)
        contenders = {OURS: work.run}
        for name, call in work.rivals.items():
            if (case.operator, name) in self.hopeless:
                continue
            result = call()  # torch.compile compiles here
            if name in work.judges:
                correct = work.judges[name](result)
            else:
                correct = agrees(work, result, expected)
            if correct:
                contenders[name] = call
            else:
                self.notes.append(f"{work.label}: dropped {name}, whose result is not exact.")
        if len(contenders) == 1:
            sys.exit(f"error: {work.label}: no peer has the right result")
        times = self.clock(contenders)
        peers = {name: seconds for name, seconds in times.items() if name != OURS}
        for name, seconds in peers.items():
            if seconds > max(HOPELESS_SECONDS, HOPELESS_RATIO * min(peers.values())):
                self.hopeless.add((case.operator, name))
                took = format_seconds(seconds)
                self.notes.append(f"{work.label}: {name} took {took}; not run at larger sizes.")
        return self._result(case, work, times)

    def against_copy(self, case: Case[Work]) -> Result:
        work = self._build(case, case.size)
        run = self._with_out(work)
        with torch.device(self.device):
            copy = copy_moving(sum(tensor.nbytes for tensor in [*work.inputs, *tensors(run())]))
        return self._result(case, work, self.clock({OURS: run, "the copy": copy}))

    def against_floor(self, case: Case[Work]) -> Result:
        work = self._build(case, case.size)
        run = self._with_out(work)
        read, written = (sum(x.nbytes for x in part) for part in (work.inputs, tensors(run())))
        return self._result(case, work, self.clock({OURS: run, **floor.loops(read, written)}))

    def against_one_thread(self, case: Case[Work]) -> Result:
        work = self._build(case, case.size)
        run = self._with_out(work)

        def run_on(threads: int) -> None:
            foothill.set_num_threads(threads)
            run()

        times = self.clock({OURS: partial(run_on, 2), "one thread": partial(run_on, 1)})
        foothill.set_num_threads(1)
        return self._result(case, work, times)

    def against_a_tenth(self, case: Case[Work]) -> Result:
        work, tenth = self._build(case, case.size), self._build(case, case.size // 10)
        times = self.clock({OURS: self._with_out(work), "a tenth": self._with_out(tenth)})
        return self._result(case, work, times)

    def against_headline(self, case: Case[Iterator[Variant]]) -> Result:
        """Times are for as many elements as the headline case has."""
        variants = case.operator(case.size)
        headline = next(variants)
        usual = headline.with_out()
        name = f"{case.operator.__name__}, 2^{case.size.bit_length() - 1} elements"

        def measure(variant: Variant) -> Result:
            times = self.clock({OURS: variant.with_out(), "headline": usual})
            seconds = times[OURS] * headline.elements / variant.elements
            return Result(variant.label, seconds, headline.label, times["headline"], case.target)

        results = sorted(map(measure, variants), key=lambda result: -result.ratio)
        if listed := [f"{r.label} {r.ratio:.1f}" for r in results if r.missed or self.verbose]:
            self.notes.append(f"{name}, of {len(results)} variants: {'; '.join(listed)}.")
        return replace(results[0], label=f"{name}: {results[0].label}")

    def _build(self, case: Case[Work], size: int) -> Work:
        with torch.device(self.device):  # left before timing, as it slows every call of torch
            return case.operator(size)

    def _with_out(self, work: Work) -> Callable[[], Any]:
        with torch.device(self.device):
            run = partial(work.run, allocate_like(work.run()))
        check(work, run(), work.reference(*work.inputs))
        return run

    def _result(self, case: Case[Work], work: Work, times: dict[str, float]) -> Result:
        if self.verbose:
            each = "; ".join(f"{name} {format_seconds(t)}" for name, t in times.items())
            self.notes.append(f"{work.label}: {each}.")
        best = min(times.keys() - {OURS}, key=times.__getitem__)
        return Result(work.label, times[OURS], best, times[best], case.target, self.speedup)
