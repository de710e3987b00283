"""What the rotary operators share: their formula, and their draws."""

import numpy as np

from . import formats, wrong
from .arrays import F32


def rot(x, mode):
    """Turns each pair (a, b) of the last axis into (-b, a)."""
    if mode == "half":
        a, b = np.split(x, 2, axis=-1)
        return np.concatenate([-b, a], axis=-1)
    return np.stack([-x[..., 1::2], x[..., ::2]], axis=-1).reshape(x.shape)


@np.errstate(all="ignore")
def with_leading(x, width, function):
    """Applies a float32 function to the first columns of x, and copies the others."""
    y = x.copy(order="C")
    y[..., :width] = formats.narrow(function(x[..., :width].astype(F32)), x.dtype.name)
    return y


def rotate(x, cos, sin, mode):
    """Each step is one float32 operation."""
    cos, sin = cos.astype(F32), sin.astype(F32)
    return with_leading(x, cos.shape[-1], lambda v: v * cos + rot(v, mode) * sin)


def draw_tables(draw, shape):
    """cos, sin and the mode, for an input of this shape."""
    leading = [draw.one_of(1, size) for size in shape[draw.integer(0, len(shape) - 1) : -1]]
    pairs = draw.one_of(shape[-1] // 2, shape[-1] // 2, draw.integer(0, shape[-1] // 2))
    tables = {name: draw.tensor(name, (*leading, 2 * pairs), (-1, 1)) for name in ("cos", "sin")}
    return tables | draw.choices("mode")


def table_faults(args, x):
    shape, table = args[x].shape, args["cos"].shape
    too_wide = shape[-1] // 2 * 2 + 2
    yield from wrong.shapes(args, "cos", (), (*table[:-1], 1), (too_wide,), (1, *shape))
    if len(shape) > 1:
        yield from wrong.shapes(args, "cos", (shape[-2] + 2, table[-1]))
    yield from wrong.longer(args, "sin")
