"""torch_npu.contrib.transfer_to_npu, in fresh interpreters, since nothing undoes it."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
import torch

from foothill.npu._settings import settings


def run(script, folder, *options):
    command = "-m", "foothill.npu", *options, Path(__file__).parent / "scripts" / script
    done = subprocess.run(
        [sys.executable, *command],
        cwd=folder,
        env=os.environ | {"GLOO_SOCKET_IFNAME": "lo"},
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert done.returncode == 0 and "SocWarning" not in done.stderr, done.stderr
    return done.stdout + done.stderr


def test_the_quick_start_learns_in_mixed_precision(tmp_path):
    assert "npu:0 torch.float16 torch.float32 64\n" in run("quick_start.py", tmp_path, "--strict")


def test_calls_written_for_cuda(tmp_path):
    assert "Ran 13 tests" in run("cuda_calls.py", tmp_path, "--devices", "2")


def test_it_is_refused_while_foothill_needs_cuda(monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(RuntimeError, match='with device="cpu"'):
        patch.setattr(settings, "device", torch.device("cuda:0"))
        from torch_npu.contrib import transfer_to_npu  # noqa: F401
    assert torch.cuda.device_count is not torch.npu.device_count
