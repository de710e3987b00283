"""What the products of low-bit operands share: making codes, decoding them, and their experts."""

import ml_dtypes
import numpy as np

from . import wrong
from .arrays import I32, I64, signed
from .compare import assert_everywhere, assert_same
from .formats import VALUES, unpack
from .operands import map_arrays, members

U8 = np.uint8
E8M0 = np.array([*2.0 ** np.arange(-127, 128), np.nan])

# Rows, K and N on both sides of a vector, a K block and a column block. 4-bit ones are made even.
SIZES = [
    (1, 1, 1),
    (1, 128, 64),
    (1, 550, 200),
    (2, 31, 63),
    (5, 96, 65),
    (13, 290, 130),
    (40, 64, 9),
]


def is_4_bit(name):
    return len(VALUES[name]) == 16


def format_of(array, given="auto"):
    name = members(array)[0].dtype.name
    return given if given != "auto" else "int4" if name in ("int32", "uint8") else name


def format_argument(name, dtype):
    return name if np.dtype(dtype) == U8 or (np.dtype(dtype) == I32 and name != "int4") else "auto"


def storage_of(name):
    return np.dtype(
        getattr(ml_dtypes, name) if name.startswith("float8") else name if name == "int8" else U8
    )


def codes(shape, name, axis=-1, dtype=None, seed=0, largest=np.inf):
    """Random codes for finite values of this shape, packed along `axis`, which is contiguous."""
    dtype, shape = np.dtype(dtype or storage_of(name)), list(shape)
    shape[axis], shape[-1] = shape[-1], shape[axis]
    if is_4_bit(name):
        drawn = signed((*shape[:-1], shape[-1] // (2 * dtype.itemsize)), dtype, seed)
    else:
        allowed = np.flatnonzero(np.isfinite(VALUES[name]) & (np.abs(VALUES[name]) <= largest))
        drawn = allowed[signed(shape, np.uint16, seed) % len(allowed)].astype(U8).view(dtype)
    return drawn.swapaxes(axis, -1)


def decoded(array, name, axis=-1):
    """The float64 values of codes, or of a list of them, that are packed along `axis`."""
    lines = np.array(array).swapaxes(axis, -1).copy()
    return VALUES[name][unpack(lines, name)].swapaxes(axis, -1)


def scale_values(scale):
    if scale.dtype == I64:
        return scale.astype(np.uint32).view(np.float32).astype(float)
    return E8M0[scale] if scale.dtype == U8 else scale.astype(float)


def by_expert(function, rows, weight, group_list, form, **parameters):
    """Joins function(slice of rows, weight, **parameters) over the experts. Other rows are zero."""
    if group_list is None:
        return function(slice(None), weight.reshape(weight.shape[-2:]), **parameters)
    counts = np.diff(group_list, prepend=0) if form == "totals" else group_list
    y, start = np.zeros((rows, weight.shape[-1])), 0
    for expert, count in group_list.tolist() if form == "pairs" else enumerate(counts):
        own = {k: v if v is None or v.shape == (1,) else v[expert] for k, v in parameters.items()}
        run = slice(start, start := start + count)
        y[run] = function(run, weight[expert], **own)
    return y


def assert_within_bound(got, want, exact, magnitude, steps):
    """Allows so many roundings to float32, and a last one to the dtype of the result."""
    assert (got.dtype, got.shape) == (want.dtype, want.shape)
    limits, in_float32 = ml_dtypes.finfo(got.dtype), steps * 2.0**-24 * magnitude
    half_ulp = float(limits.eps) / 2 * np.maximum(np.abs(exact) + in_float32, float(limits.tiny))
    is_near = np.abs(got.astype(float) - exact) <= in_float32 + half_ulp
    assert_everywhere(is_near | (got == want), got, want)


def check_layouts(op, **args):
    """Checks a call, and that its bits are the same with the weight laid out in other ways."""
    want, weight = op.check(**args), args["weight"]
    for lay in np.ascontiguousarray, lambda w: w.swapaxes(-1, -2).copy().swapaxes(-1, -2):
        assert_same(op(**args | dict(weight=map_arrays(lay, weight))), want)
    return want


def draw_sizes(draw, k_multiple, n_multiple):
    """T, K and N, of which the last two are multiples of the given numbers."""
    rows, k, n = draw.one_of(*[(3, 20, 20)] * 3, (1, 400, 140), (14, 150, 70), (70, 40, 20))
    rows, k, n = (draw.integer(0 if draw.chance(0.1) else 1, most) for most in (rows, k, n))
    return rows, -(-k // k_multiple) * k_multiple, -(-n // n_multiple) * n_multiple


def draw_weight(draw, rows, k, n, name, dtype, **limits):
    """Returns the leading axes of the parameters, and the arguments that give weight and groups."""
    axis, lead = draw.one_of(-1, -2), draw.one_of((), (), (1,), (3,))
    weight = codes((*lead, k, n), name, axis, dtype, draw.integer(0, 2**32), **limits)
    args = dict(weight=list(weight) if lead and draw.chance(0.3) else weight, packed_axis=axis)
    if lead:
        form = draw.choice("group_list_type")
        table = draw.group_table(*lead, rows, form).astype(draw.dtype("group_list"))
        args |= dict(group_list=table, group_list_type=form)
    return lead, args


def shared_faults(args):
    yield from wrong.ranks(args, "x", 2, 2)
    yield from wrong.values("packed_axis", 0, -3)
    *lead, k, n = np.shape(args["weight"])
    yield from wrong.shapes(args, "weight", (*lead, k + 1, n))
    yield from wrong.longer(args, "group_list", axis=0)
    yield from wrong.longer(args, "bias")
    if "group_list" in args:
        yield from wrong.entry(args, "group_list", -1, len(args["x"]) + 1)
    else:
        yield from wrong.shapes(args, "weight", (1, k, n))
