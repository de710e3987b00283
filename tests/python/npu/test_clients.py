"""What the stand-in does for particular libraries. tests/clients runs the real ones."""

import importlib
import importlib.metadata
import inspect
import sys

import pytest
import torch

import foothill.npu
from foothill.npu._clients import vllm_ascend
from npu.helpers import assert_equal, signed
from support import BF16


@pytest.fixture
def package(tmp_path, monkeypatch):
    """Writes modules that have the names of a library's own."""
    monkeypatch.syspath_prepend(tmp_path)

    def write(sources):
        for name, source in sources.items():
            (path := tmp_path / f"{name}.py").parent.mkdir(parents=True, exist_ok=True)
            path.write_text(source)

    yield write
    for name in [n for n in sys.modules if n.startswith(("mindiesd", "vllm_ascend", "acl"))]:
        del sys.modules[name]


def test_the_distribution_is_reported_with_torchs_version(tmp_path):
    for name in "torch_npu", "torch-npu":
        assert importlib.metadata.version(name) == torch.__version__.partition("+")[0]
    assert importlib.metadata.packages_distributions()["torch_npu"] == ["torch_npu"]
    assert list(importlib.metadata.distributions(path=[str(tmp_path)])) == []


def test_only_the_binary_of_mindiesd_is_skipped(package):
    package({"mindiesd/utils/file_utils": "def check_file_safety(path): raise OSError(path)"})
    file_utils = importlib.import_module("mindiesd.utils.file_utils")
    for function in file_utils.check_file_safety, torch.ops.load_library:
        function("../plugin/libPTAExtensionOPS.so")
        with pytest.raises(OSError, match=r"libother\.so"):
            function("../plugin/libother.so")
    assert "raise OSError" in inspect.getsource(file_utils)


def test_an_operator_of_mindiesd_that_is_lacking_refuses(package):
    package({"mindiesd/layers/register_ops": ""})
    importlib.import_module("mindiesd.layers.register_ops")
    with pytest.raises(
        NotImplementedError, match=r"mindiesd\.adaln is not implemented in Foothill"
    ):
        torch.ops.mindiesd.adaln(torch.ones(1).npu())


def test_vllm_ascend_learns_the_chip_and_never_loads_its_binary(package):
    files = {"__init__": "", "_build_info": "__device_type__ = 'A2'", "vllm_ascend_C": "1 / 0"}
    package({f"vllm_ascend/{name}": source for name, source in files.items()})
    foothill.npu.install("ascend910_93")
    assert importlib.import_module("vllm_ascend._build_info").__device_type__ == "A3"
    importlib.import_module("vllm_ascend.vllm_ascend_C")
    x = torch.ones(1).npu()
    with pytest.raises(NotImplementedError, match="bgmv_expand is not implemented in Foothill"):
        torch.ops._C_ascend.bgmv_expand(x, x, x, x, 0, 1)


def test_slots_follow_the_block_table():
    table, slots = torch.tensor([[7, 2], [5, 9]]).int().npu(), torch.zeros(6).int().npu()
    starts, positions = torch.tensor([0, 3, 4, 99]).int().npu(), torch.tensor([2, 3, 4, 1]).npu()
    kernel = vllm_ascend._SlotMapping()[(3,)]
    kernel(4, 6, starts, positions, table, 2, 4, slots, TOTAL_CP_WORLD_SIZE=1, PAD_ID=-1)
    assert slots.tolist() == [30, 31, 8, 21, -1, -1]


def test_muls_add_rounds_once():
    x, y = signed((3, 40), BF16), signed((3, 40), BF16, seed=1)
    got = vllm_ascend._muls_add(x.npu(), y.npu(), 2.3).cpu()
    assert_equal(got, (x.float() * 2.3 + y.float()).bfloat16())
