"""The ways in which an array may lie in memory."""

import ctypes
import mmap

import numpy as np
from numpy.lib.stride_tricks import as_strided

from .arrays import bits, poisoned
from .operands import map_arrays

PROT_NONE = 0

# Each makes a view of a poisoned buffer, which is the view's `base`.
LAYOUTS = {
    "transposed": lambda shape, dtype: poisoned(shape[::-1], dtype).T,
    "reversed": lambda shape, dtype: np.flip(poisoned(shape, dtype)),
    "rows_reversed": lambda shape, dtype: poisoned(shape, dtype)[::-1],
    "every_other": lambda shape, dtype: poisoned((*shape, 2), dtype)[..., 1],
    "column_block": lambda shape, dtype: poisoned((*shape[:-1], shape[-1] + 4), dtype)[..., 1:-3],
    "inset": lambda shape, dtype: poisoned(np.add(shape, 2), dtype)[(slice(1, -1),) * len(shape)],
}


def copied(array, destination):
    destination[...] = array
    return destination


def laid_out(layout, value):
    return map_arrays(lambda a: copied(a, LAYOUTS[layout](a.shape, a.dtype)), value)


def misaligned(array):
    raw = np.zeros(array.nbytes + 1, np.uint8)[1:]
    return copied(array, raw.view(array.dtype).reshape(array.shape))


def byte_swapped(array):
    return array.byteswap().view(array.dtype.newbyteorder())


def overlapping(first, second):
    """Copies of two arrays, the second starting within the last element of the first."""
    start = (first.nbytes - 1) // second.itemsize * second.itemsize
    memory = np.zeros(first.nbytes + second.nbytes, np.uint8)
    second = memory[start : start + second.nbytes].view(second.dtype).reshape(second.shape)
    return copied(first, memory[: first.nbytes].view(first.dtype).reshape(first.shape)), second


def folded(array, stride):
    """A writable view with one stride on every axis, so that it overlaps itself."""
    return as_strided(bits(array), strides=(stride,) * array.ndim).view(array.dtype)


def guarded(array, *, at_end=True):
    """A copy that ends, or starts, right at a page that cannot be read or written."""
    page = mmap.PAGESIZE
    size = array.nbytes + -array.nbytes % page
    memory = np.frombuffer(mmap.mmap(-1, size + 2 * page), np.uint8)
    for guard in memory[:page], memory[-page:]:
        address = ctypes.c_void_p(guard.ctypes.data)
        assert ctypes.CDLL(None).mprotect(address, ctypes.c_size_t(page), PROT_NONE) == 0
    start = page + size - array.nbytes if at_end else page
    return copied(
        array, memory[start : start + array.nbytes].view(array.dtype).reshape(array.shape)
    )


def placed(shape, dtype, offset):
    """An array that starts `offset` bytes into a cache line, and the 0x7B bytes around it."""
    size = np.prod(shape) * np.dtype(dtype).itemsize
    memory = np.full(size + 192, 0x7B, np.uint8)
    start = -memory.ctypes.data % 64 + 64 + offset
    before, inside, after = np.split(memory, [start, start + size])
    return inside.view(dtype).reshape(shape), (before, after)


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
