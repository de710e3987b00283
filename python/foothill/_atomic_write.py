"""Writing all of some files, or none of them."""

import contextlib
import os
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path


@contextlib.contextmanager
def writing(path: Path) -> Iterator[None]:
    """Makes an OSError name `path`, and not its temporary file."""
    try:
        yield
    except OSError as fault:
        reason = f"cannot write {str(path)!r}: {fault.strerror or fault}"
        raise (OSError(fault.errno, reason) if fault.errno else OSError(reason)) from None


def flush(temporary: Path, path: Path) -> None:
    """Some file systems report a full disk only when the data is flushed."""
    with writing(path), temporary.open("rb") as file:
        os.fsync(file.fileno())


@contextlib.contextmanager
def atomic_write(paths: list[Path], inputs: Sequence[Path] = ()) -> Iterator[list[Path]]:
    """Yields temporary files, which replace `paths` only once all of them are on the disk."""
    targets = [Path(os.path.realpath(path)) for path in paths]
    for path, target in zip(paths, targets, strict=True):
        if not target.parent.is_dir() or (os.path.lexists(target) and not target.is_file()):
            raise ValueError(f"{str(path)!r} must be an ordinary file in a folder that exists")
        if target.exists() and any(map(target.samefile, inputs)):
            raise ValueError(f"{str(path)!r} is an input, and would be overwritten")
    with contextlib.ExitStack() as stack:
        written = []
        for path, target in zip(paths, targets, strict=True):
            with writing(path):
                folder = tempfile.TemporaryDirectory(prefix=".foothill-", dir=target.parent)
            written.append(Path(stack.enter_context(folder), path.name))
        yield written
        for path, temporary in zip(paths, written, strict=True):
            flush(temporary, path)
        for path, temporary, target in zip(paths, written, targets, strict=True):
            with writing(path):
                temporary.replace(target)
