"""The parts of a random call, drawn within what an operator's definition allows on one chip."""

import ml_dtypes
import numpy as np

from foothill._registry import definitions

from .arrays import signed, uniform

KNOWN_CHIPS = sorted({chip for definition in definitions().values() for chip in definition.chips})

FACTORS = 0.5, 1.5  # The bounds of a scale that leaves values about as large as they were.
CODES_PER_ELEMENT = {"int4": 2, "int32": 8, "float4_e2m1": 2, "float4_e1m2": 2}


def accepts(definition, soc):
    return soc is None or soc in definition.chips or definition.other_chips_unknown


def numpy_dtype(name):
    return np.dtype(getattr(ml_dtypes, name, name))


class Signature:
    """The dtype rows of a chip that still fit the operands chosen so far."""

    def __init__(self, definition, soc):
        self.rows = definition.chips[soc].rows if soc in definition.chips else definition.rows
        self.columns = {operand.name: i for i, operand in enumerate(definition.inputs)}
        for attribute in definition.attributes:
            if attribute.is_dtype:  # It names the type of the first output.
                self.columns[attribute.name] = len(definition.inputs)

    def allowed(self, name):
        return sorted({dtype for row in self.rows for dtype in row[self.columns[name]]})

    def narrow(self, name, dtype):
        self.rows = [row for row in self.rows if dtype in row[self.columns[name]]]


class Draw:
    """Makes the choices of one call. Each dtype that is drawn narrows those that follow."""

    def __init__(self, random, definition, soc):
        self.random, self.soc = random, soc
        self.attributes = {attribute.name: attribute for attribute in definition.attributes}
        self.signature = Signature(definition, soc)

    def chance(self, probability=0.5):
        return self.random.random() < probability

    def integer(self, low, high):
        return self.random.randint(low, high)

    def one_of(self, *choices):
        return self.random.choice(choices)

    def choice(self, name):
        """One of an attribute's choices, or a bool."""
        return self.one_of(*self.attributes[name].choices or (False, True))

    def choices(self, *names):
        return {name: self.choice(name) for name in names}

    def dtype(self, name, *, among=None, without=()):
        """The name of a dtype, for an input or a dtype attribute."""
        allowed = [d for d in self.signature.allowed(name) if among is None or d in among]
        dtype = self.one_of(*(d for d in allowed if d not in without))
        self.signature.narrow(name, dtype)
        return dtype

    def axis(self, axis, rank):
        """`axis` counted from either end."""
        return axis - rank * self.chance()

    def shape(self, ranks, *, multiple=1, empty=True):
        """Rows and a width, which is a multiple of `multiple`, with a rank within `ranks`."""
        low, high = ranks
        rank = self.integer(low, high if self.chance(0.1) else min(high, max(low, 4)))
        if rank == 0:
            return ()
        (rows, width), *_ = self.random.choices(*zip(*_EXTENTS.items(), strict=True))
        leading = [self.one_of(1, 1, 2, 3) if rank <= 4 else self.one_of(1, 2) for _ in range(rank)]
        leading = leading[1:]
        if leading:
            axis = self.integer(0, rank - 2)
            leading[axis] = 1
            leading[axis] = -(-self.integer(*rows) // int(np.prod(leading)))
        shape = [*leading, -(-self.integer(*width) // multiple) * multiple]
        if empty and self.chance(0.08):
            shape[self.integer(0, rank - 1)] = 0
        return tuple(shape)

    def counts(self, groups, rows):
        """How many of `rows` rows each group has. Empty groups are common."""
        cuts = [self.integer(0, rows) for _ in range(self.integer(1, groups))]
        ends = sorted(self.one_of(0, rows, *cuts, *cuts) for _ in range(groups - 1))
        return np.diff([0, *ends, rows])

    def group_table(self, groups, rows, form):
        """A table of "counts", "totals" or "pairs". Some rows may lie past its last group."""
        counts = self.counts(groups, self.one_of(rows, self.integer(0, rows)))
        if form == "pairs":
            return np.stack([self.uniform(groups, "int64", 0, groups - 1), counts], axis=1)
        return counts.cumsum() if form == "totals" else counts

    def uniform(self, shape, dtype, low, high):
        return np.asarray(uniform(shape, numpy_dtype(dtype), low, high, self.integer(0, 2**32)))

    def signed(self, shape, dtype):
        return np.asarray(signed(shape, numpy_dtype(dtype), self.integer(0, 2**32)))

    def tensor(self, name, shape, bounds=None, **limits):
        """An input of any dtype that still fits, with values as `signed` gives or within bounds."""
        dtype = self.dtype(name, **limits)
        return self.uniform(shape, dtype, *bounds) if bounds else self.signed(shape, dtype)

    def awkward(self, array):
        """Now and then puts extreme values into a float array, alone and as whole rows."""
        if array.size == 0 or array.ndim == 0 or self.chance(0.7):
            return array
        limits = ml_dtypes.finfo(array.dtype)
        values = 0.0, -0.0, 2.5, np.nan, np.inf, -np.inf, limits.max, limits.smallest_subnormal
        for _ in range(self.integer(1, 6)):
            index = tuple(self.integer(0, size - 1) for size in array.shape)
            array[index[:-1] if array.ndim > 1 and self.chance() else index] = self.one_of(*values)
        return array


# The range of the rows, the range of the width, and how often they are drawn.
_EXTENTS = {
    ((1, 40), (1, 8)): 20,
    ((1, 12), (1, 70)): 30,
    ((1, 6), (60, 700)): 20,
    ((200, 700), (1, 8)): 10,
    ((200, 500), (8, 40)): 8,
    ((15, 100), (15, 150)): 10,
    ((300, 900), (60, 140)): 2,  # enough for several threads
}
