import functools
import runpy
import subprocess
import sys
from pathlib import Path

import pytest

import foothill.npu

EXAMPLE = Path(__file__).parents[3] / "examples" / "moe_layer.py"
TOKENS = "--tokens", "1", "37"


def assert_agrees_with_float(printed, experts, width):
    lines = printed.splitlines()
    assert lines[0] == f"{experts} experts on an Ascend910B1"
    for line, tokens in zip(lines[1:], [1, 37], strict=True):
        shape, _, error = line.removesuffix("% from float32").partition(" is ")
        assert shape == f"y [{tokens}, {width}]"
        assert 0 < float(error) < 3


def test_a_small_layer_agrees_with_float(capsys, monkeypatch):
    foothill.npu.install()
    example = runpy.run_path(str(EXAMPLE))
    layer = example["Layer"]
    monkeypatch.setattr(layer, "random", functools.partial(layer.random, 16, 256, 128))
    monkeypatch.setattr(sys, "argv", [str(EXAMPLE), *TOKENS])
    example["main"]()
    assert_agrees_with_float(capsys.readouterr().out, 16, 256)


@pytest.mark.exhaustive
def test_the_whole_layer_runs_as_a_script():
    command = [sys.executable, "-m", "foothill.npu", "--poison", EXAMPLE, *TOKENS]
    assert_agrees_with_float(subprocess.check_output(command, text=True), 64, 2048)
