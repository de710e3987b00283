"""Writing all of some files, or none of them."""

import contextlib
import os
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path


@contextlib.contextmanager
def writing(path: Path) -> Iterator[None]:
    """Makes an OSError name `path`, and not its draft."""
    try:
        yield
    except OSError as fault:
        reason = f"cannot write {str(path)!r}: {fault.strerror or fault}"
        raise (OSError(fault.errno, reason) if fault.errno else OSError(reason)) from None


@contextlib.contextmanager
def drafts(paths: list[Path], inputs: Sequence[Path] = ()) -> Iterator[list[Path]]:
    """Files to write in place of `paths`, which they become only once all are on the disk."""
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
        # Some file systems report a full disk only when the data is flushed.
        for path, draft in zip(paths, written, strict=True):
            with writing(path), draft.open("rb") as file:
                os.fsync(file.fileno())
        for path, draft, target in zip(paths, written, targets, strict=True):
            with writing(path):
                draft.replace(target)
