""".npy and .npz files."""

import functools
import io
import zipfile
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import IO

import numpy as np

from foothill._dumps.dtypes import numpy_dtype
from foothill._dumps.stored import Array, Entries, Stored, Unsupported

_HEAD = 16384  # bytes. NumPy refuses a header of more than 10000.
_HEADER_READERS = {
    (1, 0): np.lib.format.read_array_header_1_0,
    (2, 0): np.lib.format.read_array_header_2_0,
    (3, 0): np.lib.format.read_array_header_2_0,  # which differs only in the names of fields
}
_E5M2 = b"'<f1'"  # NumPy writes this for float8_e5m2, and cannot read it
_PICKLE = "is a pickle or holds one, and those are never loaded"


def open_npy(path: Path) -> Stored:
    return _open(lambda: path.open("rb"), path.stat().st_size, is_entry=False)


def open_npz(path: Path) -> Entries:
    archive = zipfile.ZipFile(path)
    return {
        entry.filename.removesuffix(".npy"): functools.partial(
            _open, functools.partial(archive.open, entry), entry.file_size, is_entry=True
        )
        for entry in archive.infolist()
    }


def _open(opener: Callable[[], IO[bytes]], nbytes: int, *, is_entry: bool) -> Stored:
    with opener() as file:
        head = file.read(_HEAD)
    if head.startswith(b"\x80"):
        raise Unsupported(_PICKLE)
    header = io.BytesIO(head.replace(_E5M2, b"'|V1'", 1))
    if (version := np.lib.format.read_magic(header)) not in _HEADER_READERS:
        raise ValueError(f"there is no version {version} of the format")
    shape, is_fortran, dtype = _HEADER_READERS[version](header)
    start = header.tell()
    if not head[:start].endswith(b"\n"):
        raise ValueError("its header does not end where its length says")
    if dtype.hasobject:
        raise Unsupported(_PICKLE)
    if dtype.kind not in "biufV" or dtype.names or dtype.shape or not dtype.itemsize:
        raise Unsupported(f"must hold numbers, got {dtype}")
    if any(n < 0 or isinstance(n, bool) for n in shape):
        raise ValueError(f"its shape is {list(shape)}")
    if _E5M2 in head[:start]:
        dtype = numpy_dtype("float8_e5m2")

    def load() -> Array:
        with opener() as file:
            file.read(start)
            flat = np.frombuffer(file.read(stored.nbytes), dtype)
        return np.asarray(flat.reshape(shape, order="F" if is_fortran else "C"), stored.dtype, "C")

    stored = Stored(dtype.newbyteorder("=") if dtype.byteorder == ">" else dtype, shape, load)
    # An entry's checksum is verified only if it is read to its end.
    if stored.nbytes > nbytes - start or (is_entry and stored.nbytes < nbytes - start):
        raise ValueError(
            f"{stored.dtype}{list(shape)} takes {stored.nbytes} bytes, and it has {nbytes - start}"
        )
    return stored


def write_npy(file: IO[bytes], array: Array) -> None:
    """np.save would write to a real file through C's stdio, and lose the last flush's error."""
    if array.dtype.name.startswith(("bfloat", "float8")):
        array = array.view(f"u{array.itemsize}")
    np.lib.format.write_array_header_1_0(file, np.lib.format.header_data_from_array_1_0(array))
    file.write(array.reshape(-1).view(np.uint8).data)


def write_npz(file: IO[bytes], arrays: Mapping[str, Array]) -> None:
    with zipfile.ZipFile(file, "w") as archive:  # savez takes some keys for its options
        for key, array in arrays.items():
            with archive.open(f"{key}.npy", "w", force_zip64=True) as entry:
                write_npy(entry, array)
