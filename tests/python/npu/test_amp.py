"""torch.npu.amp."""

import math

import pytest
import torch

pytestmark = pytest.mark.filterwarnings("error::foothill.SocWarning")


@pytest.fixture
def amp():
    from torch_npu.npu import amp

    return amp


def descend(scaler, slopes, optimizer=torch.optim.SGD, dtype=torch.float32):
    """Returns the weight and the scale after a step down each slope."""
    weight = torch.zeros(1, dtype=dtype, device="npu", requires_grad=True)
    optimizer, history = optimizer([weight], lr=1), []
    for slope in slopes:
        optimizer.zero_grad()
        scaler.scale(weight.float().sum() * slope).backward()
        scaler.step(optimizer)
        scaler.update()
        history.append((weight.item(), scaler.get_scale()))
    return history


def test_autocast_takes_enabled_first_and_defaults_to_float16(amp):
    x = torch.ones(2, 2).npu()
    with amp.autocast():
        assert (x @ x).dtype == torch.float16 and torch.npu.is_autocast_enabled()
        with amp.autocast(False):
            assert (x @ x).dtype == torch.float32
    assert amp.autocast(dtype=torch.bfloat16)(torch.mm)(x, x).dtype == torch.bfloat16
    assert not torch.npu.is_autocast_enabled()


def test_autocast_can_be_switched_by_hand(amp):
    x = torch.ones(2, 2).npu()
    with amp.autocast(False):  # which puts the state back
        torch.npu.set_autocast_enabled(True)
        torch.npu.set_autocast_dtype(torch.bfloat16)
        assert (x @ x).dtype == torch.npu.get_autocast_dtype() == torch.bfloat16


@pytest.mark.parametrize("dtype", [None, torch.float32])
def test_a_custom_function_has_one_precision_in_both_passes(amp, dtype):
    seen, decorate = [], amp.custom_fwd(cast_inputs=dtype) if dtype else amp.custom_fwd

    class Square(torch.autograd.Function):
        @staticmethod
        @decorate
        def forward(context, x):
            seen.append((x @ x).dtype)
            return x.clone()

        @staticmethod
        @amp.custom_bwd
        def backward(context, grad):
            seen.append((grad.float() @ grad.float()).dtype)
            return grad

    with amp.autocast():
        y = Square.apply(torch.ones(1, 1, dtype=torch.half, device="npu", requires_grad=True))
    y.backward()
    assert seen == [dtype or torch.float16] * 2


def test_a_dynamic_scaler_skips_an_overflow(amp):
    history = descend(amp.GradScaler(8, growth_interval=2), [1, math.inf, 2, 3])
    assert history == [(-1, 8), (-1, 4), (-3, 4), (-6, 8)]


def test_a_static_scaler_takes_every_step(amp):
    history = descend(amp.GradScaler(8, growth_interval=1, dynamic=False), [1, 2, math.inf])
    assert history == [(-1, 8), (-3, 8), (-math.inf, 8)]


def test_a_disabled_scaler_does_nothing(amp):
    scaler = amp.GradScaler(enabled=False, dynamic=False)
    assert descend(scaler, [1, 2]) == [(-1, 1), (-3, 1)] and scaler.state_dict() == {}


def test_only_a_fused_optimizer_may_have_float16_gradients(amp):
    from torch_npu.optim import NpuFusedSGD

    assert descend(amp.GradScaler(8), [3], NpuFusedSGD, torch.float16) == [(-3, 8)]
    with pytest.raises(ValueError, match="FP16 gradients"):
        descend(amp.GradScaler(8), [3], torch.optim.SGD, torch.float16)


def test_gradients_are_unscaled_once(amp):
    weight = torch.zeros(1, device="npu", requires_grad=True)
    scaler, optimizer = amp.GradScaler(), torch.optim.SGD([weight], lr=1)
    scaler.scale(weight * 3).backward()
    scaler.unscale_(optimizer)
    with pytest.raises(RuntimeError, match="already"):
        scaler.unscale_(optimizer)
    scaler.step(optimizer)
    assert (weight.grad.item(), weight.item()) == (3, -3)


def test_the_state_dict_says_whether_it_is_dynamic(amp):
    scaler = amp.GradScaler()
    scaler.load_state_dict(amp.GradScaler(4, dynamic=False).state_dict())
    assert descend(scaler, [math.inf]) == [(-math.inf, 4)]


def test_bad_arguments_are_named(amp):
    with pytest.raises(ValueError, match="growth_factor must be above 1"):
        amp.GradScaler(growth_factor=1)
    with pytest.raises(ValueError, match="backoff_factor must be below 1"):
        amp.GradScaler(backoff_factor=1)
    with pytest.raises(ValueError, match="outputs must be on the npu"):
        amp.GradScaler().scale(torch.ones(1))
