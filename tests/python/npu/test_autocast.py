"""Autocast, and the cast to float64."""

import pytest
import torch
from torch import nn
from torch.nn import functional as F

import foothill
import foothill.npu
from support import cases

HALF, FULL = "half", "full"


@cases("dtype", [torch.float16, torch.bfloat16])
@pytest.mark.parametrize(
    "code, result",
    [
        ("full @ full", HALF),
        ("F.linear(full, half, full[0])", HALF),
        ("F.conv1d(full[None], full[..., None])", HALF),
        ("torch.einsum('ij,jk', [full, half])", HALF),
        ("F.scaled_dot_product_attention(full[None], half[None], full[None])", HALF),
        ("half.exp()", FULL),
        ("half ** 2", FULL),
        ("F.layer_norm(half, (4,))", FULL),
        ("F.mse_loss(half, half)", FULL),
        ("torch.ops.aten.norm(half, 2)", FULL),
        ("half.softmax(0)", FULL),
        ("half.sum()", FULL),
        ("half.sum(0, dtype=half.dtype)", HALF),
        ("torch.addcmul(half, half, full)", FULL),
        ("torch.dot(half[0], half[1])", HALF),
        ("half.relu() + half", HALF),
        ("full.relu()", FULL),
        # CUDA's lists have these two, and torch_npu's do not.
        ("F.interpolate(half[None], scale_factor=2)", HALF),
        ("torch.linalg.vecdot(full, full)", FULL),
    ],
)
def test_the_dtype_of_a_result(code, result, dtype):
    full = torch.rand(4, 4, device="npu")
    with torch.autocast("npu", dtype):
        y = eval(code, {**globals(), "full": full, "half": full.to(dtype)})
    assert y.dtype == (dtype if result == HALF else torch.float32)


def test_integers_and_the_host_are_left_alone():
    with torch.autocast("npu"):
        assert torch.ones(3, dtype=torch.int32).npu().sum().dtype == torch.int64
        assert (torch.ones(2, 2) @ torch.ones(2, 2)).dtype == torch.float32


def test_autocast_of_the_cpu_does_not_reach_the_npu():
    x = torch.rand(4, 4, generator=torch.Generator().manual_seed(0))
    with torch.autocast("cpu"):
        results = x.npu() @ x.npu(), torch.linalg.matrix_exp(x.npu())
    assert results[0].cpu().equal(x @ x) and results[1].cpu().equal(torch.linalg.matrix_exp(x))


def test_gradients_are_those_of_casting_by_hand():
    torch.manual_seed(0)
    layer, x = nn.Linear(8, 8, bias=False), torch.randn(3, 8)
    F.linear(x.bfloat16(), layer.weight.bfloat16()).float().square().sum().backward()
    expected, layer.weight.grad = layer.weight.grad, None
    with torch.autocast("npu", torch.bfloat16):
        loss = (layer.npu()(x.npu()) ** 2).sum()
    loss.backward()
    assert layer.weight.grad.cpu().equal(expected)


def test_cross_entropy_of_probabilities_is_refused():
    x = torch.rand(3, device="npu")
    with torch.autocast("npu"), pytest.raises(RuntimeError, match="BCEWithLogitsLoss"):
        F.binary_cross_entropy(x, x)


@cases("strict, dtype", [(False, torch.float64), (True, torch.float32)])
def test_a_cast_to_float64_warns(strict, dtype):
    foothill.npu.install(strict=strict)
    with pytest.warns(foothill.SocWarning, match="float64 gives float32") as caught:
        assert torch.ones(1).npu().double().dtype == dtype
    assert caught[0].filename == __file__


@pytest.mark.filterwarnings("error")
def test_float64_may_come_from_the_host_and_go_to_it():
    foothill.npu.install(strict=True)
    assert torch.ones(1).double().npu().dtype == torch.float64
    assert torch.ones(1).npu().to("cpu", torch.float64).dtype == torch.float64
    assert "0.5000" in repr(torch.tensor([0.5]).npu())


def test_a_module_is_cast_as_a_tensor_is():
    foothill.npu.install(strict=True)
    with pytest.warns(foothill.SocWarning, match="a cast to float64 gives float32"):
        assert torch.nn.Linear(2, 2).npu().double().weight.dtype == torch.float32


def test_printing_runs_nothing_that_a_chip_refuses():
    foothill.npu.install("ascend310p", strict=True)
    x = torch.tensor([0.5], dtype=torch.bfloat16).npu()
    assert repr(x) == "tensor([0.5000], device='npu:0', dtype=torch.bfloat16)"
