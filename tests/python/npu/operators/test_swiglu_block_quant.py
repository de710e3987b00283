import numpy as np
import torch
from torch.nn import functional

import foothill.npu
from support import BF16, F32, I8, cases, formats
from support.tensors import to_numpy, to_torch

from ..calls import EXPERT_OF_ROW, FUSED, TOTALS
from ..helpers import assert_equal, factors, run, signed

SWIGLU, GROUPED = "_C_ascend.npu_swiglu_group_quant", "npu_grouped_matmul_swiglu_quant_v2"
X = signed((2, 3, 512), BF16)
INT8 = FUSED | dict(weight=[FUSED["weight"]], weight_scale=[FUSED["weight_scale"]])

CALLS = {GROUPED: INT8}
CALLS_ON_950 = {SWIGLU: dict(x=X, topk_weight=None, group_index=None, output_origin=True)}
REFUSED = [
    (GROUPED, "weight", dict(weight=[signed((3, 24, 7), I8)])),
    (GROUPED, "weight_scale", dict(weight_scale=[factors(3, 8)])),
    (GROUPED, "x_scale", dict(x_scale=factors(4))),
    (GROUPED, "quant_dtype", dict(quant_dtype=torch.float8_e4m3fn)),
    (GROUPED, "dequant_dtype", dict(dequant_dtype=torch.int32)),
    (GROUPED, "dequant_mode", dict(dequant_mode=2)),
    (GROUPED, "smooth_scale", dict(smooth_scale=factors(3))),
    (GROUPED, "weight_assist_matrix", dict(weight_assist_matrix=[factors(3, 64)])),
]
REFUSED_ON_950 = [
    (SWIGLU, "x", dict(x=X[..., :128])),
    (SWIGLU, "quant_mode", dict(quant_mode=0)),
    (SWIGLU, "topk_weight", dict(topk_weight=factors(5))),
    (SWIGLU, "clamp_value", dict(clamp_value=-1.0)),
]
LACKING = [(GROUPED, dict(quant_mode=1)), (GROUPED, dict(bias=factors(3, 64)))]


def swiglu(x, limit=np.inf):
    gate, up = x.double().chunk(2, -1)
    return functional.silu(gate.clamp(max=limit)) * up.clamp(-limit, limit)


def values_of(y, scale):
    """The float64 values of codes with a scale for each row or block, and each one's scale."""
    if y.dtype == torch.float4_e2m1fn_x2:
        y = torch.from_numpy(formats.decode(to_numpy(y.view(torch.uint8)), "float4_e2m1"))
    scale = scale.double().reshape(*y.shape[:-1], -1)
    scale = scale.repeat_interleave(y.shape[-1] // scale.shape[-1], -1)
    return y.double() * scale, scale


def assert_quantizes(results, want):
    """e4m3fn is within 1/16 and half a subnormal, or within 1/8 where MX's floor rule saturates."""
    got, scale = values_of(*results)
    relative = 1 / 8 if results[1].dtype == torch.float8_e8m0fnu else 1 / 16
    assert ((got - want).abs() <= 1.001 * (relative * want.abs() + scale / 1024)).all()
    assert (results[0].float().abs().amax(-1) >= 256).all()


@cases(("mode", "scales"), [(1, (2, 3, 2)), (2, (2, 3, 4, 2))])
@cases("limit", [0.0, 3.0])
def test_swiglu_group_quant(mode, scales, limit):
    foothill.npu.install("ascend950")
    weights = factors(6, 1)
    options = dict(quant_mode=mode, clamp_value=limit, output_origin=True)
    y, scale, origin = run(SWIGLU, X, weights, None, torch.float8_e4m3fn, **options)
    want = swiglu(X, limit or np.inf) * weights.view(2, 3, 1)
    assert (y.dtype, scale.shape) == (torch.float8_e4m3fn, scales)
    assert_quantizes((y, scale), want)
    torch.testing.assert_close(origin, want.bfloat16())


@cases("layout", ["plain", "tiled"])
@cases("form", [0, 1])
def test_int8_experts_are_those_of_vllm_ascend(layout, form):
    weight = signed((3, 32, 64), I8)
    args = FUSED | dict(x=signed((5, 32), I8), weight=weight)
    want = run("_C_ascend.grouped_matmul_swiglu_quant", **args)[:2]
    if layout == "tiled":
        weight = weight.view(3, 2, 16, 2, 32).permute(0, 3, 1, 2, 4).contiguous()
    group_list = TOTALS.diff(prepend=torch.tensor([0])) if form else TOTALS
    changes = dict(x=args["x"], weight=[weight], group_list=group_list, group_list_type=form)
    assert_equal(run(GROUPED, **INT8 | changes), want)


@cases("is_mx", [False, True])
def test_float8_experts(is_mx):
    foothill.npu.install("ascend950")
    e4m3 = torch.float8_e4m3fn
    x, weight = (signed((5, 64), F32) / 9).to(e4m3), (signed((3, 64, 128), F32) / 9).to(e4m3)
    if is_mx:
        x_scale = signed((5, 1, 2), np.uint8) % 3 + 126
        w_scale = signed((3, 1, 128, 2), np.uint8) % 3 + 126
        options = dict(dequant_mode=2, quant_mode=2, x_scale_dtype=293, weight_scale_dtype=293)
        left = (2.0 ** (x_scale[:, 0].double() - 127)).repeat_interleave(32, 1)
        right = (2.0 ** (w_scale[:, 0].mT.double() - 127)).repeat_interleave(32, 1)
    else:
        x_scale, w_scale, options = factors(5), factors(3, 128), {}
        left, right = x_scale[:, None], w_scale[:, None]
    options |= dict(quant_dtype=e4m3, dequant_dtype=torch.float32)
    got = run(GROUPED, x, [weight], [w_scale], x_scale, TOTALS, **options)
    experts = (weight.double() * right)[EXPERT_OF_ROW]
    assert_quantizes(got, swiglu(torch.einsum("tk,tkn->tn", x.double() * left, experts)))


def values_in(codes, name):
    return torch.from_numpy(formats.decode(to_numpy(codes), name))


@cases("left", ["float8_e4m3fn", "float4_e2m1"])
def test_float4_experts(left):
    foothill.npu.install("ascend950")
    x, weight = (
        to_torch(formats.cast(to_numpy(signed((5, 64), F32)), left)),
        signed((3, 64, 64), np.uint8),
    )
    scales = [torch.full((3, 1, 128, 2), 124).byte()], torch.full((5, 1, 2), 126).byte()
    options = dict(dequant_mode=2, quant_mode=2, x_scale_dtype=293, weight_scale_dtype=293)
    options |= dict(x_dtype=296 if left == "float4_e2m1" else None, weight_dtype=296)
    experts = values_in(weight, "float4_e2m1")[EXPERT_OF_ROW]
    want = swiglu(torch.einsum("tk,tkn->tn", values_in(x, left), experts) / 16)
    args = x, [weight], *scales, TOTALS
    assert_quantizes(run(GROUPED, *args, **options, quant_dtype=torch.float8_e4m3fn), want)
    got, scale = values_of(*run(GROUPED, *args, **options, quant_dtype=296))
    assert ((got - want).abs() <= torch.maximum(want.abs(), scale) / 4 * 1.001).all()


@cases("left", ["int8", "int32"])
def test_int4_experts(left):
    x, weight = signed((5, 64), I8).view(getattr(torch, left)), signed((3, 64, 8), np.int32)
    rows = values_in(x, left)
    weight = weight.repeat(1, rows.shape[1] // 64, 1)
    scale, x_scale, smoothing = factors(3, 64) / 500, factors(5), factors(3)
    experts = values_in(weight, "int32") * scale[:, None]
    want = swiglu(torch.einsum("tk,tkn->tn", rows * x_scale[:, None], experts[EXPERT_OF_ROW]))
    if left == "int8":
        options = dict(weight_assist_matrix=[8 * experts.sum(1).float()])
    else:
        options, want = dict(smooth_scale=smoothing), want * smoothing[EXPERT_OF_ROW, None]
    words = scale.view(torch.int32).long()
    got, step = values_of(*run(GROUPED, x, [weight], [words], x_scale, TOTALS, **options))
    # Half a step, and what the product's rounding to bfloat16 does to the two factors.
    assert ((got - want).abs() <= 0.51 * step + want.abs() / 64).all()
