"""Runs the programs in scripts/ in fresh interpreters, which reach no network."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

SCRIPTS = Path(__file__).with_name("scripts")
STAND_IN = sys.executable, "-m", "foothill.npu"
TORCHRUN = "-m", "torch.distributed.run"
TWO_RANKS = "--nproc-per-node=2", "--master-addr=127.0.0.1", "--master-port=29500"


def start(*command, folder=None, **variables):
    inherited = {name: value for name, value in os.environ.items() if name != "FOOTHILL_NPU"}
    return subprocess.Popen(
        command,
        cwd=folder,
        env=inherited | {"GLOO_SOCKET_IFNAME": "lo", "HF_HUB_OFFLINE": "1"} | variables,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )


def finish(process, may_warn=False):
    """Returns all that a process has printed. It must succeed, by default with no SocWarning."""
    try:
        output, _ = process.communicate(timeout=300)
    finally:
        process.terminate()
    assert process.returncode == 0 and (may_warn or "SocWarning" not in output), output
    return output


def launch(*command, may_warn=False, **options):
    return finish(start(*command, **options), may_warn)


def launch_on_loopback(*command, **options):
    """torch's rendezvous listens on every interface, so it gets a network that has only `lo`."""
    alone = "unshare", "--net", "--map-root-user", "sh", "-c", 'ip link set lo up && exec "$@"', "-"
    if subprocess.run([*alone, "true"], check=False).returncode != 0:
        pytest.skip("a network namespace needs iproute2 and the right to make one")
    return launch(*alone, *command, **options)
