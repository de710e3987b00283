"""Marks that run a test for every operator, or for every sample call."""

import importlib.util

import pytest

from ops import OPERATORS
from support import cases


def providing(name):
    """The operators whose modules define `name`. What a module lacks fails a test of its own."""
    found = (op for op in OPERATORS.values() if importlib.util.find_spec(f"ops.test_{op}"))
    return [op for op in found if hasattr(op.module, name)]


def _samples_of(operators, marks_after_first=()):
    calls = [
        pytest.param(op, args, id=f"{op}-{name}", marks=marks_after_first if index else ())
        for op in operators
        for index, (name, args) in enumerate(op.module.SAMPLES.items())
    ]
    return pytest.mark.parametrize("op, args", calls)


every_operator = cases("op", OPERATORS.values())
every_call = _samples_of(providing("SAMPLES"))
every_call_with_out = _samples_of(op for op in providing("SAMPLES") if not op.mutated)
every_call_in_place = _samples_of(op for op in providing("SAMPLES") if op.mutated)
# For checks that are slow and do not depend on how a kernel walks memory, such as compiling.
first_calls = _samples_of(providing("SAMPLES"), pytest.mark.exhaustive)
