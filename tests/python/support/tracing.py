"""Torch's compiler and its jit tracer, as the tests use them."""

import torch
from torch.jit._trace import trace  # torch 2.16 has dropped the public name, but not the tracer


def compiled(function, backend="aot_eager"):
    return torch.compile(function, fullgraph=True, dynamic=True, backend=backend)


def jit_trace(function, *example):
    return trace(function, example, check_trace=False)
