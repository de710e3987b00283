"""torch_npu.testing: its assertions must fail when they should."""

import random
import unittest
from math import inf, nan

import numpy as np
import pytest
import torch
from torch import tensor

import foothill.npu


@pytest.fixture
def case():
    from torch_npu.testing.testcase import TestCase

    return TestCase()


def holds(assertion, *arguments, **options):
    try:
        assertion(*arguments, **options)
    except AssertionError:
        return False
    return True


def spoiled(count, value, base=1.0, dtype=torch.float32):
    """A thousand equal values, and the same with a few replaced."""
    x = torch.full((1000,), base, dtype=dtype)
    return x, torch.cat([torch.full((count,), value, dtype=dtype), x[count:]])


@pytest.mark.parametrize(
    "pair, options, expected",
    [
        (spoiled(1, 1.001), {}, False),
        (spoiled(1000, 1.00005), {}, True),
        (spoiled(10, 2), {"prec": 0.01}, True),
        (spoiled(11, 2), {"prec": 0.01}, False),
        (spoiled(1000, 1e6 + 50, base=1e6), {}, True),
        (spoiled(1000, 5e-5, base=0), {}, True),
        (spoiled(1, 2, dtype=torch.float16), {}, True),
        (spoiled(2, 2, dtype=torch.float16), {"prec": 0.5}, False),
        (spoiled(2, 2, dtype=torch.float16), {"prec16": 0.01}, True),
        (spoiled(1, 2, dtype=torch.bfloat16), {}, False),
        (spoiled(1, nan), {}, False),
        (spoiled(1, inf), {}, False),
        (spoiled(1, -128, base=0, dtype=torch.int8), {}, False),
        (spoiled(1, False, base=True, dtype=torch.bool), {"prec": 0.5}, False),
        ((tensor([nan, inf]), tensor([nan, inf])), {}, False),
        ((tensor([1.0]), tensor([[1.0]])), {}, False),
        ((tensor([1.0]), tensor([1.0]).half()), {}, False),
        ((tensor([1.0]), tensor([1.0]).half()), {"auto_trans_dtype": True}, True),
    ],
)
def test_assert_rtol_equal(case, pair, options, expected):
    x, y = pair
    assert holds(case.assertRtolEqual, x, y.npu(), **options) == expected
    assert holds(case.assertRtolEqual, [x, x], (x, y), **options) == expected
    if x.dtype == y.dtype != torch.bfloat16:
        assert holds(case.assertRtolEqual, x.numpy(), y.numpy(), **options) == expected


def test_assert_rtol_equal_on_lists(case):
    assert holds(case.assertRtolEqual, [1, 2], tensor([1, 2], dtype=torch.int8).npu())
    assert not holds(case.assertRtolEqual, tensor([1, 2]).npu(), [1, 3])
    assert not holds(case.assertRtolEqual, [tensor(1)], [tensor(1), tensor(2)])


@pytest.mark.parametrize(
    "x, y, options, expected",
    [
        (tensor([1.0]), tensor([1.000005]), {}, True),
        (tensor([1.0]), tensor([1.0001]), {}, False),
        (tensor([1.0]), tensor([1.5]), {"prec": 0.5}, True),
        (tensor([1.0]), tensor([1.5]), {"prec": "a message"}, False),
        (tensor([1.0]), tensor([1]), {}, True),
        (tensor([1]), tensor([1.5]), {}, False),
        (tensor([1.0]), tensor([1]), {"exact_dtype": True}, False),
        (tensor([1.0]), tensor([1.0, 1.0]), {}, False),
        (tensor([0], dtype=torch.int8), tensor([5], dtype=torch.int8), {}, False),
        (tensor([2**60]), tensor([2**60 + 1]), {}, False),
        (tensor([nan]), tensor([nan]), {}, True),
        (tensor([nan, 1]), tensor([1.0, 1]), {}, False),
        (tensor([inf]), tensor([inf]), {}, False),
        (tensor([inf]), tensor([inf]), {"allow_inf": True}, True),
        (tensor([inf]), tensor([-inf]), {"allow_inf": True}, False),
        (tensor([[3]]), 3, {}, True),
        (tensor([3, 3]), 3, {}, False),
        (tensor([1, 2]), [1, 2], {}, True),
        (torch.Size([2, 3]), (2, 3), {}, True),
        ((2, 3), (2, 3, 1), {}, False),
        ({"a": np.ones(2)}, {"a": torch.ones(2)}, {}, True),
        ({"a": 1}, {"a": 2}, {}, False),
        (torch.int8, torch.int32, {}, False),
        ("ab", "ab", {}, True),
    ],
)
def test_assert_equal(case, x, y, options, expected):
    x = x.npu() if isinstance(x, torch.Tensor) else x
    assert holds(case.assertEqual, x, y, **options) == expected


def test_each_test_starts_from_seed_666(case):
    case.setUp()
    assert random.random() == random.Random(666).random()
    assert torch.rand(2).equal(torch.rand(2, generator=torch.Generator().manual_seed(666)))


@pytest.mark.parametrize(
    "soc, expected",
    [
        ("ascend910b", ["both", "old"]),
        ("ascend950", ["both"]),
        ("ascend310p", []),
        ("ascend910_93", ["both"]),
    ],
)
def test_supported_devices_skips_other_chips(case, soc, expected):
    from torch_npu.testing.common_utils import SupportedDevices

    ran = []

    class Suite(type(case)):
        @SupportedDevices(["Ascend910B"])
        def test_old(self):
            ran.append("old")

        @SupportedDevices(["Ascend910B", "Ascend910_93", "Ascend950"])
        def test_both(self, device="npu"):
            ran.append("both")

    foothill.npu.install(soc)
    result = unittest.defaultTestLoader.loadTestsFromTestCase(Suite).run(unittest.TestResult())
    assert (ran, len(result.skipped), result.errors) == (expected, 2 - len(expected), [])


def test_a_common_tensor_is_on_both_devices(case):
    from torch_npu.testing.common_utils import create_common_tensor, get_npu_device

    cpu, npu = create_common_tensor([np.float16, 2, (3, 4)], 1, 2)
    assert (cpu.dtype, cpu.shape, str(npu.device)) == (torch.float16, (3, 4), get_npu_device())
    assert npu.cpu().equal(cpu) and 1 <= cpu.min() < cpu.max() <= 2


def test_no_test_is_skipped_for_the_version_of_cann(case):
    from torch_npu.testing.common_utils import SkipIfNotGteCANNVersion

    assert SkipIfNotGteCANNVersion("99.0.0")(lambda: "ran")() == "ran"


def test_a_test_that_needs_more_npus_is_skipped():
    from torch_npu.testing.common_distributed import skipIfUnsupportMultiNPU

    assert skipIfUnsupportMultiNPU(1)(lambda: "ran")() == "ran"
    with pytest.raises(unittest.SkipTest):
        skipIfUnsupportMultiNPU(torch.npu.device_count() + 1)(lambda: "ran")()
