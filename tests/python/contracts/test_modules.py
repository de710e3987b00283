"""Every operator has its module in `ops`, which gives the other suites what they need."""

from pathlib import Path

import ops
from ops import OPERATORS
from ops.every import every_operator, providing
from support import cases, tensor_names


def test_the_modules_are_those_of_the_registry():
    modules = {path.stem for path in Path(ops.__file__).parent.glob("test_*")}
    assert modules == {f"test_{name}" for name in OPERATORS}


@every_operator
def test_a_module_is_complete(op):
    needed = ["oracle", "SAMPLES", "draw_call", "faults"]
    needed += ["growing"] * bool(op.definition.outputs)
    needed += ["assert_close"] * op.is_bounded
    assert [name for name in needed if not getattr(op.module, name, None)] == []


@every_operator
def test_the_samples_use_every_input(op):
    used = {name for args in op.module.SAMPLES.values() for name in tensor_names(args)}
    assert used == {operand.name for operand in op.definition.inputs}


@cases("op", providing("GPU_CALLS"))
def test_the_calls_for_a_gpu_are_right_on_the_cpu(op):
    for args in op.module.GPU_CALLS:
        op.check(**args)
