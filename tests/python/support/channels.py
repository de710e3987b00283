"""What the elementwise operators with parameters per channel share: words, draws and faults."""

import struct

import numpy as np

from . import wrong
from .arrays import F32, U64, uniform
from .running import cases

SIGNED_CODES = 1 << 46  # The bit of a scale word that asks for int8 rather than uint8.

every_kind_of_run = cases("shape", [(2, 3, 40000), (70, 40, 49), (3, 50000), (0, 4, 3)])


def scale_word(scale, fields=0):
    """A vector of one word, with a float32 in its low half and `fields` in its high half."""
    return U64([int(F32(scale).view(np.uint32)) | fields])


def scale_words(*shape, low=0.001, high=0.002, seed=0):
    """Words with a random float32 multiplier in the low half, as AscendDequant takes."""
    return uniform(shape, F32, low, high, seed).view(np.uint32).astype(np.uint64)


def requant_words(*shape, seed=0):
    """Words with a multiplier, any shift, bit 36 and zero point, and bit 46 set."""
    fields = uniform(shape, np.uint64, 0, 2**14, seed) | np.uint64(2**14)
    return scale_words(*shape, high=0.01, seed=seed) | fields << np.uint64(32)


def along_channels(x, parameter, decode, dtype):
    """Decodes each word as a Python integer, and shapes the values to broadcast against `x`."""
    axis = min(1, x.ndim - 1)
    if parameter.size != 1 and parameter.ndim > 1:
        axis = parameter.shape.index(parameter.size)
    values = np.array([decode(word) for word in parameter.ravel().tolist()], dtype)
    return values.reshape([parameter.size if a == axis else 1 for a in range(x.ndim)])


def multiplier(word):
    """The float32 in the low half of a word. A float stands for itself."""
    return (
        word if isinstance(word, float) else struct.unpack("f", struct.pack("I", word % 2**32))[0]
    )


def scaled(t, scale, twice):
    with np.errstate(all="ignore"):
        return t * scale * scale if twice else t * scale


def draw_channels(draw):
    """The shape of an input, and a function that draws the shapes of its parameters."""
    shape = draw.shape((1, 8))
    usual = min(1, len(shape) - 1)
    axis = draw.one_of(usual, len(shape) - 1, draw.integer(0, len(shape) - 1))
    along_axis = tuple(size if a == axis else 1 for a, size in enumerate(shape))

    def parameter():
        if draw.chance(0.2):
            return draw.one_of((), (1,), (1,) * len(shape))
        return (shape[axis],) if axis == usual and draw.chance() else along_axis

    return shape, parameter


def draw_requant_words(draw, shape):
    return np.asarray(requant_words(*shape, seed=draw.integer(0, 2**32)))


def draw_scale_and_offset(draw):
    return dict(
        scale=draw.one_of(1.0, 0.5, -9.5, draw.random.uniform(0.01, 40)),
        offset=draw.one_of(0.0, 0.5, float(draw.integer(-128, 127)), draw.random.uniform(-9, 9)),
        sqrt_mode=draw.choice("sqrt_mode"),
    )


def draw_sums(draw, name, shape):
    limit = draw.one_of(10**3, 10**5, 2**31 - 1)
    return draw.tensor(name, shape, (-limit, limit))


def per_channel_faults(args, x, *names):
    yield from wrong.ranks(args, x, 1)
    yield from wrong.too_many(args, max(args[x].shape), *names)
    for name in names:
        if name in args:
            yield from wrong.shapes(args, name, (*[1] * args[x].ndim, 2))
            yield from wrong.shapes(args, name, (2, *[1] * args[x].ndim))
            if args[name].size > 1:
                yield from wrong.longer(args, name, axis=args[name].shape.index(args[name].size))


def scale_and_offset_faults(args):
    yield from wrong.ranks(args, "x")
    yield from wrong.values("scale", *wrong.NOT_FINITE)
    yield from wrong.values("offset", *wrong.NOT_FINITE)
