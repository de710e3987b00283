"""Shapes that overflow, or whose result exceeds memory, get an error and do the process no harm."""

import functools
import json
import re

from support import cases
from support.process import python

from .huge_calls import FACTORS, GROWING, MULTIPLYING, SIZES, numpy_view

every_framework = cases("framework", ["numpy", "torch"])


@functools.cache
def outcomes(framework):
    printed = python(f"from contracts.huge_calls import *; print_outcomes({framework}_view)")
    assert printed.startswith("{"), printed
    return json.loads(printed)


def check(framework, name, make, sizes):
    too_large, overflowing = sizes[:2], sizes[2:]
    for n in too_large:
        kind, message = outcomes(framework)[f"{name} {n}"]
        assert kind == "MemoryError"
        assert re.fullmatch(rf"{name}: \w+ does not fit in memory: .* needs \d+ bytes", message)
    for n in overflowing:
        kind, message = outcomes(framework)[f"{name} {n}"]
        parameter, _ = make(numpy_view, n)
        assert kind == "ValueError"
        assert message.startswith((f"{name}: {parameter} ", f"{name}: {parameter}["))


@every_framework
@cases("name", GROWING)
def test_a_huge_input(framework, name):
    check(framework, name, GROWING[name], SIZES)


@every_framework
@cases("name", MULTIPLYING)
def test_a_huge_result_of_smaller_inputs(framework, name):
    check(framework, name, MULTIPLYING[name], FACTORS)


def test_scratch_that_does_not_fit():
    """The results take 9 bytes for each pair, and fit. Sorting the pairs does not."""
    code = """
        from contracts.huge_calls import limit_address_space, numpy_view, outcome

        x, expert_idx = (numpy_view(dtype, 3 * 2**24, 1) for dtype in ("int8", "int32"))
        limit_address_space()
        print(*outcome("moe_init_routing", dict(x=x, expert_idx=expert_idx, expert_num=1)))
    """
    assert python(code) == "MemoryError moe_init_routing: scratch does not fit in memory"
