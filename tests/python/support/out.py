"""Arrays to pass as `out`."""

import numpy as np

from .arrays import I8, bits, poisoned
from .operands import map_arrays, present

SPOILERS = {
    "longer": lambda a: poisoned((*a.shape[:-1], a.shape[-1] + 1), a.dtype),
    "shorter": lambda a: a[:-1],
    "extra_axis": lambda a: a[None],
    "other_dtype": lambda a: a.view(I8) if a.dtype == np.uint8 else bits(a),
    "read_only": lambda a: np.broadcast_to(a, a.shape),
    "not_an_array": lambda a: a.tobytes(),
}


def blank(result, byte=0xFF):
    """Arrays like those of `result`, with `byte` in every byte."""
    return map_arrays(lambda a: poisoned(a.shape, a.dtype, byte), result)


def assert_gaps_unwritten(out):
    """Asserts that the poisoned buffers under the views of `out` changed only within the views."""
    for _, view in present(out):
        bits(view)[...] = np.iinfo(bits(view).dtype).max
        assert (view.base.reshape(-1).view(np.uint8) == 0xFF).all(), "the gaps were written"
