"""Every operator may be called from many Python threads at once, and works without the GIL."""

import functools
import random
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from drawing import RECIPES, Draw
from foothill._registry import definitions
from support import Operator, assert_same, cases, members, using
from test_out import blank

THREADS = 8


@functools.cache
def large_calls(name):
    """The drawn calls with the largest first result, which the library's own threads may share."""
    op, source = Operator(name), random.Random(name)
    calls = [RECIPES[name](Draw(source, definitions()[name], None)) for _ in range(150)]
    return sorted(calls, key=lambda args: -members(op(**args))[0].size)[:4]


@cases("name", definitions())
def test_many_python_threads_at_once(name):
    op, calls = Operator(name), large_calls(name)
    wanted = [op.check(**args) for args in calls]
    together = threading.Barrier(THREADS)

    def work(first):
        turns = [(first + turn) % len(calls) for turn in range(12)]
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


@cases("name", definitions())
def test_python_runs_while_an_operator_works(name):
    op, args = Operator(name), large_calls(name)[0]
    out = blank(op(**args), 0x55)
    with using(threads=1):
        assert is_seen_half_written(lambda: op(**args, out=out), members(out)[0])
