"""torch_npu.optim, against torch.optim or a formula in float64."""

import copy
import itertools
import warnings

import numpy as np
import pytest
import torch
from numpy.linalg import norm

import foothill

SHAPES = [(4, 50), (3,), (2, 3, 2)]
STEPS = 5
NAMES = ["Adadelta", "Adam", "AdamP", "AdamW", "BertAdam", "Lamb", "RMSprop", "RMSpropTF", "SGD"]


def fused(name):
    from torch_npu import optim

    return getattr(optim, f"NpuFused{name}")


def draw(seed):
    generator = np.random.default_rng(seed)
    return [generator.normal(size=shape).astype(np.float32).astype(float) for shape in SHAPES]


def parameters(device="npu", dtype=torch.float32):
    return [torch.tensor(w, dtype=dtype).to(device).requires_grad_() for w in draw(0)]


def random_grads(step, weights):
    return draw(step)


def train(optimizer, grads_of=random_grads, steps=range(1, STEPS + 1)):
    params = [param for group in optimizer.param_groups for param in group["params"]]

    def weights():
        return [param.detach().cpu().double().numpy() for param in params]

    for step in steps:
        optimizer.zero_grad()
        grads = [torch.tensor(g).to(params[0].dtype) for g in grads_of(step, weights())]
        torch.autograd.backward(params, [grad.to(params[0].device) for grad in grads])
        optimizer.step()
    return weights()


def follow(formula, grads_of=random_grads):
    """A formula takes a weight, its gradient, all gradients, its own variables and the step."""
    weights, variables = draw(0), [{} for _ in SHAPES]
    for t in range(1, STEPS + 1):
        grads = grads_of(t, weights)
        weights = [
            formula(w, g, grads, v, t) for w, g, v in zip(weights, grads, variables, strict=True)
        ]
    return weights


def assert_close(got, want):
    for each, wanted, first in zip(got, want, draw(0), strict=True):
        np.testing.assert_allclose(each, wanted, rtol=0, atol=2e-6)
        assert np.abs(wanted - first).max() > 1e-3


def moments(v, g, beta1=0.9, beta2=0.999):
    v["m"] = beta1 * v.get("m", 0) + (1 - beta1) * g
    v["s"] = beta2 * v.get("s", 0) + (1 - beta2) * g**2
    return v["m"], v["s"]


@pytest.mark.parametrize(
    "name, options",
    [
        ("SGD", {"lr": 0.1}),
        ("SGD", {"lr": 0.1, "momentum": 0.9, "dampening": 0.3, "weight_decay": 0.1}),
        ("SGD", {"lr": 0.1, "momentum": 0.9, "nesterov": True}),
        ("Adam", {}),
        ("Adam", {"betas": (0.5, 0.6), "eps": 0.1, "weight_decay": 0.1, "amsgrad": True}),
        ("AdamW", {}),
        ("AdamW", {"lr": 0.1, "betas": (0.5, 0.6), "weight_decay": 0.1, "amsgrad": True}),
        ("Adadelta", {}),
        ("Adadelta", {"lr": 0.5, "rho": 0.5, "eps": 0.01, "weight_decay": 0.1}),
        ("RMSprop", {}),
        ("RMSprop", {"alpha": 0.8, "weight_decay": 0.1, "momentum": 0.5, "centered": True}),
    ],
)
def test_an_optimizer_that_torch_has_too(name, options):
    want = train(getattr(torch.optim, name)(parameters("cpu", torch.float64), **options))
    assert_close(train(fused(name)(parameters(), **options)), want)


@pytest.mark.parametrize(
    "centered, decoupled, inside", list(itertools.product([False, True], repeat=3))
)
def test_rmsprop_as_in_tensorflow(centered, decoupled, inside):
    rates = [0.1 / t for t in range(1, STEPS + 1)]  # with one rate, lr_in_momentum changes nothing

    def formula(w, g, grads, v, t):
        w, g = (0.95 * w, g) if decoupled else (w, g + 0.05 * w)
        v["s"] = 0.9 * v.get("s", 1) + 0.1 * g**2
        v["m"] = 0.9 * v.get("m", 0) + 0.1 * g
        step = g / np.sqrt(v["s"] - centered * v["m"] ** 2 + 0.01)
        v["b"] = 0.5 * v.get("b", 0) + step * (rates[t - 1] if inside else 1)
        return w - v["b"] * (1 if inside else rates[t - 1])

    optimizer = fused("RMSpropTF")(
        parameters(), 1, 0.9, 0.01, 0.05, 0.5, centered, decoupled, inside
    )
    for t, rate in enumerate(rates, 1):
        optimizer.param_groups[0]["lr"] = rate
        got = train(optimizer, steps=[t])
    assert_close(got, follow(formula))


@pytest.mark.parametrize("adam, use_global", [(False, False), (True, False), (False, True)])
def test_lamb(adam, use_global):
    def formula(w, g, grads, v, t):
        m, s = moments(v, g / norm([norm(each) for each in grads]) if use_global else g)
        step = m / (np.sqrt(s) + 1e-3) + 0.1 * w
        return w - 0.01 * step * (1 if adam else min(norm(w), 10) / norm(step))

    optimizer = fused("Lamb")(parameters(), 0.01, (0.9, 0.999), 1e-3, 0.1, adam, use_global)
    assert_close(train(optimizer), follow(formula))


@pytest.mark.parametrize(
    "options, shares",
    [
        ({}, [1, 1, 1, 1, 1]),
        ({"t_total": 4}, [0, 0.5, 1, 0.5, 0]),
        ({"t_total": 4, "schedule": "warmup_constant"}, [0, 0.5, 1, 1, 1]),
        ({"t_total": 4, "schedule": "warmup_poly"}, [0, 0.5, 0.5**0.5, 0.5, 0]),
        ({"t_total": 4, "schedule": "warmup_cosine"}, [0, 0.5, 0.5, (1 - 0.5**0.5) / 2, 0]),
    ],
)
def test_bert_adam(options, shares):
    def formula(w, g, grads, v, t):
        m, s = moments(v, g / norm([norm(each) for each in grads]))
        return w - 0.01 * shares[t - 1] * (m / (np.sqrt(s) + 1e-3) + 0.01 * w)

    optimizer = fused("BertAdam")(parameters(), lr=0.01, warmup=0.5, e=1e-3, **options)
    assert_close(train(optimizer), follow(formula))


@pytest.mark.parametrize("nesterov", [False, True])
@pytest.mark.parametrize("invariant", ["nothing", "channels", "layers"])
def test_adamp(invariant, nesterov):
    def tangent(x, w):
        if invariant == "nothing" or w.ndim == 1:
            return x
        axes = tuple(range(invariant == "channels", w.ndim))
        return x - w * (x * w).sum(axes, keepdims=True) / (w * w).sum(axes, keepdims=True)

    def grads_of(step, weights):
        grads = [g + w for g, w in zip(draw(step), weights, strict=True)]
        return [tangent(g, w) for g, w in zip(grads, weights, strict=True)]

    def formula(w, g, grads, v, t):
        m, s = moments(v, g)
        step = (0.9 * m + 0.1 * g if nesterov else m) / (np.sqrt(s / (1 - 0.999**t)) + 1e-8)
        decay = 0.5 if invariant == "nothing" or w.ndim == 1 else 0.05
        return w * (1 - 0.01 * decay) - 0.01 / (1 - 0.9**t) * tangent(step, w)

    options = {"lr": 0.01, "weight_decay": 0.5, "delta": 0.001, "nesterov": nesterov}
    got = train(fused("AdamP")(parameters(), **options), grads_of)
    assert_close(got, follow(formula, grads_of))


@pytest.mark.parametrize("name", NAMES)
def test_training_resumes_from_a_state_dict(name):
    make = fused(name)
    first = make(parameters(), lr=0.1)
    train(first, steps=[1, 2])
    second = make([p.detach().clone().requires_grad_() for p in first.param_groups[0]["params"]], 1)
    second.load_state_dict(copy.deepcopy(first.state_dict()))
    np.testing.assert_equal(train(second, steps=[3]), train(first, steps=[3]))


def test_a_closure_a_scheduler_and_a_parameter_without_a_gradient():
    used, unused = (torch.ones(1, device="npu", requires_grad=True) for _ in range(2))
    optimizer = fused("SGD")([{"params": [used], "lr": 0.5}, {"params": [unused], "lr": 1}])
    scheduler = torch.optim.lr_scheduler.ExponentialLR(optimizer, 0.5)

    def closure():
        optimizer.zero_grad()
        (3 * used).backward()
        return "loss"

    for _ in range(2):
        assert optimizer.step(closure) == "loss"
        scheduler.step()
    assert (used.item(), unused.item()) == (1 - 1.5 - 0.75, 1)


def test_gradients_are_clipped_and_combined():
    params = [torch.ones(1, dtype=d).npu().requires_grad_() for d in (torch.half, torch.float)]
    optimizer = fused("SGD")(params, lr=1)
    assert optimizer.get_combined_grads() == [None, None]
    (params[0] * 48000 + params[1] * 64000).backward()
    assert optimizer.clip_grad_norm_fused_(1e6, float("inf")).item() == 64000
    assert optimizer.clip_grad_norm_fused_(2500).item() == 80000

    single, half = optimizer.get_combined_grads()
    assert (single.item(), half.item()) == (2000, 1500)
    single.fill_(3)
    combined = optimizer.get_combined_params()
    optimizer.step()
    assert [each.item() for each in combined] == [-2, -1499] and params[1].item() == -2


def test_gradients_that_are_made_afresh_get_a_warning():
    model = torch.nn.Linear(1, 1).npu()
    optimizer = fused("AdamW")(model.parameters())

    def step(clear):
        clear()
        model(torch.ones(1).npu()).backward()
        optimizer.step()

    with warnings.catch_warnings():
        warnings.simplefilter("error")
        step(model.zero_grad)
        step(optimizer.zero_grad)
    with pytest.warns(foothill.SocWarning, match="not the tensors of the first step"):
        step(model.zero_grad)
    with pytest.raises(ValueError, match="set_to_none must be False"):
        optimizer.zero_grad(set_to_none=True)


@pytest.mark.parametrize(
    "device, dtype, error, message",
    [
        ("npu", torch.bfloat16, TypeError, "params must be float32 or float16"),
        ("cpu", torch.float32, RuntimeError, "params must be on the npu"),
    ],
)
def test_a_refused_step_moves_no_parameter(device, dtype, error, message):
    params = [torch.ones(1).npu(), torch.ones(1, dtype=dtype, device=device)]
    for param in params:
        param.grad = torch.ones_like(param)
    with pytest.raises(error, match=f"NpuFusedAdamW: {message}"):
        fused("AdamW")(params).step()
    assert params[0].item() == 1


@pytest.mark.parametrize(
    "name, parameter, value",
    [
        ("SGD", "lr", -1),
        ("SGD", "nesterov", True),
        ("Adadelta", "rho", 1.5),
        ("Adam", "betas", (0.9, 1)),
        ("AdamW", "weight_decay", -1),
        ("Lamb", "eps", -1),
        ("RMSprop", "momentum", -1),
        ("RMSpropTF", "alpha", -1),
        ("BertAdam", "b2", 1),
        ("BertAdam", "warmup", 1),
        ("BertAdam", "schedule", "cosine"),
    ],
)
def test_a_bad_argument_is_named(name, parameter, value):
    with pytest.raises(ValueError, match=f"NpuFused{name}: {parameter} must be"):
        fused(name)(parameters(), **{"lr": 0.1, parameter: value})
