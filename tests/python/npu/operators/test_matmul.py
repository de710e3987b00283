import torch

import support
from ops import quant_matmul
from support import BF16, F16, F32, I8, I32, assert_same, cases
from support.tensors import to_numpy

from ..calls import EXPERT_OF_ROW, GROUPED, PRODUCT, TOTALS, W, X
from ..helpers import assert_equal, factors, run, signed

CALLS = {
    "npu_quant_matmul": dict(
        x1=X, x2=W[0], scale=factors(64), pertoken_scale=factors(5), output_dtype=torch.float16
    ),
    "npu_grouped_matmul": GROUPED,
}
REFUSED = [
    ("npu_grouped_matmul", "output_dtype", dict(scale=[factors(3, 64)], output_dtype=None)),
    ("npu_grouped_matmul", "group_type", dict(group_type=None)),
    ("npu_grouped_matmul", "group_type", dict(group_type=1)),
    ("npu_grouped_matmul", "group_list", dict(group_list=None)),
    ("npu_grouped_matmul", "group_list", dict(group_list=[2, 2, 4], output_dtype=torch.int32)),
    ("npu_grouped_matmul", "group_list_type", dict(group_list_type=3)),
    ("npu_grouped_matmul", "group_list_type", dict(group_list_type=1, split_item=0)),
    ("npu_grouped_matmul", "split_item", dict(split_item=4)),
    ("npu_grouped_matmul", "weight", dict(weight=[])),
    ("npu_grouped_matmul", "bias", dict(bias=list(W[:, 0].int()))),
    ("npu_grouped_matmul", "scale", dict(scale=[factors(3, 64)], output_dtype=torch.bfloat16)),
    ("npu_grouped_matmul", "per_token_scale", dict(per_token_scale=[factors(5)])),
    ("npu_quant_matmul", "bias", dict(pertoken_scale=None, bias=factors(64))),
    ("npu_quant_matmul", "bias", dict(bias=factors(64, dtype=F16), output_dtype=15)),
    ("npu_quant_matmul", "scale", dict(scale=factors(64, dtype=F16))),
    ("npu_quant_matmul", "pertoken_scale", dict(output_dtype=torch.int32)),
]
LACKING = [
    ("npu_grouped_matmul", dict(act_type=1)),
    ("npu_grouped_matmul", dict(offset=[factors(3, 64)])),
    ("npu_grouped_matmul", dict(weight_dtype=285)),
    ("npu_quant_matmul", dict(x2_dtype=285)),
    ("npu_quant_matmul", dict(bias=factors(1, 1, 64))),
    ("npu_quant_matmul", dict(scale_dtype=293)),
    ("npu_quant_matmul", dict(group_sizes=[1, 1, 32])),
    ("npu_quant_matmul", dict(y_scale=factors(1))),
]


@cases(
    ("code", "args"),
    [
        (None, dict(offset=F32([-9, 4, 0, 1, 7]))),
        (torch.int32, dict(bias=support.signed(5, I32))),
        (torch.float16, dict(pertoken_scale=support.factors(3), bias=support.signed(5, F32))),
        (15, dict(scale=support.factors(5, dtype=BF16), pertoken_scale=support.factors(3))),
    ],
)
def test_quant_matmul(code, args):
    x1, x2 = support.signed((3, 20), I8), support.signed((20, 5), I8)
    args = dict(x1=x1, x2=x2, scale=F32([3, 5, 7, 9, 11]) / 2048) | args
    name = {None: "int8", 15: "bfloat16"}.get(code, str(code).removeprefix("torch."))
    got = run("npu_quant_matmul", **args, output_dtype=code, x1_dtype=torch.int8)
    assert_same(to_numpy(got), quant_matmul.oracle(**args, output_dtype=name))


@cases("listed", [False, True])
@cases(("form", "table"), enumerate([[2, 2, 5], [2, 0, 3], [[0, 2], [2, 3], [1, 0]]]))
def test_grouped_matmul(form, table, listed):
    bias, scale, per_token = signed((3, 64), I8).int(), factors(3, 64, dtype=BF16), factors(5)
    members = list if listed else lambda stacked: [stacked]
    (y,) = run(
        "npu_grouped_matmul",
        [X],
        members(W),
        bias=members(bias),
        scale=members(scale),
        per_token_scale=[per_token],
        group_list=torch.tensor(table),
        group_list_type=form,
        group_type=0,
        split_item=3,
        output_dtype=torch.bfloat16,
    )
    want = (PRODUCT + bias[EXPERT_OF_ROW]).float() * scale[EXPERT_OF_ROW] * per_token[:, None]
    assert_equal(y, want.bfloat16())


@cases("totals", [TOTALS, TOTALS.tolist()])
def test_grouped_matmul_with_a_result_per_group(totals):
    args = dict(weight=list(W), group_list=totals, split_item=0, output_dtype=torch.int32)
    assert_equal(run("npu_grouped_matmul", **GROUPED | args), list(PRODUCT.split([2, 0, 3])))
