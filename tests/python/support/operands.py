"""Arguments and results, each of which may be an array or a sequence of arrays and None."""

import numpy as np


def members(result):
    """A result, an `out` or an argument as a list."""
    return list(result) if isinstance(result, list | tuple) else [result]


def present(result):
    """The index and the value of each member that is not None."""
    return [(index, array) for index, array in enumerate(members(result)) if array is not None]


def replaced(value, changes):
    """`value` with the members that `changes` maps by index replaced."""
    items = [changes.get(index, item) for index, item in enumerate(members(value))]
    return items[0] if isinstance(value, np.ndarray) else type(value)(items)


def map_arrays(function, value):
    """Applies `function` to the arrays in a result, an argument or a dict of arguments."""
    if isinstance(value, dict):
        return {name: map_arrays(function, item) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return type(value)(map_arrays(function, item) for item in value)
    return function(value) if isinstance(value, np.ndarray) else value


def tensor_names(args):
    """The arguments that are arrays or lists of arrays. A list of integers is an attribute."""
    return [
        name
        for name, value in args.items()
        if any(isinstance(m, np.ndarray) for m in members(value))
    ]
