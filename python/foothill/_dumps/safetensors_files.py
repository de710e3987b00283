""".safetensors files: a length, a header in JSON, and the tensors end to end.

The library's readers either need torch for float8 or load every tensor, and they cannot name a
dtype that is newer than they are.
"""

import functools
import json
from collections.abc import Mapping
from pathlib import Path
from typing import IO, Any

import numpy as np

from foothill._dumps.dtypes import numpy_dtype
from foothill._dumps.stored import Array, Entries, Stored, Unsupported

_LONGEST_HEADER = 100_000_000  # bytes, as the format has it
_DTYPES = {
    **{f"I{bits}": f"int{bits}" for bits in (8, 16, 32, 64)},
    **{f"U{bits}": f"uint{bits}" for bits in (8, 16, 32, 64)},
    **{f"F{bits}": f"float{bits}" for bits in (16, 32, 64)},
    "BF16": "bfloat16",
    "F8_E4M3": "float8_e4m3fn",
    "F8_E5M2": "float8_e5m2",
    "F4": "uint8",
    "BOOL": "bool",
}


def open_safetensors(path: Path) -> Entries:
    with path.open("rb") as file:
        length = int.from_bytes(file.read(8), "little")
        nbytes = path.stat().st_size - 8 - length
        if nbytes < 0 or length > _LONGEST_HEADER:
            raise ValueError(f"it cannot have a header of {length} bytes")
        header = json.loads(file.read(length).decode())
    header.pop("__metadata__", None)

    reached = 0
    for begin, end in sorted(entry["data_offsets"] for entry in header.values()):
        if begin != reached or end < begin:
            raise ValueError(f"its tensors overlap or leave a gap at byte {reached}")
        reached = end
    if reached != nbytes:
        raise ValueError(f"its tensors take {reached} bytes, and it has {nbytes}")
    return {key: functools.partial(_open, path, 8 + length, entry) for key, entry in header.items()}


def _open(path: Path, start: int, entry: dict[str, Any]) -> Stored:
    name, shape, (begin, end) = entry["dtype"], tuple(entry["shape"]), entry["data_offsets"]
    if name not in _DTYPES:
        raise Unsupported(f"holds {name!r}, which is not one of {', '.join(_DTYPES)}")
    if any(type(n) is not int or n < 0 for n in shape):
        raise ValueError(f"its shape is {list(shape)}")
    if name == "F4":  # whose shape counts elements, not bytes
        if not shape or shape[-1] % 2:
            raise Unsupported(f"must hold F4 in rows of whole bytes, got shape {list(shape)}")
        shape = (*shape[:-1], shape[-1] // 2)

    def load() -> Array:
        return np.fromfile(path, stored.dtype, stored.size, offset=start + begin).reshape(shape)

    stored = Stored(
        numpy_dtype(_DTYPES[name]), shape, load, "float4_e2m1" if name == "F4" else None
    )
    if stored.nbytes != end - begin:
        raise ValueError(
            f"{name}{entry['shape']} takes {stored.nbytes} bytes, and it has {end - begin}"
        )
    return stored


def write_safetensors(file: IO[bytes], arrays: Mapping[str, Array]) -> None:
    import safetensors.numpy

    if "__metadata__" in arrays:
        raise ValueError("a tensor in a .safetensors file must not be named '__metadata__'")
    file.write(safetensors.numpy.save(dict(arrays)))
