"""Arrays in .npy, .npz, .safetensors and raw .bin files."""

import contextlib
import io
import math
import re
import zipfile
import zlib
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from tokenize import TokenError
from typing import Any

import ml_dtypes
import numpy as np
from numpy.typing import NDArray

from foothill import _native
from foothill._drafts import drafts

Array = NDArray[Any]

ARCHIVES = ".npz", ".safetensors"

_FILE = re.compile(r"(.+\.(?:npy|npz|safetensors|bin))(?::(.+))?", re.IGNORECASE | re.DOTALL)
_TYPE = re.compile(r"(?:(.+):)?(\w+)(\[\s*(?:\d+\s*(?:,\s*\d+\s*)*)?\])?", re.DOTALL)
_SAFETENSORS_TYPES = {
    **{
        f"{kind[0].upper()}{bits}": f"{kind}{bits}"
        for kind in ("int", "uint")
        for bits in (8, 16, 32, 64)
    },
    **{f"F{bits}": f"float{bits}" for bits in (16, 32, 64)},
    **{"BF16": "bfloat16", "F8_E4M3": "float8_e4m3fn", "F8_E5M2": "float8_e5m2", "BOOL": "bool"},
}


def numpy_dtype(name: str) -> np.dtype[Any]:
    return np.dtype(getattr(ml_dtypes, name) if name.startswith(("bfloat", "float8")) else name)


@dataclass(frozen=True)
class Place:
    """Where a tensor is: FILE[:KEY][:DTYPE[DIMS]]. A dtype says how to read raw words."""

    path: Path
    key: str | None = None
    dtype: str | None = None
    shape: tuple[int, ...] | None = None
    # The archive, once it is read. Places that `replace` makes of this one share it.
    opened: list[Mapping[str, Any]] = field(default_factory=list, compare=False)

    @classmethod
    def parse(cls, text: str) -> "Place":
        if not (file := _FILE.fullmatch(text)):
            raise ValueError(f"{text!r} must name a .npy, .npz, .safetensors or .bin file")
        path, rest = Path(file[1]), file[2]
        is_archive = path.suffix.lower() in ARCHIVES
        key, dtype, dims = typed.groups() if (typed := _TYPE.fullmatch(rest or "")) else [None] * 3
        with contextlib.suppress(ValueError):
            if dtype and (is_archive or not key):
                shape = tuple(map(int, re.findall(r"\d+", dims))) if dims else None
                return cls(path, key, _native.dtype_name(dtype, "dtype"), shape)
        if rest and not is_archive:
            raise ValueError(f"{text!r} must end in a known dtype and a shape, as in :bf16[4,128]")
        return cls(path, rest)

    @property
    def suffix(self) -> str:
        return self.path.suffix.lower()

    def __str__(self) -> str:
        return repr(f"{self.path}:{self.key}" if self.key else str(self.path))


@contextlib.contextmanager
def _reading(place: Place) -> Iterator[None]:
    try:
        yield
    except OSError as fault:
        raise ValueError(f"cannot read {place}: {fault.strerror or fault}") from None
    except (
        ValueError,
        EOFError,
        MemoryError,
        SyntaxError,
        TokenError,
        zipfile.BadZipFile,
        zlib.error,
        RuntimeError,  # an archive that is encrypted, or compressed in a rare way
    ) as fault:
        if "pickle" in str(fault) or "got b'\\x80" in str(fault):
            raise ValueError(
                f"{place} is a pickle or holds one, and those are never loaded"
            ) from None
        raise ValueError(f"{place} is truncated, damaged or not readable: {fault}") from None


def _entries(place: Place) -> Mapping[str, Any]:
    if not place.opened:
        data = place.path.read_bytes()
        if place.suffix == ".npz":
            place.opened.append(np.lib.npyio.NpzFile(io.BytesIO(data), allow_pickle=False))
        else:
            import safetensors

            try:  # its own readers have no float8 without torch
                place.opened.append(dict(safetensors.deserialize(data)))
            except safetensors.SafetensorError as fault:
                raise ValueError(fault) from None
    return place.opened[0]


def keys(place: Place) -> Collection[str]:
    if place.suffix not in ARCHIVES:
        raise ValueError(f"{place} must be a .npz or a .safetensors file")
    with _reading(place):
        return _entries(place).keys()


def _stored(place: Place, key: str | None) -> Array:
    with _reading(place):
        if place.suffix == ".bin":
            return np.fromfile(place.path, np.uint8)
        if key is None:
            with place.path.open("rb") as file:
                return np.asarray(np.lib.format.read_array(file, allow_pickle=False))
        entry = _entries(place)[key]
        if not isinstance(entry, dict):
            return np.asarray(entry)
        dtype = numpy_dtype(_SAFETENSORS_TYPES.get(entry["dtype"], "uint8"))
        return np.frombuffer(entry["data"], dtype).reshape(entry["shape"])


def read(place: Place, name: str) -> Array:
    """In this machine's byte order. An archive gives its only entry, or the one called `name`."""
    key = place.key
    if place.suffix in ARCHIVES:
        held = keys(place)
        key = key or (next(iter(held)) if len(held) == 1 else name)
        if key not in held:
            raise ValueError(f"{str(place.path)!r} has no {key!r}, only {list(held)[:20]}")
    array = _stored(place, key)
    array = np.asarray(
        array, array.dtype.newbyteorder("=") if array.dtype.byteorder == ">" else None, order="C"
    )
    if array.dtype.kind not in "biufV" or array.dtype.names:
        raise ValueError(f"{place} must hold numbers, got {array.dtype}")
    return reinterpret(array, place, place.dtype, place.shape) if place.dtype else array


def reinterpret(array: Array, place: Place, dtype: str, shape: tuple[int, ...] | None) -> Array:
    """The same bytes as another type."""
    try:
        new = numpy_dtype(dtype)
    except TypeError:
        raise ValueError(f"{place} must give {dtype} as the uint8 that holds it") from None
    if place.suffix == ".bin" and shape is None:
        raise ValueError(f"{place} needs its shape too, as in {place.path.name}:{dtype}[4,128]")
    if (
        place.suffix != ".bin"
        and array.dtype != new
        and not (is_raw(array) and array.itemsize == new.itemsize)
    ):
        raise ValueError(f"{place} holds {array.dtype}, which is not raw words of {dtype}")
    shape = array.shape if shape is None else shape
    if array.nbytes != (needed := math.prod(shape) * new.itemsize):
        raise ValueError(
            f"{place} has {array.nbytes} bytes, but {dtype}{list(shape)} takes {needed}"
        )
    return array.reshape(-1).view(new).reshape(shape)


def is_raw(array: Array) -> bool:
    """Whether its elements may be the bits of a type that NumPy cannot save."""
    return array.dtype.kind in "iu" or array.dtype.name.startswith("void")


def _as_words(array: Array) -> Array:
    is_foreign = array.dtype.name.startswith(("bfloat", "float8"))
    return array.view(f"u{array.itemsize}") if is_foreign else array


def _save(path: Path, arrays: dict[str, Array]) -> None:
    if path.suffix.lower() == ".safetensors":
        import safetensors.numpy

        path.write_bytes(safetensors.numpy.save(arrays))
        return
    words = {key: _as_words(array) for key, array in arrays.items()}
    with path.open("wb") as file:
        if path.suffix.lower() == ".npz":
            with zipfile.ZipFile(file, "w") as archive:  # savez takes some keys for its options
                for key, array in words.items():
                    with archive.open(f"{key}.npy", "w", force_zip64=True) as entry:
                        np.save(entry, array)
        elif path.suffix.lower() == ".npy":
            np.save(file, next(iter(words.values())))
        else:
            file.write(next(iter(words.values())).tobytes())


def write(outputs: list[tuple[Place, str, Array]], inputs: list[Path]) -> None:
    """Each array goes to its place, in an archive under its key or else its name."""
    files: dict[Path, tuple[Path, dict[str, Array]]] = {}
    for place, name, array in outputs:
        path, arrays = files.setdefault(place.path.resolve(), (place.path, {}))
        key = place.key or name
        if key in arrays or (arrays and place.suffix not in ARCHIVES):
            raise ValueError(f"{place} is named for two outputs")
        if place.dtype:
            raise ValueError(f"{place} is an output, whose dtype the operator decides")
        arrays[key] = array
    with drafts([path for path, _ in files.values()], inputs) as paths:
        for draft, (path, arrays) in zip(paths, files.values(), strict=True):
            try:
                _save(draft, arrays)
            except OSError as fault:
                raise OSError(f"cannot write {str(path)!r}: {fault}") from None
