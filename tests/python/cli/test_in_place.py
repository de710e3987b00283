"""The command, for mutated inputs, optional outputs and list attributes, and its help."""

import json
import shlex
from pathlib import Path

import numpy as np
import pytest

import foothill
from foothill import _registry
from foothill._cli import main

SCATTER = "scatter_pa_kv_cache --inputs in.npz"
NORM = "add_rms_norm_dynamic_quant --inputs in.npz"


@pytest.fixture
def command(capsys, monkeypatch, tmp_path):
    """Runs a command line in an empty folder, and returns its status and its output on one line."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "1000")

    def command(line):
        try:
            status = main(shlex.split(line))
        except SystemExit as stop:
            status = stop.code
        return status, " ".join("".join(capsys.readouterr()).split())

    return command


def save_inputs(**shapes):
    rng = np.random.default_rng(0)
    inputs = {name: rng.standard_normal(shape).astype(np.float16) for name, shape in shapes.items()}
    np.savez("in.npz", **inputs)
    return inputs


@pytest.fixture
def caches(command):
    """Saves the inputs of a scatter, and returns what the caches hold after it."""
    tokens, cache = (2, 2, 8), (3, 4, 2, 8)
    inputs = save_inputs(key=tokens, value=tokens, key_cache=cache, value_cache=cache)
    np.savez("in.npz", **inputs, slot_mapping=np.int32([6, 1]))
    for name in "key", "value":
        inputs[f"{name}_cache"][[1, 0], [2, 1]] = inputs[name]
    return {f"updated_{name}": inputs[name] for name in ("key_cache", "value_cache")}


@pytest.fixture
def norm_inputs(command):
    return save_inputs(x1=(4, 32), x2=(4, 32), gamma=32)


def test_run_writes_the_updated_caches_and_leaves_its_inputs(command, caches):
    np.save("k.npy", np.load("in.npz")["key_cache"])
    before = Path("in.npz").read_bytes(), Path("k.npy").read_bytes()
    assert command(f"run {SCATTER} --key-cache k.npy --outputs out.npz")[0] == 0
    np.testing.assert_equal(dict(np.load("out.npz")), caches)

    status, text = command(f"run {SCATTER} --key-cache k.npy --updated-key-cache k.npy")
    assert status == 1 and "is an input" in text
    assert (Path("in.npz").read_bytes(), Path("k.npy").read_bytes()) == before


def test_check_compares_all_of_each_cache_exactly(command, caches):
    np.savez("dump.npz", **caches)
    assert command(f"check {SCATTER} --outputs dump.npz")[0] == 0

    caches["updated_value_cache"].view(np.uint16)[2, 3, 1, 7] += 1  # in a slot that is not written
    np.savez("dump.npz", **caches)
    status, text = command(f"check {SCATTER} --outputs dump.npz --json")
    assert (status, json.loads(text)["failed"]) == (1, ["updated_value_cache"])


@pytest.mark.parametrize("verb", ["run", "check"])
def test_a_missing_result_is_asked_for_by_its_flag(command, caches, verb):
    assert "--updated-key-cache" in command(f"{verb} {SCATTER}")[1]


@pytest.mark.parametrize(("dst_type", "unit"), [("int8", "int8"), ("int4", "int4"), (3, "int4")])
def test_the_first_output_may_be_absent(command, norm_inputs, dst_type, unit):
    call = f"{NORM} --output-mask 0,1 --dst-type {dst_type}"
    assert command(f"run {call} --outputs out.npz")[0] == 0
    outputs = dict(np.load("out.npz"))
    assert list(outputs) == ["y2", "x", "scale2"]

    outputs["y2"].view(np.uint8)[-1, -1] ^= 0x40
    np.savez("out.npz", **outputs)
    status, text = command(f"check {call} --outputs out.npz")
    assert status == 1 and f"y2, {unit}[4, 32]: FAILS, 1 of 128 differ" in text


def test_a_saved_tuple_may_have_none_or_0d_tensors_for_absent_outputs(command, norm_inputs):
    import torch

    results = foothill.add_rms_norm_dynamic_quant(**norm_inputs, output_mask=[0, 1])
    for absent in None, torch.tensor(0):
        torch.save([absent if y is None else torch.from_numpy(y) for y in results], "dump.pt")
        assert command(f"check {NORM} --output-mask '[False, True]' --outputs dump.pt")[0] == 0
    assert "makes no y2" in command(f"check {NORM} --outputs dump.pt")[1]


@pytest.mark.parametrize("op", _registry.definitions().values(), ids=lambda op: op.name)
def test_help_has_the_descriptions(command, op):
    for line in "run {} --help", "check {} --help", "explain {} --help", "ops {}":
        described = op.inputs + op.attributes + ([] if "explain" in line else op.outputs)
        status, text = command(line.format(op.name))
        assert status == 0
        for doc in op.description, *(each.doc for each in described):
            assert "".join(doc.split()) in text.replace(" ", "")


def test_torch_npus_name_implies_its_default_layout():
    for name, mode in ("scatter_pa_kv_cache", "plain"), ("npu_scatter_pa_kv_cache", "nz"):
        assert [each.default for each in _registry.find(name).attributes] == [mode]
