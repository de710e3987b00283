"""Patches a library's modules as they are imported, so that none of its files has to change."""

import sys
from collections.abc import Callable, Collection, Mapping
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType
from typing import Any

Patch = Callable[[Any], None]


def watch(patches: Mapping[str, Patch], replaced: Collection[str]) -> None:
    """Applies each patch once the module that it is named for has run.

    A module in `replaced` is never looked for. It starts empty, and has what its patch gives it.
    """
    sys.meta_path.insert(0, _Finder(patches, replaced))
    for name in patches.keys() & sys.modules.keys():
        patches[name](sys.modules[name])


class _Finder(MetaPathFinder):
    def __init__(self, patches: Mapping[str, Patch], replaced: Collection[str]) -> None:
        self.patches, self.replaced = patches, replaced

    def find_spec(self, name: str, path: Any, target: Any = None) -> ModuleSpec | None:
        if name in self.replaced:
            return ModuleSpec(name, _Patching(None, self.patches[name]))
        if name not in self.patches or (spec := PathFinder.find_spec(name, path)) is None:
            return None
        spec.loader = _Patching(spec.loader, self.patches[name])
        return spec


class _Patching(Loader):
    def __init__(self, loader: Loader | None, patch: Patch) -> None:
        self.loader, self.patch = loader, patch

    def exec_module(self, module: ModuleType) -> None:
        if self.loader is not None:
            assert module.__spec__ is not None
            module.__loader__ = module.__spec__.loader = (
                self.loader
            )  # Tracebacks ask it for source.
            self.loader.exec_module(module)
        self.patch(module)
