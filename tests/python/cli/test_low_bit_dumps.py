"""Dumps of the low-bit products, whose sums cancel and whose inputs are bytes."""

import numpy as np
import pytest

from foothill._cli import main
from support import F16, F32, I8, cases, signed


def test_a_product_that_was_summed_in_another_order_passes(check):
    random = np.random.default_rng(0)
    x = random.normal(size=(64, 4096)).astype(F16)
    args = dict(x=x, weight=signed((4096, 512), I8), scale=F16([2**-7]))
    exact = x.astype(float) @ args["weight"] * 2**-7
    assert check("weight_quant_matmul", args, dict(y=exact.astype(F16)))["pass"]
    assert not check("weight_quant_matmul", args, dict(y=exact.astype(F16)), "--ulps=1")["pass"]

    lost_term = exact - np.outer(x[:, -1].astype(float), args["weight"][-1]) * 2**-7
    assert not check("weight_quant_matmul", args, dict(y=lost_term.astype(F16)))["pass"]


@pytest.fixture
def files():
    np.full((2, 2), 0x42, np.uint8).tofile("codes.bin")  # 1 and 2 in e2m1
    np.save("values.npy", I8([[1, -2], [7, -8]]))
    np.save("x.npy", np.ones((1, 2), F16))
    np.save("half.npy", F16([1]))
    np.save("single.npy", F32([1]))


WEIGHT_ONLY = "weight_quant_matmul --x x.npy --scale half.npy --weight "


def test_a_file_names_the_format_of_its_bytes(files):
    assert main(f"run {WEIGHT_ONLY}codes.bin:float4_e2m1[2,4] --y y.npy".split()) == 0
    assert np.load("y.npy").tolist() == [[2, 4, 2, 4]]


@cases(
    "command, message",
    [
        (WEIGHT_ONLY + "codes.bin:int4[2,4] --weight-format float4_e2m1", "holds int4"),
        (WEIGHT_ONLY + "values.npy:int4", "two in each byte"),
        ("anti_quant --x codes.bin:int4[2,4] --scale single.npy", "read as hifloat8"),
    ],
)
def test_bytes_are_never_read_as_another_format(files, capsys, command, message):
    assert main(f"run {command} --y y.npy".split()) == 1
    assert message in capsys.readouterr().err
