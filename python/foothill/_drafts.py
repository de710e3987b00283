"""Writing all of some files, or none of them."""

import contextlib
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path


@contextlib.contextmanager
def drafts(paths: list[Path], inputs: Sequence[Path] = ()) -> Iterator[list[Path]]:
    """Files to write in place of `paths`, which they become only once all are written."""
    targets = [path.resolve() for path in paths]
    for path, target in zip(paths, targets, strict=True):
        if not target.parent.is_dir() or (target.exists() and not target.is_file()):
            raise ValueError(f"{str(path)!r} must be an ordinary file in a folder that exists")
        if target.exists() and any(map(target.samefile, inputs)):
            raise ValueError(f"{str(path)!r} is an input, and would be overwritten")
    with contextlib.ExitStack() as stack:
        folders = [
            stack.enter_context(tempfile.TemporaryDirectory(prefix=".foothill-", dir=target.parent))
            for target in targets
        ]
        written = [Path(folder, path.name) for folder, path in zip(folders, paths, strict=True)]
        yield written
        for draft, target in zip(written, targets, strict=True):
            draft.replace(target)
