"""Marks, test ids and settings under which tests run."""

import contextlib

import hypothesis
import numpy as np
import pytest

import foothill

OK = None  # In a table of verdicts: accepted. Any other entry is the parameter to blame.

no_soc_warnings = pytest.mark.filterwarnings("error::foothill.SocWarning")
seeded = hypothesis.settings(derandomize=True, database=None, deadline=None, max_examples=60)


def describe(value):
    """A short test id."""
    if isinstance(value, dict):
        return ",".join(f"{name}={describe(item)}" for name, item in value.items()) or "defaults"
    if isinstance(value, np.ndarray):
        return value.dtype.name + describe(value.shape)
    if isinstance(value, list | tuple):
        return f"[{','.join(describe(item) for item in value[:9])}]"
    return getattr(value, "__name__", str(value))


def cases(names, rows):
    return pytest.mark.parametrize(names, list(rows), ids=describe)


@contextlib.contextmanager
def using(*, isa=None, threads=None):
    previous_isa, previous_threads = foothill.get_isa(), foothill.get_num_threads()
    try:
        foothill.set_isa(isa or previous_isa)
        foothill.set_num_threads(threads or previous_threads)
        yield
    finally:
        foothill.set_isa(previous_isa)
        foothill.set_num_threads(previous_threads)
