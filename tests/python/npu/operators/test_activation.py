import torch
from torch.nn.functional import silu

import foothill.npu
import support
from ops import dequant_swiglu_quant
from support import BF16, F32, cases
from support.tensors import to_numpy

from ..calls import SWIGLU
from ..helpers import run, signed

CALLS = {
    "npu_dequant_swiglu_quant": SWIGLU,
    "npu_swiglu": dict(self=signed((3, 8), BF16)),
}
REFUSED = [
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


@cases("dim", [0, -1])
def test_swiglu_activates_the_first_half(dim):
    x = signed((4, 10), F32)
    gate, up = x.chunk(2, dim)
    torch.testing.assert_close(run("npu_swiglu", x, dim), silu(gate) * up)
