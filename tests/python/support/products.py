"""What the int8 matrix products share."""

from .channels import scale_words
from .operator import Function

pack_weight = Function("pack_weight")


def draw_product_sizes(draw):
    """T, K and N. Either of the last two may be the wide one."""
    rows, width = draw.shape((2, 2))
    other = draw.integer(0, 20 if rows * width > 4000 else 140)
    return (rows, width, other) if draw.chance() else (rows, other, width)


def draw_product_scale(draw, shape, without=()):
    dtype = draw.dtype("scale", without=without)
    if dtype == "int64":
        return scale_words(*shape, seed=draw.integer(0, 2**32)).astype(dtype)
    return draw.uniform(shape, dtype, 0.001, 0.002)
