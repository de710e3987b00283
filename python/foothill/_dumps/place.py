"""Where a tensor is, as a command line says it: FILE[:KEY][:DTYPE[DIMS]]."""

import os
import re
from dataclasses import dataclass
from pathlib import Path

from foothill._dumps.dtypes import dtype_name, require_dtype

TORCH_FILES = ".pt", ".pth"
ARCHIVES = ".npz", ".safetensors", *TORCH_FILES

# The suffixes of torch are tried last, since the key in x.npz:model.pt is no file.
_FILE = re.compile(r"(?is)(.+\.(?:npy|npz|safetensors|bin)|.+\.pth?)(?::(.+))?")
_TYPED = re.compile(r"(?:(.+?):)??((?:ge::)?[\w.]+)(?:\[([^\[\]]*)\])?", re.DOTALL)
_DIM = re.compile(r"\s*(-1|[0-9]{1,18})\s*")


@dataclass(frozen=True)
class Place:
    path: Path
    key: str | None = None
    dtype: str | None = None
    shape: tuple[int, ...] | None = None  # in which one -1 stands for the rest
    whole_key: str | None = None  # KEY:DTYPE[DIMS], should an archive have an entry of that name

    @classmethod
    def parse(cls, text: str) -> "Place":
        if file := _FILE.fullmatch(text):
            name, rest = file[1], file[2]
        elif not os.path.lexists(text) and (typed := _TYPED.fullmatch(text)) and typed[1]:
            name, rest = typed[1], text[typed.start(2) :]
        else:
            name, rest = text, None
        path = Path(name)
        if rest is None:
            return cls(path)

        typed = _TYPED.fullmatch(rest)
        is_archive = path.suffix.lower() in ARCHIVES
        if is_archive and not (typed and dtype_name(typed[2])):
            return cls(path, rest)
        if not typed or (typed[1] and not is_archive):
            raise ValueError(f"{text!r} must end in a known dtype and a shape, as in :bf16[4,128]")
        dtype = require_dtype(typed[2], f"the dtype of {name!r}")
        return cls(path, typed[1], dtype, _shape(typed[3], name), rest if is_archive else None)

    @property
    def suffix(self) -> str:
        return self.path.suffix.lower()

    @property
    def is_raw(self) -> bool:
        """Whether the file is bare little-endian elements, as any of an unknown suffix is."""
        return self.suffix not in (".npy", *ARCHIVES)

    def require_known_dtype(self) -> None:
        """Refuses a key that has a shape, and so was meant to end in a dtype."""
        if (typed := _TYPED.fullmatch(self.key or "")) and typed[3] is not None:
            require_dtype(typed[2], f"the dtype of {str(self.path)!r}")

    def __str__(self) -> str:
        return repr(f"{self.path}:{self.key}" if self.key else str(self.path))


def _shape(text: str | None, file: str) -> tuple[int, ...] | None:
    if text is None:
        return None
    dims = text.split(",") if text.strip() else []
    if not all(map(_DIM.fullmatch, dims)) or text.count("-") > 1 or len(dims) > 32:
        raise ValueError(
            f"the shape of {file!r} must be whole numbers and at most one -1, got {text!r}"
        )
    return tuple(map(int, dims))
