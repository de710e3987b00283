"""Tensors, and calls of torch_npu's operators on npu copies of them."""

import torch
from torch.utils._pytree import tree_map_only

import support
from support import F32, map_arrays
from support.tensors import to_torch


def signed(shape, dtype, seed=0):
    return to_torch(support.signed(shape, dtype, seed))


def factors(*shape, dtype=F32, seed=0):
    return to_torch(support.factors(*shape, dtype=dtype, seed=seed))


def on_npu(value):
    return tree_map_only(torch.Tensor, lambda tensor: tensor.npu(), map_arrays(to_torch, value))


def find(name):
    namespace, _, name = name.rpartition(".")
    return getattr(getattr(torch.ops, namespace or "npu"), name)


def run(name, /, *args, **kwargs):
    """Calls an operator on npu copies of its operands, and brings the result back."""
    result = find(name)(*on_npu(args), **on_npu(kwargs))
    assert all(y.device.type == "npu" for y in support.members(result) if not isinstance(y, int))
    return tree_map_only(torch.Tensor, torch.Tensor.cpu, result)


def assert_equal(got, want):
    torch.testing.assert_close(got, want, rtol=0, atol=0)
