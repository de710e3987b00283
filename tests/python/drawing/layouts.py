"""Random ways for an array to lie in memory."""

import numpy as np

from support import copied, poisoned


def scattered_like(random, array):
    """A view of a poisoned buffer, its `base`, with axes exchanged, reversed, stepped and inset."""
    order = list(range(array.ndim))
    if random.random() < 0.4:
        random.shuffle(order)
    elif random.random() < 0.3:
        order[-2:] = order[-2:][::-1]
    irregularity = random.choice([0, 0.3, 0.7])
    sizes, slices = [], []
    for axis in order:
        irregular = random.random() < irregularity
        step = random.choice([1, 1, -1, -1, 2, -2, 3] if axis >= array.ndim - 2 else [1, -1])
        step, margin = (step, random.randint(0, 1)) if irregular else (1, 0)
        span = array.shape[axis] * abs(step)
        sizes.append(span + 2 * margin)
        slices.append((slice(margin, margin + span), slice(None, None, step)))
    view = poisoned(sizes, array.dtype)
    for cut in zip(*slices, strict=True):
        view = view[cut]
    return view.transpose(np.argsort(order))


def scattered(random, array):
    """The same values in a random layout."""
    return copied(array, scattered_like(random, array))


def broadcast(random, array):
    """The first values along some axes, repeated by strides of zero."""
    kept = [slice(random.choice([1, None])) for _ in array.shape]
    return np.broadcast_to(array[(*kept, ...)], array.shape)
