"""How the device is compiled and cached. A script plays the compiler, to count its calls."""

import shutil
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import torch

from foothill.npu import _build
from npu.launching import STAND_IN, launch

COMPILER = """
import pathlib, sys, time

with open(pathlib.Path(__file__).with_name("calls"), "a") as calls:
    calls.write("called\\n")
output = pathlib.Path(sys.argv[sys.argv.index("-o") + 1])
output.write_text("half")
time.sleep(0.2)
if "--fail" in sys.argv:
    sys.exit("error: out of luck")
output.write_text("whole")
"""


@pytest.fixture
def compiler(tmp_path, monkeypatch):
    (tmp_path / "compiler.py").write_text(COMPILER)
    monkeypatch.setenv("CXX", command := f"{sys.executable} {tmp_path / 'compiler.py'}")
    return command


def test_of_many_at_once_one_compiles_and_says_so(compiler, tmp_path, capsys):
    with ThreadPoolExecutor(4) as pool:
        modules = pool.map(lambda _: _build.build(tmp_path / "cache").read_text(), range(4))
    assert list(modules) == ["whole"] * 4 and (tmp_path / "calls").read_text() == "called\n"
    assert capsys.readouterr().err.count("compiling the npu device for torch") == 1


def test_a_failure_is_shown_and_is_not_cached(compiler, tmp_path, monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(RuntimeError, match="error: out of luck"):
        patch.setenv("CXX", f"{compiler} --fail")
        _build.build(tmp_path)
    assert _build.build(tmp_path).read_text() == "whole"


def test_another_source_or_torch_is_compiled_afresh(compiler, tmp_path, monkeypatch):
    modules = {_build.build(tmp_path)}
    monkeypatch.setattr(_build, "SOURCES", shutil.copytree(_build.SOURCES, tmp_path / "moved"))
    assert {_build.build(tmp_path)} == modules
    (tmp_path / "moved/device.h").write_text("")
    modules.add(_build.build(tmp_path))
    monkeypatch.setattr(torch.version, "git_version", "another")
    assert len(modules | {_build.build(tmp_path)}) == 3


def test_a_missing_compiler_is_named(tmp_path, monkeypatch):
    monkeypatch.setenv("CXX", "absent++")
    with pytest.raises(RuntimeError, match=r"there is no absent\+\+\. .* `foothill npu build`"):
        _build.build(tmp_path)


def test_a_folder_that_cannot_be_made_is_named(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(RuntimeError, match=r"cannot be built in .*file/cache .*FOOTHILL_CACHE_DIR"):
        _build.build(tmp_path / "file/cache")


def test_a_copy_of_what_the_command_built_needs_no_compiler(tmp_path):
    built = launch(Path(sys.executable).with_name("foothill"), "npu", "build").splitlines()[-1]
    shutil.copy(built, tmp_path)
    code = "import torch; print(torch.ones(1).npu() + 1)"
    output = launch(*STAND_IN, "-c", code, FOOTHILL_CACHE_DIR=str(tmp_path), CXX="absent++")
    assert output == "tensor([2.], device='npu:0')\n"
