"""Lets importlib.metadata report torch_npu, which is how diffusers and others look for it."""

import importlib.metadata
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import torch

VERSION = torch.__version__.partition("+")[0]  # torch_npu is numbered after its torch
_FILES = {
    "METADATA": f"Metadata-Version: 2.1\nName: torch_npu\nVersion: {VERSION}\n"
    "Summary: Foothill's stand-in for torch_npu\n",
    "top_level.txt": "torch_npu\n",
}


class _Distribution(importlib.metadata.Distribution):
    def read_text(self, filename: str) -> str | None:
        return _FILES.get(filename)

    def locate_file(self, path: Any) -> Path:
        return Path(__file__).parent.joinpath(path)


class _Finder(importlib.metadata.DistributionFinder):
    def find_spec(self, name: str, path: object, target: object = None) -> None:
        """It finds no module, but every entry of sys.meta_path is asked."""

    def find_distributions(self, context: Any = None) -> Iterator[_Distribution]:
        name = getattr(context, "name", None)
        on_sys_path = getattr(context, "path", sys.path) is sys.path
        if on_sys_path and (name is None or re.fullmatch(r"(?i)torch[-_.]+npu", name)):
            yield _Distribution()


def register() -> None:
    sys.meta_path.append(_Finder())
