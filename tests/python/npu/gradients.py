"""Autograd through an operator on the npu, against autograd through its formula in float64."""

import torch

from support import F32, members

from .helpers import signed


def gradients(function, inputs, wanted):
    """Those of the first result, weighted at random, for the inputs at the positions `wanted`."""
    inputs = [x.detach().requires_grad_(i in wanted) for i, x in enumerate(inputs)]
    y = members(function(*inputs))[0]
    grad = signed(tuple(y.shape), F32, seed="grad").bfloat16().to(y.device, y.dtype)
    return torch.autograd.grad(y, [inputs[i] for i in wanted], grad)


def assert_gradients(function, formula, *inputs, wanted=None):
    wanted = wanted or range(len(inputs))
    got = gradients(function, [x.npu() for x in inputs], wanted)
    want = gradients(formula, [x.double() for x in inputs], wanted)
    for i, ours, exact in zip(wanted, got, want, strict=True):
        assert (ours.dtype, ours.shape) == (inputs[i].dtype, inputs[i].shape)
        relative = max(torch.finfo(inputs[0].dtype).eps, 1e-6)
        assert (ours.cpu() - exact).abs().max() <= relative * exact.abs().max()
