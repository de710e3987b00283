"""Child processes, and the hccl back end of torch.distributed."""

import os
import shutil
import subprocess
import sys
import warnings
from pathlib import Path

import pytest
import torch

import foothill.npu
from npu.launching import (
    SCRIPTS,
    STAND_IN,
    TORCHRUN,
    TWO_RANKS,
    finish,
    launch,
    launch_on_loopback,
    start,
)


def test_every_kind_of_child_inherits_the_stand_in():
    output = launch(*STAND_IN, "--soc=ascend950", "--devices=2", SCRIPTS / "children.py")
    assert output.splitlines()[-5:] == [
        "fork Ascend950 2",
        "forkserver Ascend950 2",
        "spawn Ascend950 2",
        "mp.spawn Ascend950 2 npu:1 [[32, -127]] [[9, 9], [-1, 4]]",
        "subprocess Ascend950",
    ]


def test_with_nothing_to_inherit_torch_is_left_alone():
    code = "import sys, torch; print(hasattr(torch, 'npu'), 'foothill' in sys.modules)"
    assert launch(sys.executable, "-c", code) == "False False\n"


@pytest.mark.parametrize("strict, outcome", [(False, "SocWarning"), (True, "RuntimeError")])
def test_a_forked_child_may_not_use_the_npu_after_its_parent(strict, outcome):
    foothill.npu.install(strict=strict)
    x = torch.ones(2).npu()
    reading, writing = os.pipe()
    if (child := os.fork()) == 0:
        try:
            warnings.simplefilter("error")
            x + x
        except Exception as error:
            os.write(writing, f"{type(error).__name__}: {error}".encode())
        finally:
            os._exit(0)
    os.close(writing)
    os.waitpid(child, 0)
    with open(reading) as pipe:
        report = pipe.read()
    assert report.startswith(outcome) and "fork" in report


def test_collectives_with_torchrun_inside():
    torchrun = Path(sys.executable).with_name("torchrun"), *TWO_RANKS
    output = launch_on_loopback(*STAND_IN, "--devices=2", *torchrun, SCRIPTS / "collectives.py")
    assert output.count("Ran 20 tests") == 2


def test_ddp_with_torchrun_outside():
    each_rank = *STAND_IN[1:], "--devices=2", "--strict", SCRIPTS / "ddp.py"
    output = launch_on_loopback(sys.executable, *TORCHRUN, *TWO_RANKS, *each_rank)
    assert "rank 0 trained on npu:0" in output and "rank 1 trained on npu:1" in output


@pytest.fixture
def two_hosts():
    """Two network namespaces, at 10.0.0.1 and 10.0.0.2, with a link called eth0 between them."""
    if os.geteuid() != 0 or shutil.which("ip") is None:
        pytest.skip("network namespaces need root and iproute2")
    first, second = hosts = [f"foothill-{os.getpid()}-{i}" for i in range(2)]
    commands = [f"netns add {host}" for host in hosts]
    commands += [f"link add eth0 netns {first} type veth peer name eth0 netns {second}"]
    for number, host in enumerate(hosts, 1):
        commands += [f"-n {host} address add 10.0.0.{number}/24 dev eth0"]
        commands += [f"-n {host} link set {link} up" for link in ("eth0", "lo")]
    try:
        for command in commands:
            subprocess.run(["ip", *command.split()], check=True)
        yield hosts
    finally:
        for host in hosts:
            subprocess.run(["ip", "netns", "delete", host], check=False)


@pytest.mark.parametrize(
    "script", ["ddp.py", pytest.param("collectives.py", marks=pytest.mark.exhaustive)]
)
def test_ranks_on_two_hosts(two_hosts, script):
    world = {"MASTER_ADDR": "10.0.0.1", "MASTER_PORT": "29500", "WORLD_SIZE": "2"}
    world |= {"LOCAL_RANK": "0", "GLOO_SOCKET_IFNAME": "eth0"}
    ranks = [
        start("ip", "netns", "exec", host, *STAND_IN, SCRIPTS / script, RANK=str(rank), **world)
        for rank, host in enumerate(two_hosts)
    ]
    for rank in ranks:
        output = finish(rank)
        assert "Ran 20 tests" in output or "trained on npu:0" in output
