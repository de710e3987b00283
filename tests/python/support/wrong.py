"""Ways to break a legal call. Each yields pairs of the parameter to blame and the changes."""

import math

import numpy as np

from .operands import members

NOT_FINITE = math.nan, math.inf, -1e39


def values(name, *others):
    """The parameter with each of these values."""
    for value in others:
        yield name, {name: value}


def shapes(args, name, *others):
    """The input in other shapes, filled with values that are legal in themselves."""
    array = members(args[name])[0]
    value = array.flat[0] if array.size else np.zeros((), array.dtype)
    for shape in others:
        changed = np.broadcast_to(value, shape)
        yield name, {name: [changed] if isinstance(args[name], list) else changed}


def ranks(args, name, low=0, high=8):
    """The input with the ranks just outside a range."""
    shape = members(args[name])[0].shape
    if low > 0:
        yield from shapes(args, name, shape[len(shape) - low + 1 :])
    yield from shapes(args, name, (1,) * (high + 1 - len(shape)) + shape)


def size(args, name, axis, length):
    """The input with another length along an axis."""
    shape = list(args[name].shape)
    shape[axis] = length
    yield from shapes(args, name, shape)


def longer(args, *names, axis=-1):
    """Each input that is present, with one more along an axis, or two where one would broadcast."""
    for name in names:
        if name in args:
            yield from size(args, name, axis, max(2, args[name].shape[axis] + 1))


def too_many(args, most, *names):
    """Each input that is present, as a vector with more than `most` values."""
    for name in names:
        if name in args:
            yield from shapes(args, name, max(1, most) + 1)


def entry(args, name, index, value):
    """The input with one element changed, unless it is empty."""
    if args[name].size:
        changed = args[name].copy()
        changed.flat[index] = value
        yield name, {name: changed}


def axes(name, x):
    """An attribute that names an axis just past either end of `x`."""
    return values(name, x.ndim, -x.ndim - 1)
