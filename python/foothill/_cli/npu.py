"""Compile the npu device for the installed torch, ahead of the first foothill.npu.install()."""

import argparse
from pathlib import Path


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("action", choices=["build"])
    parser.add_argument(
        "folder",
        nargs="?",
        type=Path,
        help="where to put it, to be named by FOOTHILL_CACHE_DIR later (default: the cache)",
    )


def run(options: argparse.Namespace) -> None:
    import torch  # noqa: F401, as it may import the next module itself

    from foothill.npu import _build

    try:
        print(_build.build(options.folder or _build.cache_folder()))
    except RuntimeError as failure:
        raise ValueError(str(failure).removeprefix("install: ")) from None
