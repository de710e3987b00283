"""Opening the tensor at a place, in any format. Whatever goes wrong names the file."""

import contextlib
import dataclasses
import stat
import warnings
import zipfile
from collections.abc import Collection, Iterator
from pathlib import Path

import numpy as np

from foothill._dumps.numpy_files import open_npy, open_npz
from foothill._dumps.place import ARCHIVES, TORCH_FILES, Place
from foothill._dumps.safetensors_files import open_safetensors
from foothill._dumps.stored import Array, Entries, Stored, Unsupported
from foothill._dumps.torch_files import open_torch

_OPENERS = {
    ".npz": open_npz,
    ".safetensors": open_safetensors,
    **dict.fromkeys(TORCH_FILES, open_torch),
}


class Files:
    """Opens each archive once."""

    def __init__(self) -> None:
        self._archives: dict[Path, Entries] = {}

    def keys(self, place: Place) -> Collection[str]:
        if place.suffix not in ARCHIVES:
            raise ValueError(f"{place} must be a .npz, a .safetensors or a .pt file")
        if place.path not in self._archives:
            with _reading(Place(place.path)):
                self._archives[place.path] = _OPENERS[place.suffix](place.path)
        return self._archives[place.path].keys()

    def locate(self, place: Place, name: str) -> Place:
        """Adds a key to a place in an archive: its own, that of the only entry, or `name`."""
        if place.suffix not in ARCHIVES:
            return place
        held = self.keys(place)
        if place.whole_key in held:
            return Place(place.path, place.whole_key)
        key = place.key or (next(iter(held)) if len(held) == 1 else name)
        if key not in held:
            place.require_known_dtype()
            raise ValueError(f"{Place(place.path)} has no {key!r}, only {list(held)[:20]}")
        return dataclasses.replace(place, key=key)

    def open(self, place: Place) -> Stored:
        """Opens the tensor at a place that `locate` gave. A raw file is a row of bytes."""
        with _reading(place):
            if place.key is not None:
                stored = self._archives[place.path][place.key]()
            else:
                stored = _open_raw(place.path) if place.is_raw else open_npy(place.path)

        def load() -> Array:
            with _reading(place):
                return stored.load()

        return dataclasses.replace(stored, load=load)


def _open_raw(path: Path) -> Stored:
    with path.open("rb") as file:
        header = file.read(len(np.lib.format.MAGIC_PREFIX))
    if header == np.lib.format.MAGIC_PREFIX:
        raise Unsupported("has the header of a .npy file, and so must be named as one")
    if header.startswith(b"PK\3\4") and zipfile.is_zipfile(path):
        raise Unsupported("is a zip archive: name it .pt if torch saved it, or .npz if NumPy did")
    nbytes = path.stat().st_size
    return Stored(
        np.dtype(np.uint8), (nbytes,), lambda: np.fromfile(path, np.uint8, nbytes).reshape(nbytes)
    )


@contextlib.contextmanager
def _reading(place: Place) -> Iterator[None]:
    try:
        if not stat.S_ISREG(place.path.stat().st_mode):
            raise Unsupported("must be an ordinary file")
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            yield
    except Unsupported as fault:
        raise ValueError(f"{place} {fault}") from None
    except ModuleNotFoundError as missing:
        raise ValueError(f"cannot read {place}: pip install {missing.name}") from None
    except MemoryError:
        raise ValueError(f"cannot read {place}: there is not enough memory") from None
    except (FileNotFoundError, NotADirectoryError, PermissionError) as fault:
        raise ValueError(f"cannot read {place}: {fault.strerror}") from None
    except Exception as fault:  # Parsers raise errors of every type at damaged bytes.
        cause = f"it lacks {fault}" if isinstance(fault, KeyError) else str(fault).strip()
        cause = cause.partition("\n")[0][:200] or type(fault).__name__
        raise ValueError(f"{place} is truncated, damaged or not readable: {cause}") from None
