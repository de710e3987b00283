"""torch_npu.contrib.transfer_to_npu, in fresh interpreters, since nothing undoes it."""

import pytest
import torch

from foothill.npu._settings import settings
from npu.launching import SCRIPTS, STAND_IN, launch


def test_the_quick_start_learns_in_mixed_precision(tmp_path):
    output = launch(*STAND_IN, "--strict", SCRIPTS / "quick_start.py", folder=tmp_path)
    assert "npu:0 torch.float16 torch.float32 64\n" in output


def test_calls_written_for_cuda(tmp_path):
    output = launch(*STAND_IN, "--devices=2", SCRIPTS / "cuda_calls.py", folder=tmp_path)
    assert "Ran 13 tests" in output


def test_it_is_refused_while_foothill_needs_cuda(monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(RuntimeError, match='with device="cpu"'):
        patch.setattr(settings, "device", torch.device("cuda:0"))
        from torch_npu.contrib import transfer_to_npu  # noqa: F401
    assert torch.cuda.device_count is not torch.npu.device_count
