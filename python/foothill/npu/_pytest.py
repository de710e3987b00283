"""The pytest plugin. Without --npu-soc it adds its options and does nothing else."""

import sys
from importlib.abc import Loader
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

import pytest

from foothill.npu import _options, install


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("foothill", "running torch_npu code on Foothill")
    for name, details in _options.FLAGS.items():
        group.addoption(f"--npu-{name}", **details)


def pytest_load_initial_conftests(early_config: pytest.Config) -> None:
    options = _options.given(early_config.known_args_namespace, "npu_")
    if not options:
        return
    if "soc" not in options:
        flags = ", ".join(f"--npu-{name}" for name in options)
        raise pytest.UsageError(f"options such as {flags} need --npu-soc")
    stand_in = _StandIn(options)
    early_config.pluginmanager.register(stand_in)
    sys.meta_path.append(stand_in)
    early_config.add_cleanup(lambda: sys.meta_path.remove(stand_in))


class _StandIn(Loader):
    """Installs as late as it can, so that a conftest sets up its stubs as it always has: when
    something imports torch_npu, before each test module, and once more after the last."""

    def __init__(self, options: dict[str, Any]) -> None:
        self.options = options

    def install(self) -> None:
        try:
            install(**self.options)
        except (ValueError, RuntimeError) as refusal:
            raise pytest.UsageError(f"--npu-soc could not {refusal}") from None

    def find_spec(self, name: str, path: object, target: object = None) -> ModuleSpec | None:
        return ModuleSpec(name, self, is_package=True) if name == "torch_npu" else None

    def exec_module(self, module: ModuleType) -> None:
        self.install()

    def pytest_report_header(self) -> str:
        rest = dict(self.options)
        chip = f"torch_npu: Foothill as {rest.pop('soc')} on {rest.pop('device', 'cpu')}"
        return ", ".join([chip, *(f"{name}={value}" for name, value in rest.items())])

    def pytest_collectstart(self, collector: pytest.Collector) -> None:
        if isinstance(collector, pytest.Module):
            self.install()

    def pytest_collection_finish(self) -> None:
        self.install()
