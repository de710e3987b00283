"""The pytest plugin. Without --npu-soc it adds its options and does nothing else."""

import sys
from importlib.abc import Loader
from importlib.machinery import ModuleSpec
from types import ModuleType

import pytest

from foothill.npu import install


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("foothill", "running torch_npu code on Foothill")
    group.addoption("--npu-soc", metavar="SOC", help="stand in for this chip, such as ascend910b")
    group.addoption("--npu-device", metavar="DEVICE", help="cpu (default), cuda or cuda:N")
    group.addoption("--npu-poison", action="store_true", help="mark what an NPU leaves unwritten")


def pytest_load_initial_conftests(early_config: pytest.Config) -> None:
    options = early_config.known_args_namespace
    if options.npu_soc is None:
        if options.npu_device is not None or options.npu_poison:
            raise pytest.UsageError("--npu-device and --npu-poison need --npu-soc")
        return
    stand_in = _StandIn(options.npu_soc, options.npu_device or "cpu", options.npu_poison)
    early_config.pluginmanager.register(stand_in)
    sys.meta_path.append(stand_in)
    early_config.add_cleanup(lambda: sys.meta_path.remove(stand_in))


class _StandIn(Loader):
    """Installs as late as it can, so that a conftest sets up its stubs as it always has: when
    something imports torch_npu, before each test module, and once more after the last."""

    def __init__(self, soc: str, device: str, poison: bool) -> None:
        self.soc, self.device, self.poison = soc, device, poison

    def install(self) -> None:
        try:
            install(self.soc, self.device, poison=self.poison)
        except (ValueError, RuntimeError) as refusal:
            raise pytest.UsageError(f"--npu-soc could not {refusal}") from None

    def find_spec(self, name: str, path: object, target: object = None) -> ModuleSpec | None:
        return ModuleSpec(name, self, is_package=True) if name == "torch_npu" else None

    def exec_module(self, module: ModuleType) -> None:
        self.install()

    def pytest_report_header(self) -> str:
        poison = ", with poison" if self.poison else ""
        return f"torch_npu: Foothill as {self.soc} on {self.device}{poison}"

    def pytest_collectstart(self, collector: pytest.Collector) -> None:
        if isinstance(collector, pytest.Module):
            self.install()

    def pytest_collection_finish(self) -> None:
        self.install()
