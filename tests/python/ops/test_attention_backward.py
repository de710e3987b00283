import numpy as np
import torch

from ops import attention
from ops import attention_backward as op
from support import BF16, F16, F32, I8, I32, assert_same, cases, uniform, wrong
from support.attention import (
    assert_within_bounds,
    backward,
    draw_shared,
    operands,
    shared_faults,
    totals_of,
    values,
)


def oracle(**args):
    return tuple(grad.astype(args["query"].dtype) for grad in backward(args)[0])


def assert_close(got, want, args):
    assert_within_bounds(got, want, *backward(args))


def after_forward(args):
    y, lse = attention(**args)
    return args | dict(y=y, lse=lse, dy=values(y.shape, y.dtype, 5))


SAMPLES = {
    "masked": after_forward(
        operands((2, 5), (2, 67), F16)
        | dict(hide_mask=uniform((2, 1, 5, 67), I8, 0, 1), bias=values((1, 4, 5, 67), F32))
    ),
    "packed": after_forward(
        operands((9,), (12,), BF16, sizes=(32, 32))
        | dict(cu_seqlens_q=I32([0, 5, 8]), cu_seqlens_k=I32([0, 8, 12]), causal=True)
        | dict(seqlens_q=I32([4, 3]), seqlens_k=I32([7, 4]), split_lse=True)
    ),
}
TABLES = ["cu_seqlens_q", "cu_seqlens_k", "seqlens_q", "seqlens_k"]
OTHER_NAMES = ["npu_fusion_attention_grad"]


def draw_call(draw):
    return after_forward(draw_shared(draw))


def faults(args, soc):
    yield from shared_faults(args)
    yield from wrong.longer(args, "y", "lse", "dy")


def growing(view, n):
    rows, one = view("float16", 1, n, 1, 1), view("float16", 1, 1, 1, 1)
    return "query", dict(
        query=rows, key=one, value=one, y=rows, lse=view("float32", 1, 1, n), dy=rows
    )


@cases("split_lse", [False, True])
def test_it_is_the_gradient_that_torch_finds(isa, split_lse):
    bias = values((1, 4, 100, 130), F32)
    args = operands((2, 100), (2, 130), F32) | dict(bias=bias, causal=True, split_lse=split_lse)
    args = after_forward(args)
    leaves = [torch.tensor(args[x]).double().requires_grad_() for x in ("query", "key", "value")]
    q, k, v = (x.transpose(1, 2).repeat_interleave(4 // x.shape[2], dim=1) for x in leaves)
    mask = torch.tensor(bias).double() + torch.full((100, 130), -torch.inf).triu(31)
    y = torch.nn.functional.scaled_dot_product_attention(q, k, v, mask).transpose(1, 2)
    y.backward(torch.tensor(args["dy"]).double())
    for got, leaf in zip(op.check(**args), leaves, strict=True):
        assert abs(got - leaf.grad.numpy()).max() < 3e-6 * leaf.grad.abs().max()


def test_every_head_size(isa):
    for size in 1, 15, 17, 32, 48, 80, 128:
        args = operands((1, 9), (1, 21), BF16, heads=(1, 1), sizes=(size, 130 - size))
        op.check(**after_forward(args))


def test_same_bits_on_any_threads():
    totals = totals_of([150, 0, 70])
    args = operands((220,), (220,), BF16) | dict(cu_seqlens_q=totals, cu_seqlens_k=totals)
    op.check_reproducible(**after_forward(args | dict(causal=True, window_left=80)))


def test_what_is_hidden_or_unused_may_hold_nan_and_gets_zeros(isa):
    args = operands((1, 9), (1, 70), F16) | dict(seqlens_q=I32([8]), seqlens_k=I32([69]))
    hidden = np.zeros((1, 1, 9, 70), bool)
    hidden[..., 3, :] = hidden[..., 5] = True
    args = after_forward(args | dict(hide_mask=hidden))
    want = op.check(**args)
    for name, tokens in dict(query=[3, 8], dy=[3, 8], key=[5, 69], value=[5, 69]).items():
        args[name][0, tokens] = np.nan
    dquery, dkey, dvalue = got = op(**args)
    assert_same(got, want)
    assert not (dquery[0, [3, 8]].any() or dkey[0, [5, 69]].any() or dvalue[0, [5, 69]].any())


@cases("queries, keys", [((0, 3), (0, 4)), ((2, 0), (2, 4)), ((2, 3), (2, 0))])
def test_empty(queries, keys):
    op.check(**after_forward(operands(queries, keys, F16)))
