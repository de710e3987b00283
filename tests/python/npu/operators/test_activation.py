import functools

import pytest
import torch
from torch.nn.functional import gelu, silu

import foothill.npu
import support
from ops import dequant_swiglu_quant
from support import BF16, F32, cases
from support.tensors import to_numpy

from ..calls import SWIGLU
from ..gradients import assert_gradients
from ..helpers import find, run, signed

X, HALF = signed((3, 8), BF16), signed((3, 4), BF16)
CALLS = {
    "npu_dequant_swiglu_quant": SWIGLU,
    "npu_swiglu": dict(self=X),
    "npu_swiglu_backward": dict(grad_output=HALF, self=X),
    "npu_gelu": dict(self=X),
    "npu_gelu_backward": dict(grad_output=X.flip(0), self=X),
    "fast_gelu": dict(self=X),
    "npu_fast_gelu": dict(self=X),
    "npu_fast_gelu_backward": dict(grad=X.flip(0), self=X),
    "npu_geglu": dict(self=X),
    "npu_geglu_grad": dict(grad_output=HALF, self=X, gelu=HALF),
}
REFUSED = [
    ("npu_gelu", "approximate", dict(approximate="sigmoid")),
    ("npu_gelu_backward", "grad_output must have shape", dict(grad_output=HALF)),
    ("npu_geglu", "approximate", dict(approximate=2)),
    ("npu_geglu", "self must be even", dict(dim=0)),
    ("npu_geglu_grad", "gelu", dict(gelu=X)),
    ("npu_swiglu_backward", "grad_output must have shape", dict(grad_output=X)),
    ("npu_dequant_swiglu_quant", "quant_mode", dict(quant_mode=2)),
    ("npu_dequant_swiglu_quant", "swiglu_mode", dict(swiglu_mode=3)),
    ("npu_dequant_swiglu_quant", "glu_alpha", dict(glu_alpha=float("inf"))),
    ("npu_dequant_swiglu_quant", "glu_bias", dict(glu_bias=float("nan"))),
    ("npu_dequant_swiglu_quant", "clamp_limit", dict(clamp_limit=float("inf"))),
    ("npu_dequant_swiglu_quant", "clamp_limit", dict(clamp_limit=0.0)),
    ("npu_dequant_swiglu_quant", "group_index", dict(group_index=torch.tensor([2, 2, 5]))),
    (
        "npu_dequant_swiglu_quant",
        "x must",
        dequant_swiglu_quant.module.call((5, 8), groups=[5], quant_mode=1),
    ),
    ("npu_swiglu", "self", dict(self=signed((3, 7), BF16))),
]

STATIC = dict(quant_scale=support.factors(32), quant_offset=support.signed(32, F32))


@cases(
    ("soc", "args", "theirs", "ours"),
    [
        ("ascend910b", dequant_swiglu_quant.module.call(**STATIC), {}, dict(quant_mode="static")),
        (
            "ascend910b",
            dequant_swiglu_quant.module.call(dtype=BF16, activate_left=True),
            dict(quant_mode=1),
            {},
        ),
        (
            "ascend910b",
            dequant_swiglu_quant.module.call(groups=[1, 0, 4], swiglu_mode=2),
            dict(quant_mode=1),
            {},
        ),
        (
            "ascend950",
            dequant_swiglu_quant.module.call(swiglu_mode=1, glu_bias=0.5),
            dict(quant_mode=1, dst_type=1),
            {},
        ),
        (
            "ascend950",
            dequant_swiglu_quant.module.call(activate_dim=0),
            dict(quant_mode=1, dst_type=297, round_mode=2),
            dict(dst_type="float4_e1m2", round_mode="floor"),
        ),
    ],
)
def test_dequant_swiglu_quant(soc, args, theirs, ours):
    foothill.npu.install(soc)
    tensors = {name: value for name, value in args.items() if name != "quant_mode"}
    got = to_numpy(run("npu_dequant_swiglu_quant", **tensors, **theirs))
    want = dequant_swiglu_quant.oracle(**args | ours)
    dequant_swiglu_quant.assert_close(got, want, ours)


def quick_gelu(x):
    return x * torch.sigmoid(1.702 * x)


def gated(function, dim, gate):
    return lambda x: function(x.chunk(2, dim)[gate]) * x.chunk(2, dim)[1 - gate]


tanh_gelu = functools.partial(gelu, approximate="tanh")


@cases("dtype", [F32, BF16])
@cases(
    "name, options, formula",
    [
        ("npu_swiglu", {}, gated(silu, -1, 0)),
        ("npu_swiglu", dict(dim=0), gated(silu, 0, 0)),
        ("npu_gelu", {}, gelu),
        ("npu_gelu", dict(approximate="tanh"), tanh_gelu),
        ("npu_fast_gelu", {}, quick_gelu),
        ("fast_gelu", {}, quick_gelu),
        ("npu_geglu", {}, gated(tanh_gelu, -1, 1)),
        ("npu_geglu", dict(dim=0, approximate=0, activate_left=True), gated(gelu, 0, 0)),
    ],
)
def test_an_activation_and_its_gradient(name, options, formula, dtype):
    x = signed((4, 50), dtype) / 2
    y, *_ = support.members(run(name, x, **options))
    torch.testing.assert_close(y, formula(x.double()).to(x.dtype))
    assert_gradients(functools.partial(find(name), **options), formula, x)


def test_geglus_second_result_is_the_gelu_and_has_no_gradient():
    _, activated = torch.ops.npu.npu_geglu(X.npu().requires_grad_())
    assert not activated.requires_grad
    torch.testing.assert_close(activated.cpu(), tanh_gelu(X[:, 4:].double()).bfloat16())


def test_a_gradient_of_a_gradient_is_refused():
    x = X.npu().requires_grad_()
    (dx,) = torch.autograd.grad(torch.ops.npu.npu_gelu(x).sum(), x, create_graph=True)
    with pytest.raises(NotImplementedError, match="npu_gelu_backward: the gradient"):
        dx.sum().backward()
