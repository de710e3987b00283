"""Every operator may be called from many Python threads at once, and works without the GIL."""

import functools
import random
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from ops.every import every_operator
from support import assert_same, present, using
from support.draw import Draw
from support.out import blank

THREADS = 8


def first(result):
    return present(result)[0][1]


@functools.cache
def large_calls(op):
    """The drawn calls with the largest first result, which the library's own threads may share."""
    source = random.Random(op.name)
    calls = [op.module.draw_call(Draw(source, op.definition, None)) for _ in range(150)]
    return sorted(calls, key=lambda args: -first(op(**args)).size)[:4]


@every_operator
def test_many_python_threads_at_once(op):
    calls = large_calls(op)
    wanted = [op.check(**args) for args in calls]
    together = threading.Barrier(THREADS)

    def work(start):
        turns = [(start + turn) % len(calls) for turn in range(12)]
        together.wait()
        return [(op(**calls[turn]), wanted[turn]) for turn in turns]

    with using(threads=3), ThreadPoolExecutor(THREADS) as pool:
        for results in pool.map(work, range(THREADS)):
            for got, want in results:
                assert_same(got, want)


def is_seen_half_written(write, array):
    """Whether this thread ever finds `array` neither blank nor complete while another writes it.

    A memoryview is copied with the GIL held, so that cannot happen if `write` holds the GIL too.
    The deadline only ends the search: speed is not judged.
    """
    memory = memoryview(array.reshape(-1).view(np.uint8))
    before = bytes(memory)
    write()
    after = bytes(memory)
    stop = threading.Event()

    def rewrite():
        while not stop.is_set():
            memory[:] = before
            write()

    with ThreadPoolExecutor(1) as pool:
        writer, deadline, seen = pool.submit(rewrite), time.monotonic() + 30, False
        try:
            while not (seen or writer.done() or time.monotonic() > deadline):
                time.sleep(1e-4)
                seen = bytes(memory) not in (before, after)
        finally:
            stop.set()
        writer.result()
    return seen


@every_operator
def test_python_runs_while_an_operator_works(op):
    args = large_calls(op)[0]
    out = blank(op(**args), 0x55)
    targets = dict(zip(op.mutated, out, strict=True)) if op.mutated else dict(out=out)
    with using(threads=1):
        assert is_seen_half_written(lambda: op.function(**args | targets), first(out))
