"""Installs the stand-in for torch_npu in the children of a process that has installed it.

Every `import torch` loads this module, so it stands apart from `foothill` and imports little.
"""

import os
import sys
from importlib.machinery import ModuleSpec
from types import ModuleType

# The arguments of `foothill.npu.install`, as JSON.
VARIABLE = "FOOTHILL_NPU"


def install() -> None:
    """The entry point that torch calls when it has been imported."""
    if os.environ.get(VARIABLE):
        import json

        import foothill.npu

        foothill.npu.install(**json.loads(os.environ[VARIABLE]))


def watch() -> None:
    """Lets a child import torch_npu before torch. foothill_autoload.pth calls this at start-up."""
    sys.meta_path.append(_Importer())


class _Importer:
    def find_spec(self, name: str, path: object, target: object = None) -> ModuleSpec | None:
        if name != "torch_npu" or not os.environ.get(VARIABLE):
            return None
        return ModuleSpec(name, self, is_package=True)  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        install()
