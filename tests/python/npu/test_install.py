"""The ways in: install, python -m foothill.npu and the pytest plugin."""

import os
import subprocess
import sys
import textwrap
from unittest import mock

import pytest
import torch

import foothill.npu

# As in a project that has no NPU in its CI. Its own modules import the stub before we are asked.
STUBS = """
    import sys, types
    from unittest.mock import MagicMock

    stub = sys.modules["torch_npu"] = types.ModuleType("torch_npu")
    stub.npu = MagicMock()
    import torch

    torch.utils.rename_privateuse1_backend("npu")
    torch._register_device_module("npu", MagicMock())
    torch.npu.is_available.return_value = False
    torch.Tensor.npu = lambda self: self
    library = torch.library.Library("npu", "DEF")
    library.define("npu_nms_rotated(Tensor x) -> Tensor")
    import project

    stub.npu_dynamic_quant = MagicMock()
    stub.npu_nms_rotated = MagicMock(return_value="canned")
"""

PROJECT = """
    import torch, torch_npu

    def quantize():
        return torch_npu.npu_dynamic_quant(torch.tensor([[1, -4]]).half().npu())[0].tolist()
"""


@pytest.fixture
def write(tmp_path):
    def write(name, text):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(textwrap.dedent(text))

    return write


@pytest.fixture
def python(tmp_path):
    """Returns the exit status and the output of a fresh interpreter."""

    def python(*arguments):
        # Only our plugin is loaded, and through its entry point.
        environment = os.environ | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
        del environment["FOOTHILL_NPU"]
        environment["PYTEST_ADDOPTS"] = "-p foothill"
        done = subprocess.run(
            [sys.executable, *arguments],
            cwd=tmp_path,
            env=environment,
            capture_output=True,
            text=True,
            timeout=120,
        )
        return done.returncode, done.stdout + done.stderr

    return python


@pytest.mark.parametrize(
    "arguments, error, message",
    [
        ({"soc": "kirinx90"}, ValueError, "soc must be one of ascend310p, ascend910b"),
        ({"soc": 910}, TypeError, "soc must be a str"),
        ({"device": "npu"}, ValueError, "device must be cpu, cuda or cuda:N"),
        ({"device": "cuda:x"}, ValueError, "device must be cpu, cuda or cuda:N"),
        ({"device": "cuda:99"}, ValueError, "device is cuda:99, but"),
        ({"poison": "no"}, TypeError, "poison must be True or False"),
        ({"strict": 1}, TypeError, "strict must be True or False"),
        ({"devices": 0}, ValueError, "devices must be from 1 to 16, got 0"),
        ({"devices": 17}, ValueError, "devices must be from 1 to 16, got 17"),
        ({"devices": "2"}, TypeError, "devices must be an int"),
        ({"memory": "lots"}, ValueError, "memory must be from 1 byte"),
        ({"memory": 0}, ValueError, "memory must be from 1 byte"),
        ({"memory": 1e9}, TypeError, "memory must be an int or a str"),
    ],
)
def test_a_refused_call_changes_nothing(arguments, error, message):
    foothill.npu.install()
    with pytest.raises(error, match=message):
        foothill.npu.install(**{"soc": "ascend950"} | arguments)
    assert torch.npu.get_soc_version() == 220


def test_the_backing_device_cannot_change():
    foothill.npu.install()
    with (
        mock.patch("foothill._native.built_with_cuda", return_value=True),
        mock.patch("torch.cuda.device_count", return_value=100),
        pytest.raises(ValueError, match="device must stay"),
    ):
        foothill.npu.install(device="cuda:99")


def test_an_operator_that_is_lacking_can_be_imported_and_patched_but_not_called():
    foothill.npu.install()
    import torch_npu
    from torch_npu import npu_roi_align

    with mock.patch("torch_npu.npu_roi_align", return_value="canned"):
        assert torch_npu.npu_roi_align() == "canned"
    for operator in npu_roi_align, torch_npu.npu_roi_align:
        with pytest.raises(NotImplementedError, match=r"torch_npu\.npu_roi_align"):
            operator()
    with pytest.raises(AttributeError, match=r"torch_npu\.onnx is not implemented"):
        torch_npu.onnx.export()


def test_a_real_torch_npu_is_not_shadowed(write, python):
    write("torch_npu/__init__.py", "raise SystemExit('imported')")
    write("test_nothing.py", "")
    for way_in in (
        ["-c", "import foothill.npu; foothill.npu.install()"],
        ["-m", "foothill.npu", "test_nothing.py"],
        ["-m", "pytest", "--npu-soc=ascend910b"],
    ):
        status, output = python(*way_in)
        assert status != 0 and "Foothill does not shadow it" in output


def test_a_script_runs_as_under_python(write, python):
    write("app/project.py", PROJECT)
    write(
        "app/main.py",
        """
        import sys, torch, project

        print(__name__, sys.argv, torch.npu.get_device_name(), project.quantize())
        print(torch.empty(1, device="npu").item())
        sys.exit(3)
        """,
    )
    command = "-m", "foothill.npu", "--soc", "ascend950", "--poison", "app/main.py", "--soc", "-h"
    printed = "__main__ ['app/main.py', '--soc', '-h'] Ascend950 [[32, -127]]\nnan\n"
    assert python(*command) == (3, printed)


def test_code_runs_as_under_python(python):
    code = (
        "import sys, torch; print(sys.argv, torch.npu.device_count(), *torch.npu.mem_get_info(2))"
    )
    command = "-m", "foothill.npu", "--devices", "3", "--memory", "1.5kB", "-c", code, "--x"
    assert python(*command) == (0, "['-c', '--x'] 3 1500 1500\n")


def test_a_module_runs_its_own_tests(write, python):
    write(
        "suite.py",
        """
        import torch
        from torch_npu.testing.testcase import TestCase, run_tests

        class Suite(TestCase):
            def test_passes(self):
                self.assertEqual(torch.ones(2).npu() * 2, torch.tensor([2.0, 2.0]))

            def test_fails(self):
                self.assertEqual(torch.ones(2).npu(), torch.zeros(2))

        if __name__ == "__main__":
            run_tests()
        """,
    )
    status, output = python("-m", "foothill.npu", "-m", "suite")
    assert status == 1 and "Ran 2 tests" in output and "FAILED (failures=1)" in output


@pytest.mark.parametrize(
    "arguments, status, message",
    [
        (["foothill.npu", "absent.py"], 2, "there is no script absent.py"),
        (["foothill.npu", sys.executable, "a.py"], 2, "with no `python` before it"),
        (["foothill.npu", "--soc", "h100", "-m", "this"], 2, "soc must be one of"),
        (["pytest", "--npu-soc=h100"], 4, "soc must be one of"),
        (["pytest", "--npu-poison"], 4, "need --npu-soc"),
    ],
)
def test_a_bad_command_line_is_explained(python, arguments, status, message):
    got, output = python("-m", *arguments)
    assert got == status and message in output and "Traceback" not in output


def test_the_plugin_does_nothing_unless_asked(write, python):
    write(
        "test_idle.py",
        """
        import importlib.util, sys

        def test_idle():
            assert "foothill.npu._pytest" in sys.modules and "torch" not in sys.modules
            assert importlib.util.find_spec("torch_npu") is None
        """,
    )
    status, output = python("-m", "pytest")
    assert status == 0 and "1 passed" in output and "torch_npu" not in output


def test_the_plugin_serves_a_conftest_that_imports_torch_npu(write, python):
    write("project.py", PROJECT)
    write("conftest.py", "import project\nassert project.quantize() == [[32, -127]]")
    write(
        "test_chip.py",
        """
        import pytest, torch

        def test():
            assert (torch.npu.get_soc_version(), torch.npu.device_count()) == (260, 2)
            with pytest.raises(torch.OutOfMemoryError):
                torch.empty(2**20, device="npu")
        """,
    )
    flags = "--npu-soc", "ascend950", "--npu-devices=2", "--npu-memory=1MiB", "--npu-strict"
    status, output = python("-m", "pytest", *flags)
    assert status == 0 and "1 passed" in output and "Foothill as ascend950 on cpu" in output


def test_the_plugin_binds_real_operators_over_stubs(write, python):
    write("project.py", PROJECT)
    write("tests/unit/conftest.py", STUBS)
    write(
        "tests/unit/test_project.py",
        """
        from unittest.mock import patch

        import project, torch, torch_npu
        from torch_npu import npu_dynamic_quant

        def test_numbers_are_real():
            assert project.quantize() == [[32, -127]]
            assert npu_dynamic_quant(torch.ones(1, 2).half().npu())[0].tolist() == [[127, 127]]
            assert torch.npu.is_available() and torch_npu.npu.get_soc_version() == 220

        def test_other_stubs_stay():
            assert torch_npu.npu_nms_rotated() == "canned"

        def test_operators_can_be_patched():
            with patch("torch_npu.npu_dynamic_quant", return_value=[torch.zeros(1)]):
                assert project.quantize() == [0]
            with patch("torch.ops.npu.npu_dynamic_quant"), patch("torch.npu.current_stream"):
                assert torch.ops.npu.npu_dynamic_quant() is not torch.npu.current_stream()
            assert project.quantize() == [[32, -127]]
        """,
    )
    status, output = python("-m", "pytest", "--npu-soc=ascend910b")
    assert status == 0 and "3 passed" in output, output
