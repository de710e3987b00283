import subprocess
import sys
from pathlib import Path

EXAMPLE = Path(__file__).parents[3] / "examples" / "moe_layer.py"


def test_the_layer_runs_as_a_script_and_agrees_with_float():
    command = [sys.executable, "-m", "foothill.npu", "--poison", EXAMPLE, "--tokens", "1", "37"]
    lines = subprocess.check_output(command, text=True).splitlines()
    assert lines[0] == "64 experts on an Ascend910B1"
    for line, tokens in zip(lines[1:], [1, 37], strict=True):
        shape, _, error = line.removesuffix("% from float32").partition(" is ")
        assert shape == f"y [{tokens}, 2048]"
        assert 0 < float(error) < 3
