import numpy as np
import pytest
import torch
from torch.nn.functional import silu

import foothill.npu
import support
from ops import la_preprocess
from support import BF16, F16, I32, assert_same, cases
from support.tensors import to_numpy

from ..calls import EXPERT_OF_ROW, FUSED, PRODUCT, SWIGLU, TOTALS, W, X
from ..helpers import factors, run, signed

QKV = signed((1, 3, 2, 128), F16)

CALLS = {
    "mindiesd.la_preprocess": dict(query=QKV, key=QKV + 1, value=QKV + 2, align_len=4),
    "_C_ascend.npu_dequant_swiglu_quant": SWIGLU | dict(swiglu_mode=1),
    "_C_ascend.grouped_matmul_swiglu_quant": FUSED,
    "_C_ascend.grouped_matmul_swiglu_quant_weight_nz": FUSED | dict(swiglu_limit=3.0),
    "_C_ascend.grouped_matmul_swiglu_quant_weight_nz_tensor_list": FUSED
    | dict(weight=list(W), weight_scale=list(FUSED["weight_scale"])),
}
REFUSED = [
    ("_C_ascend.grouped_matmul_swiglu_quant", "x_scale", dict(x_scale=factors(4))),
    ("_C_ascend.grouped_matmul_swiglu_quant", "swiglu_limit", dict(swiglu_limit=-1.0)),
    ("_C_ascend.grouped_matmul_swiglu_quant", "weight must", dict(weight=W[..., :63])),
    ("_C_ascend.npu_dequant_swiglu_quant", "swiglu_mode", dict(swiglu_mode=2)),
    ("_C_ascend.npu_dequant_swiglu_quant", "clamp_limit", dict(clamp_limit=-1.0)),
    (
        "_C_ascend.npu_dequant_swiglu_quant",
        "group_index",
        dict(group_index=torch.ones(3).int()),
    ),
    ("mindiesd.la_preprocess", "key", dict(key=QKV[..., :64])),
]
LACKING = [
    ("_C_ascend.grouped_matmul_swiglu_quant", dict(bias=factors(3, 64))),
    ("_C_ascend.grouped_matmul_swiglu_quant", dict(offset=factors(3, 64))),
]


@cases(
    ("name", "options", "codes", "scale"),
    [
        ("_C_ascend.", dict(clamp_limit=10), [-127, 6], 0.23621),
        ("_C_ascend.", dict(clamp_limit=10, group_index=np.array([1])), [-127, 6], 0.23621),
        ("_C_ascend.", {}, [-127, 3], 0.47244),
        ("npu.", dict(clamp_limit=10, glu_alpha=1, glu_bias=0, dst_type=1), [127, -4], 0.078737),
    ],
)
def test_one_name_two_operators(name, options, codes, scale):
    foothill.npu.install("ascend950" if name == "npu." else "ascend910b")
    y, y_scale = run(
        name + "npu_dequant_swiglu_quant",
        I32([[20, 1, -3, 2]]),
        weight_scale=torch.ones(4),
        activation_scale=torch.ones(1),
        quant_mode=1,
        swiglu_mode=1,
        **options,
    )
    assert (y.tolist(), y_scale.item()) == ([codes], pytest.approx(scale, rel=1e-4))


@cases("limit", [0.0, 2.0])
@cases("suffix", ["", "_weight_nz", "_weight_nz_tensor_list"])
def test_grouped_matmul_swiglu_quant(suffix, limit):
    w_scale, x_scale = factors(3, 64) / 5000, factors(5)
    members = list if "list" in suffix else lambda stacked: stacked
    name = "_C_ascend.grouped_matmul_swiglu_quant" + suffix
    weight = torch.ops.npu.npu_format_cast(W.npu(), 29 if "nz" in suffix else 2)
    y, scale, unused = run(
        name, X, members(weight), members(w_scale), x_scale, TOTALS, swiglu_limit=limit
    )

    gate, up = (PRODUCT.double() * w_scale[EXPERT_OF_ROW] * x_scale[:, None]).chunk(2, -1)
    if limit:
        gate, up = gate.clamp(max=limit), up.clamp(-limit, limit)
    want = silu(gate) * up
    want_scale = want.abs().amax(-1) / 127
    torch.testing.assert_close(scale, want_scale.float())
    assert (y - want / want_scale[:, None]).abs().max() < 0.501
    assert unused.shape == ((5,) if "list" in suffix else ())


def test_la_preprocess():
    qkv = [support.signed((1, tokens, 2, 128), BF16) for tokens in (3, 257, 1)]
    assert_same(to_numpy(run("mindiesd.la_preprocess", *qkv)), la_preprocess.oracle(*qkv))
