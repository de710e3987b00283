"""A tensor in a file, of which only the header has been read."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]


@dataclass(frozen=True)
class Stored:
    dtype: np.dtype[Any]
    shape: tuple[int, ...]
    load: Callable[[], Array]
    packs: str | None = None  # the 4-bit format in these bytes, if the file names one

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def nbytes(self) -> int:
        return self.size * self.dtype.itemsize

    @property
    def is_words(self) -> bool:
        """Whether its elements may be the bits of a type that NumPy cannot save."""
        return self.dtype.kind in "iu" or self.dtype.name.startswith("void")


# An archive's tensors by name. One that is unreadable stops only those who open it.
Entries = Mapping[str, Callable[[], Stored]]


class Unsupported(ValueError):
    """The file is sound, but holds something else. The message follows the file's name."""
