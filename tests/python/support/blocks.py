"""What the oracles of the block quantizers share."""

import numpy as np

from . import formats


def largest_in_blocks(values, axis, size):
    """The largest magnitude in each run of `size` along an axis, as float64. A NaN wins."""
    magnitudes = np.abs(formats.widen(values))
    starts = np.arange(0, values.shape[axis], size)
    with np.errstate(invalid="ignore"):
        return np.maximum.reduceat(magnitudes, starts, axis) if len(starts) else magnitudes


def spread(scales, axis, size, length):
    """Repeats each block's scale for its values."""
    return scales.take(np.arange(length) // size, axis)


@np.errstate(all="ignore")
def quotients(x, scales):
    """x / scales, rounded to float32, or 0 where the scale is 0."""
    return np.where(scales == 0, 0, formats.widen(x) / scales).astype(np.float32)
