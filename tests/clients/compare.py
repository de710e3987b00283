"""Compares a model on the npu with itself in float32 on the CPU."""

import contextlib

import torch


@contextlib.contextmanager
def reaching(*operators):
    """Checks that a library took its NPU branch, and did not go round these operators."""
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CPU]) as profiler:
        yield
    assert {f"npu::{name}" for name in operators} <= {event.name for event in profiler.events()}


def relative_error(got, want):
    return float((got.detach().cpu().float() - want.detach()).norm() / want.detach().norm())


def gradients(model):
    return torch.cat([p.grad.flatten().cpu() for p in model.parameters() if p.grad is not None])
