"""What torch_npu's operators refuse: what the chip would, and what Foothill lacks."""

import re

import pytest
import torch

import foothill.npu
from support import BF16, F16, F32, I8, cases, swiglu_args
from test_npu_operators import (
    FUSED,
    GROUPED,
    ROUTING,
    SWIGLU,
    W,
    X,
    as_910b,  # noqa: F401
    factors,
    find,
    on_npu,
    run,
    signed,
)

QKV = signed((1, 3, 2, 128), F16)

# A call of each operator that an ascend910b accepts.
CALLS = {
    "npu_dynamic_quant": dict(input=signed((3, 16), BF16), smooth_scales=signed(16, BF16)),
    "npu_dynamic_quant_asymmetric": dict(input=signed((3, 16), F16), dst_type=torch.quint4x2),
    "npu_dequant_swiglu_quant": SWIGLU,
    "npu_swiglu": dict(self=signed((3, 8), BF16)),
    "npu_quantize": dict(
        self=signed((3, 16), F32), scales=factors(16), zero_points=None, dtype=16, div_mode=False
    ),
    "npu_trans_quant_param": dict(scale=factors(4), offset=signed(4, F32), round_mode=1),
    "npu_format_cast": dict(self=signed((3, 8), F16), acl_format=29, input_dtype=257),
    "npu_quant_matmul": dict(
        x1=X, x2=W[0], scale=factors(64), pertoken_scale=factors(5), output_dtype=torch.float16
    ),
    "npu_grouped_matmul": GROUPED,
    "npu_moe_init_routing_v2": ROUTING,
    "npu_moe_token_unpermute": dict(
        permuted_tokens=signed((6, 8), BF16),
        sorted_indices=torch.arange(6).int(),
        probs=factors(3, 2, dtype=BF16),
    ),
    "mindiesd.la_preprocess": dict(query=QKV, key=QKV + 1, value=QKV + 2, align_len=4),
    "_C_ascend.npu_dequant_swiglu_quant": SWIGLU | dict(swiglu_mode=1),
    "_C_ascend.grouped_matmul_swiglu_quant": FUSED,
    "_C_ascend.grouped_matmul_swiglu_quant_weight_nz": FUSED | dict(swiglu_limit=3.0),
    "_C_ascend.grouped_matmul_swiglu_quant_weight_nz_tensor_list": FUSED
    | dict(weight=list(W), weight_scale=list(FUSED["weight_scale"])),
}


def blaming(name, parameter):
    return f"^{name.rpartition('.')[2]}: .*{re.escape(parameter)}"


@pytest.mark.filterwarnings("ignore::foothill.SocWarning")
@cases(
    ("name", "parameter", "changes"),
    [
        ("npu_dynamic_quant", "input", dict(input=signed(16, BF16))),
        ("npu_dynamic_quant", "input", dict(input=signed((3, 16), F32))),
        ("npu_dynamic_quant", "dst_type", dict(dst_type=torch.float8_e4m3fn)),
        ("npu_dynamic_quant", "dst_type", dict(dst_type=2)),  # CANN's code for int8
        ("npu_dynamic_quant", "dst_type", dict(dst_type=torch.int32)),
        ("npu_dynamic_quant", "dst_type", dict(dst_type=999)),
        ("npu_dynamic_quant_asymmetric", "quant_mode", dict(quant_mode="pertensor")),
        ("npu_dequant_swiglu_quant", "quant_mode", dict(quant_mode=2)),
        ("npu_dequant_swiglu_quant", "swiglu_mode", dict(swiglu_mode=3)),
        ("npu_dequant_swiglu_quant", "glu_alpha", dict(glu_alpha=float("inf"))),
        ("npu_dequant_swiglu_quant", "glu_bias", dict(glu_bias=float("nan"))),
        ("npu_dequant_swiglu_quant", "clamp_limit", dict(clamp_limit=float("inf"))),
        ("npu_dequant_swiglu_quant", "clamp_limit", dict(clamp_limit=0.0)),
        ("npu_dequant_swiglu_quant", "group_index", dict(group_index=torch.tensor([2, 2, 5]))),
        ("npu_dequant_swiglu_quant", "x must", swiglu_args((5, 8), groups=[5], quant_mode=1)),
        ("_C_ascend.npu_dequant_swiglu_quant", "swiglu_mode", dict(swiglu_mode=2)),
        ("_C_ascend.npu_dequant_swiglu_quant", "clamp_limit", dict(clamp_limit=-1.0)),
        (
            "_C_ascend.npu_dequant_swiglu_quant",
            "group_index",
            dict(group_index=torch.ones(3).int()),
        ),
        ("_C_ascend.grouped_matmul_swiglu_quant", "x_scale", dict(x_scale=factors(4))),
        ("_C_ascend.grouped_matmul_swiglu_quant", "swiglu_limit", dict(swiglu_limit=-1.0)),
        ("npu_swiglu", "self", dict(self=signed((3, 7), BF16))),
        ("npu_quantize", "self", dict(self=signed((3, 4), F32), scales=factors(4))),
        ("npu_quantize", "scales", dict(scales=factors(3))),
        ("npu_quantize", "scales", dict(scales=factors(16, dtype=F16))),
        ("npu_quantize", "dtype", dict(div_mode=True)),
        ("npu_quantize", "dtype", dict(dtype=293)),
        ("npu_quantize", "axis", dict(axis=77, div_mode=True, dtype=1)),
        ("npu_quantize", "dtype", dict(div_mode=True, dtype=258)),  # torch_npu.int8
        ("npu_quantize", "axis", dict(self=signed((2, 3, 16), F32), axis=-3)),
        ("npu_quant_matmul", "bias", dict(pertoken_scale=None, bias=factors(64))),
        ("npu_quant_matmul", "bias", dict(bias=factors(64, dtype=F16), output_dtype=15)),
        ("npu_grouped_matmul", "output_dtype", dict(scale=[factors(3, 64)], output_dtype=None)),
        ("_C_ascend.grouped_matmul_swiglu_quant", "weight must", dict(weight=W[..., :63])),
        ("npu_dynamic_quant", "quint4x2", dict(input=signed((3, 6), BF16), dst_type=16)),
        ("npu_quantize", "dtype", dict(dtype=torch.quint8)),
        ("npu_trans_quant_param", "scale", dict(scale=factors(4, dtype=F16))),
        ("npu_trans_quant_param", "offset", dict(offset=factors(3))),
        ("npu_trans_quant_param", "offset", dict(scale=factors(1, 1), offset=factors(4))),
        ("npu_trans_quant_param", "scale", dict(scale=factors(2, 4), offset=factors(4))),
        ("npu_trans_quant_param", "round_mode", dict(round_mode=2)),
        ("npu_moe_init_routing_v2", "x_dtype", dict(x_dtype=285, quant_mode=1)),
        ("npu_format_cast", "input_dtype", dict(input_dtype=999)),
        ("npu_format_cast", "acl_format", dict(acl_format=28)),
        ("npu_quant_matmul", "scale", dict(scale=factors(64, dtype=F16))),
        ("npu_quant_matmul", "pertoken_scale", dict(output_dtype=torch.int32)),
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
        ("npu_moe_init_routing_v2", "expert_num", dict(expert_num=-1)),
        ("npu_moe_init_routing_v2", "active_expert_range", dict(active_expert_range=[0, 5])),
        ("npu_moe_init_routing_v2", "active_expert_range", dict(active_expert_range=[0, -1])),
        ("npu_moe_init_routing_v2", "expert_tokens_num_type", dict(expert_tokens_num_type=3)),
        ("npu_moe_init_routing_v2", "row_idx_type", dict(row_idx_type=2)),
        ("npu_moe_token_unpermute", "sorted_indices", dict(sorted_indices=torch.arange(6))),
        ("mindiesd.la_preprocess", "key", dict(key=QKV[..., :64])),
    ],
)
def test_what_the_chip_refuses(name, parameter, changes):
    with pytest.raises(RuntimeError, match=blaming(name, parameter)) as refusal:
        run(name, **CALLS[name] | changes)
    assert refusal.type is RuntimeError


@cases(
    ("name", "changes"),
    [
        ("npu_quantize", dict(dtype=290)),
        ("npu_quant_matmul", dict(x2=W[0].int())),
        ("npu_quant_matmul", dict(x1_dtype=290)),
        ("npu_quant_matmul", dict(bias=factors(1, 1, 64))),
        ("npu_quant_matmul", dict(scale_dtype=293)),
        ("npu_quant_matmul", dict(group_sizes=[1, 1, 32])),
        ("npu_quant_matmul", dict(y_scale=factors(1))),
        ("npu_grouped_matmul", dict(x=[X.half()])),
        ("npu_grouped_matmul", dict(x=[X, X])),
        ("npu_grouped_matmul", dict(group_type=2)),
        ("npu_grouped_matmul", dict(act_type=1)),
        ("npu_grouped_matmul", dict(offset=[factors(3, 64)])),
        ("npu_grouped_matmul", dict(antiquant_scale=[factors(3, 64)])),
        ("npu_grouped_matmul", dict(weight_dtype=285)),
        ("npu_moe_init_routing_v2", dict(drop_pad_mode=1)),
        ("npu_moe_init_routing_v2", dict(quant_mode=2)),
        ("npu_moe_init_routing_v2", dict(x_dtype=296)),
        ("npu_moe_token_unpermute", dict(padded_mode=True)),
        ("_C_ascend.grouped_matmul_swiglu_quant", dict(bias=factors(3, 64))),
        ("_C_ascend.grouped_matmul_swiglu_quant", dict(weight=signed((3, 24, 8), I8).int())),
    ],
)
def test_what_foothill_lacks(name, changes):
    (parameter,) = changes
    with pytest.raises(NotImplementedError, match=blaming(name, parameter)):
        run(name, **CALLS[name] | changes)


@cases("name", CALLS)
def test_each_operand_must_be_on_the_npu(name):
    args = on_npu(CALLS[name])
    find(name)(**args)
    for parameter, value in args.items():
        if isinstance(value, torch.Tensor):
            mixed = args | {parameter: value.cpu()}
        elif isinstance(value, list):
            mixed = args | {parameter: [*value[:-1], value[-1].cpu()]}
        else:
            continue
        with pytest.raises(RuntimeError, match=blaming(name, f"{parameter} is on cpu")):
            find(name)(**mixed)


@cases(
    ("soc", "name"),
    [
        ("ascend950", "mindiesd.la_preprocess"),
        ("ascend310p", "npu_dequant_swiglu_quant"),
        ("ascend310p", "npu_swiglu"),  # of bfloat16
        ("ascend310p", "_C_ascend.npu_dequant_swiglu_quant"),
    ],
)
def test_a_chip_without_the_operator(soc, name):
    foothill.npu.install(soc)
    with pytest.raises(RuntimeError, match=soc):
        run(name, **CALLS[name])


def test_a_graph_cannot_capture_a_result_per_group():
    args = on_npu(GROUPED | dict(split_item=0))
    with pytest.raises(RuntimeError, match="split_item"), torch.npu.graph(torch.npu.NPUGraph()):
        torch.ops.npu.npu_grouped_matmul(**args)


def test_expm1_in_place_of_repeated_elements():
    with pytest.raises(RuntimeError, match="self must not repeat"):
        torch._foreach_expm1_([torch.ones(1).npu().expand(3)])


@cases("compiled", [False, True])
def test_a_missing_gradient_is_an_error_once_it_is_needed(compiled):
    def swiglu(x):
        return torch.ops.npu.npu_swiglu(x)

    function = torch.compile(swiglu, fullgraph=True, backend="aot_eager") if compiled else swiglu
    y = function(signed((3, 8), F32).npu().requires_grad_())
    with pytest.raises(NotImplementedError, match="npu_swiglu: the gradient"):
        y.sum().backward()
