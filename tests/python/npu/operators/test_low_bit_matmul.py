"""The low-bit forms of torch_npu's products, against the float64 product of decoded operands."""

import numpy as np
import pytest
import torch
from torch.nn.functional import silu

import foothill.npu
from support import BF16, F16, F32, I8, I32, cases, uniform
from support.low_bit import U8, codes, decoded, is_4_bit
from support.tensors import to_torch
from support.tracing import compiled

from ..calls import EXPERT_OF_ROW, TOTALS, allow_nd_weights
from ..helpers import assert_equal, factors, find, on_npu, run, signed

E4M3, E5M2, HIF8, E2M1, E1M2 = (
    "float8_e4m3fn",
    "float8_e5m2",
    "hifloat8",
    "float4_e2m1",
    "float4_e1m2",
)
TAGS, E8M0_TAG = {HIF8: 290, E2M1: 296, E1M2: 297}, 293
GROUPS = dict(group_list=TOTALS, group_type=0, split_item=2)

both_layouts = cases("transposed", [False, True])


def operand(shape, name, transposed=False, dtype=None):
    """Returns codes as a caller stores them, and their values."""
    axis = -2 if transposed else -1
    stored = codes(
        shape, name, axis, I32 if name == "int4" else dtype, largest=128 if "int" in name else 8
    )
    tensor = to_torch(stored.swapaxes(axis, -1).copy()).transpose(axis, -1)
    return tensor, torch.from_numpy(decoded(stored, name, axis))


def mx_scale(values, k_axis, transposed=False):
    """Returns MX scales for a left (-1) or right (-2) operand, and the values that they make."""
    *lead, lines, k = values.transpose(k_axis, -1).shape
    scale = to_torch(uniform((*lead, lines, -(-k // 64), 2), U8, 124, 130))
    each = (2.0 ** (scale.double() - 127)).flatten(-2).repeat_interleave(32, -1)[..., :k]
    scale = scale if k_axis == -1 else scale.transpose(-2, -3)
    scale = (
        scale.transpose(-2, -3).contiguous().transpose(-2, -3) if transposed else scale.contiguous()
    )
    return scale, values * each.transpose(k_axis, -1)


def words(scale):
    return scale.view(torch.int32).long()


def by_expert(x, weight):
    return torch.einsum("tk,tkn->tn", x, weight[EXPERT_OF_ROW])


def assert_near(got, want, dtype):
    """Allows one rounding to `dtype`, and float32's errors in the sums."""
    assert (got.dtype, got.shape) == (dtype, want.shape)
    tolerance = dict(rtol=torch.finfo(dtype).eps / 2, atol=2e-6 * want.abs().max())
    torch.testing.assert_close(got.double(), want, **tolerance)


def run_everyhow(name, **args):
    """Runs a call, and checks that a compiled one gives the same bits."""
    y, arguments = run(name, **args), on_npu(args)
    again = compiled(lambda: find(name)(**arguments))()
    assert_equal(torch.utils._pytree.tree_map(torch.Tensor.cpu, again), y)
    return y


@pytest.fixture
def on_950():
    foothill.npu.install("ascend950")


pytestmark = pytest.mark.usefixtures("fresh_dynamo")

W4, W8 = operand((256, 16), "int4")[0], signed((64, 16), I8)
A8W4 = dict(
    x1=signed((3, 256), I8), x2=W4, scale=words(factors(1, 16)), offset=factors(16),
    pertoken_scale=factors(3, 1), group_sizes=[0, 0, 256],
)  # fmt: skip
A4W4 = dict(x1=operand((5, 256), "int4")[0], x2=W4, scale=factors(16))
FUSED = dict(
    x=signed((5, 64), I8), weight=[operand((3, 64, 16), "int4")[0]],
    weight_scale=[words(factors(3, 16) / 99)], x_scale=factors(5), group_list=TOTALS,
    weight_assist_matrix=[factors(3, 16)],
)  # fmt: skip
CALLS = {
    "npu_weight_quant_batchmatmul": dict(
        x=signed((5, 64), F16), weight=W8, antiquant_scale=factors(16, dtype=F16)
    ),
    "npu_convert_weight_to_int4pack": dict(weight=W8.int()),
    "_C_ascend.grouped_matmul_swiglu_quant_v2": FUSED,
}
A16 = dict(x=[signed((5, 24), F16)], output_dtype=None)
A8W4_GROUPED = dict(
    x=[FUSED["x"]], weight=FUSED["weight"], scale=FUSED["weight_scale"], output_dtype=5
)
REFUSED = [
    ("npu_quant_matmul", "x2", A4W4 | dict(x2=W4[:128])),
    ("npu_quant_matmul", "x2", A4W4 | dict(x2=W8)),
    ("npu_quant_matmul", "x1", A4W4 | dict(x1=A4W4["x1"].T.contiguous().T)),
    ("npu_quant_matmul", "x1", A4W4 | dict(x1=A4W4["x1"].float())),
    ("npu_quant_matmul", "offset", A4W4 | dict(offset=factors(16))),
    ("npu_quant_matmul", "scale", A8W4 | dict(scale=factors(1, 16))),
    ("npu_quant_matmul", "scale", A8W4 | dict(scale=words(factors(2, 16)))),
    ("npu_quant_matmul", "group_sizes", A8W4 | dict(group_sizes=[0, 0, 128])),
    ("npu_quant_matmul", "soc", dict(x1=W8.T, x2=W8, x1_dtype=290, x2_dtype=290)),
    ("npu_quant_matmul", "scale_dtype", dict(scale=signed(64, U8))),
    ("npu_grouped_matmul", "antiquant_scale", A16),
    ("npu_grouped_matmul", "antiquant_scale", A16 | dict(antiquant_scale=[factors(3, 64)])),
    ("npu_grouped_matmul", "antiquant_scale", dict(antiquant_scale=[factors(3, 64)])),
    ("npu_grouped_matmul", "bias", A8W4_GROUPED | dict(bias=[factors(3, 8)])),
    ("npu_grouped_matmul", "scale", A8W4_GROUPED | dict(scale=None)),
    ("npu_grouped_matmul", "group_type", dict(group_type=2)),
    ("npu_weight_quant_batchmatmul", "antiquant_scale", dict(antiquant_scale=factors(16))),
    (
        "npu_weight_quant_batchmatmul",
        "antiquant_offset",
        dict(antiquant_offset=factors(1, dtype=F16)),
    ),
    ("npu_weight_quant_batchmatmul", "antiquant_scale", dict(antiquant_group_size=32)),
    ("npu_weight_quant_batchmatmul", "antiquant_group_size", dict(antiquant_group_size=64)),
    (
        "npu_weight_quant_batchmatmul",
        "antiquant_group_size",
        dict(antiquant_scale=factors(2, 16, dtype=F16)),
    ),
    ("npu_weight_quant_batchmatmul", "bias", dict(bias=factors(16))),
    ("npu_weight_quant_batchmatmul", "weight", dict(weight_dtype=290)),
    ("npu_weight_quant_batchmatmul", "x must", dict(x=signed((0, 64), F16))),
    ("npu_weight_quant_batchmatmul", "inner_precise", dict(inner_precise=2)),
    ("npu_convert_weight_to_int4pack", "weight", dict(weight=W8.int()[:0])),
    ("npu_convert_weight_to_int4pack", "weight", dict(weight=W8.float())),
    ("_C_ascend.grouped_matmul_swiglu_quant_v2", "weight_scale", dict(dequant_mode=1)),
    (
        "_C_ascend.grouped_matmul_swiglu_quant_v2",
        "weight_scale",
        dict(weight_scale=[factors(3, 16)]),
    ),
    (
        "_C_ascend.grouped_matmul_swiglu_quant_v2",
        "weight_assist_matrix",
        dict(weight_assist_matrix=[factors(3)]),
    ),
]
LACKING = [
    ("npu_weight_quant_batchmatmul", dict(quant_scale=factors(16))),
    ("npu_weight_quant_batchmatmul", dict(antiquant_scale=words(factors(16)))),
    ("_C_ascend.grouped_matmul_swiglu_quant_v2", dict(smooth_scale=factors(3))),
]


@both_layouts
def test_int4_by_int4(transposed):
    (x1, x), (x2, w) = operand((5, 72), "int4"), operand((72, 136), "int4", transposed)
    scale, p, bias = factors(136), factors(5), signed(136, I8).int()
    y = run_everyhow(
        "npu_quant_matmul", x1=x1, x2=x2, scale=scale, pertoken_scale=p, output_dtype=15
    )
    assert_near(y, x @ w * scale * p[:, None], torch.bfloat16)
    y = run("npu_quant_matmul", x1, x2, scale, bias=bias, output_dtype=torch.float16)
    cut = (scale.view(torch.int32) >> 13 << 13).view(torch.float32)
    assert_near(y, (x @ w + bias) * cut, torch.float16)


def test_int8_by_int4_multiplies_x_less_8():
    x, (x2, w) = signed((3, 512), I8), operand((512, 72), "int4")
    scale, offset, p = factors(2, 72) / 16, signed(72, F32), factors(3, 1)
    args = dict(x1=x, x2=x2, scale=words(scale), offset=offset, pertoken_scale=p, output_dtype=5)
    want = ((x.double() - 8) @ (w * scale.repeat_interleave(256, 0)) + offset) * p
    assert_near(
        run_everyhow("npu_quant_matmul", **args, group_sizes=[0, 0, 256]), want, torch.float16
    )


@both_layouts
@cases("left, right", [(E4M3, E5M2), (HIF8, HIF8)])
@cases("tokens", [None, 1, 5])
def test_8_bit_floats(on_950, left, right, transposed, tokens):
    (x1, x), (x2, w) = operand((2, 5, 37), left, transposed), operand((37, 70), right, transposed)
    scale, p, bias = factors(70), tokens and factors(tokens), signed(70, F32)
    tags = dict(x1_dtype=TAGS.get(left), x2_dtype=TAGS.get(right))
    y = run("npu_quant_matmul", x1, x2, scale, pertoken_scale=p, bias=bias, output_dtype=6, **tags)
    factor = (
        scale * p[:, None].double()
        if tokens
        else (scale.view(torch.int32) & -8192).view(torch.float32)
    )
    assert_near(y, x @ w * factor + bias, torch.float32)


def mx_call(left, right, x_shape, w_shape, x_transposed=False, transposed=False):
    (x1, x), (x2, w) = operand(x_shape, left, x_transposed), operand(w_shape, right, transposed)
    (p, x), (scale, w) = mx_scale(x, -1, x_transposed), mx_scale(w, -2, transposed)
    args = dict(x1=x1, x2=x2, scale=scale, pertoken_scale=p, output_dtype=torch.float32)
    tags = dict(x1_dtype=TAGS.get(left), x2_dtype=TAGS.get(right))
    return args | tags | dict(scale_dtype=E8M0_TAG, pertoken_scale_dtype=44), x @ w


@both_layouts
@cases("x_transposed", [False, True])
@cases("left, right, k", [(E4M3, E5M2, 67), (E2M1, E2M1, 150), (E4M3, E2M1, 128)])
def test_mx(on_950, left, right, k, x_transposed, transposed):
    args, want = mx_call(left, right, (6, k), (k, 70), x_transposed, transposed)
    assert_near(run("npu_quant_matmul", **args, group_sizes=[1, 1, 32]), want, torch.float32)


@cases("x_batch, w_batch", [((2,), (2,)), ((2, 1), (3,)), ((), (2,))])
def test_mx_with_batch_axes(on_950, x_batch, w_batch):
    args, want = mx_call(E2M1, E2M1, (*x_batch, 3, 96), (*w_batch, 96, 10), transposed=True)
    assert_near(run_everyhow("npu_quant_matmul", **args), want, torch.float32)


def test_torchs_own_dtypes_need_no_tag(on_950):
    args, want = mx_call(E2M1, E2M1, (3, 96), (96, 10), transposed=True)
    x1, x2 = (args[name].npu().view(torch.float4_e2m1fn_x2) for name in ("x1", "x2"))
    scale, p = (args[name].npu().view(torch.float8_e8m0fnu) for name in ("scale", "pertoken_scale"))
    y = torch.ops.npu.npu_quant_matmul(x1, x2, scale, pertoken_scale=p, output_dtype=6)
    assert_near(y.cpu(), want, torch.float32)


@cases(
    "message, name, change",
    [
        ("x2 .* transpose are not same, please check input.$", "scale", torch.Tensor.contiguous),
        ("x1 .* transpose are not same", "x1", lambda x: x.T.contiguous().T),
        ("scale must have shape", "scale", lambda scale: scale[..., 0]),
        ("pertoken_scale must have shape", "pertoken_scale", lambda scale: scale[:, :1]),
        ("x2 must have 2 axes after", "x2", lambda x2: x2.expand(3, -1, -1)),
    ],
)
def test_mx_layouts_that_do_not_fit(on_950, message, name, change):
    args, _ = mx_call(E4M3, E4M3, (3, 96), (96, 10), transposed=True)
    if "axes" in message:
        args["x1"] = args["x1"].expand(2, -1, -1)
    with pytest.raises(RuntimeError, match=f"npu_quant_matmul: {message}"):
        run("npu_quant_matmul", **args | {name: change(args[name])})


def dequantized(w, scale, offset):
    scale, offset = (
        each.repeat_interleave(w.shape[-2] // each.shape[-2], -2) for each in (scale, offset)
    )
    if scale.dtype == torch.float16:
        return ((w.half() + offset) * scale).double()
    return ((w.float() + offset) * scale).bfloat16().double()


@both_layouts
@cases(
    "name, dtype, groups", [("int8", F16, 1), ("int4", BF16, 3), (HIF8, BF16, 1), (E4M3, F16, 1)]
)
def test_quantized_weights(on_950, name, dtype, groups, transposed):
    x, (weight, w) = signed((2, 3, 96), dtype), operand((96, 72), name, transposed)
    scale, offset = factors(groups, 72, dtype=dtype) / 16, signed((groups, 72), dtype)
    bias = signed((1, 72), F16 if dtype == F16 else F32)
    args = dict(x=x, weight=weight, antiquant_scale=scale, antiquant_offset=offset, bias=bias)
    args |= dict(antiquant_group_size=32 * (groups > 1), weight_dtype=TAGS.get(name))
    y = (run_everyhow if name == "int4" else run)("npu_weight_quant_batchmatmul", **args)
    assert_near(y, x.double() @ dequantized(w, scale, offset) + bias, x.dtype)


@both_layouts
def test_e2m1_words(on_950, transposed):
    x, (_, w) = signed((5, 64), BF16), operand((3, 64, 16), E2M1)
    lay = (lambda each: each.mT) if transposed else (lambda each: each)
    weight = lay(run("npu_convert_weight_to_int4pack", lay(w).float().contiguous()))
    scale = to_torch(uniform((3, 2, 16), U8, 124, 130))
    w = w * 2.0 ** (scale.double() - 127).repeat_interleave(32, 1)
    assert weight.dtype == torch.float32
    y = run("npu_weight_quant_batchmatmul", x, weight[0], scale[0], antiquant_group_size=32)
    assert_near(y, x.double() @ w[0], torch.bfloat16)
    (y,) = run("npu_grouped_matmul", [x], [weight], antiquant_scale=[scale], **GROUPS)
    assert_near(y, by_expert(x.double(), w), torch.bfloat16)


@both_layouts
@cases("members", [list, lambda stacked: [stacked]])
@cases("name, groups", [("int8", 1), ("int4", 2)])
def test_experts_of_quantized_weights(name, groups, members, transposed):
    x, (weight, w) = signed((5, 64), BF16), operand((3, 64, 72), name, transposed)
    scale, offset, bias = (
        factors(3, groups, 72, dtype=BF16),
        signed((3, groups, 72), BF16),
        signed((3, 72), F32),
    )
    lists = dict(
        weight=weight,
        antiquant_scale=scale.squeeze(1),
        antiquant_offset=offset.squeeze(1),
        bias=bias,
    )
    (y,) = run(
        "npu_grouped_matmul", [x], **{key: members(each) for key, each in lists.items()}, **GROUPS
    )
    want = by_expert(x.double(), dequantized(w, scale, offset)) + bias[EXPERT_OF_ROW]
    assert_near(y, want, torch.bfloat16)


def test_a_quantized_weight_for_each_x():
    x, (weight, w) = [signed((2, 3, 8), F16), signed((4, 24), F16)], operand((24, 16), "int8")
    scale, offset = factors(1, 16, dtype=F16) / 8, signed((1, 16), F16)
    lists = dict(antiquant_scale=[scale[0]] * 2, antiquant_offset=[offset[0]] * 2)
    ys = run("npu_grouped_matmul", x, [weight[:8], weight], **lists, group_type=-1)
    for y, rows in zip(ys, x, strict=True):
        assert_near(
            y, rows.double() @ dequantized(w, scale, offset)[: rows.shape[-1]], torch.float16
        )


@both_layouts
@cases("left, groups", [("int8", 1), ("int8", 2), ("int4", 1)])
def test_experts_of_int4(left, groups, transposed):
    (x, values), (weight, w) = operand((5, 64), left), operand((3, 64, 72), "int4", transposed)
    scale, p, bias = factors(3, groups, 72), factors(5, 1), signed((3, 72), F32)
    w = w * scale.repeat_interleave(64 // groups, 1)
    args = dict(x=[x], weight=[weight], scale=[words(scale)], per_token_scale=[p], output_dtype=15)
    if left == "int8":
        args["bias"], want = [bias], by_expert(values - 8, w) + bias[EXPERT_OF_ROW]
    else:
        args["scale"], want = [words(scale[:, 0])], by_expert(values, w)
    (y,) = run("npu_grouped_matmul", **args, **GROUPS)
    assert_near(y, want * p, torch.bfloat16)


@both_layouts
@cases(
    "left, right, mx",
    [
        (E4M3, E4M3, False),
        (HIF8, HIF8, False),
        (E4M3, E4M3, True),
        (E2M1, E1M2, True),
        (E4M3, E2M1, True),
    ],
)
def test_experts_of_small_floats(on_950, left, right, mx, transposed):
    (x, rows), (weight, w) = operand((5, 128), left), operand((3, 128, 70), right, transposed)
    args = dict(x=[x], weight=[weight], x_dtype=TAGS.get(left), weight_dtype=TAGS.get(right))
    if mx:
        (p, rows), (scale, w) = mx_scale(rows, -1), mx_scale(w, -2, transposed)
        args |= dict(scale_dtype=E8M0_TAG, per_token_scale_dtype=E8M0_TAG)
    else:
        p, scale = factors(5), factors(3, 70)
        rows, w = rows * p[:, None], w * scale[:, None]
    args["antiquant_scale" if is_4_bit(right) and not is_4_bit(left) else "scale"] = [scale]
    call = run_everyhow if transposed and right == E2M1 else run
    (y,) = call("npu_grouped_matmul", **args, per_token_scale=[p], output_dtype=6, **GROUPS)
    assert_near(y, by_expert(rows, w), torch.float32)


@allow_nd_weights
@cases("limit", [0.0, 2.0])
@cases("groups", [1, 2])
@cases("suffix", ["", "_v2"])
def test_gated_experts_of_int4(suffix, groups, limit):
    x, (weight, w) = signed((6, 64), I8), operand((3, 64, 144), "int4")
    scale, p, shift = factors(3, groups, 144) / 999, factors(6), signed((3, 144), F32)
    args = dict(weight=weight, weight_scale=words(scale), bias=shift, group_list=TOTALS)
    if suffix:
        args = dict(
            weight=[weight], weight_scale=[words(scale).squeeze(1)], weight_assist_matrix=[shift]
        )
        args |= dict(group_list=torch.tensor([2, 0, 3]), group_list_type=1, dequant_mode=groups - 1)
    name = f"_C_ascend.grouped_matmul_swiglu_quant{suffix}"
    y, y_scale, *_ = run(name, x=x, x_scale=p, swiglu_limit=limit, **args)

    product = by_expert(x[:5].double() - 8, w * scale.repeat_interleave(64 // groups, 1))
    gate, up = ((product + shift[EXPERT_OF_ROW]) * p[:5, None]).chunk(2, -1)
    want = silu(gate.clamp(max=limit or np.inf)) * up.clamp(-limit or -np.inf, limit or np.inf)
    want_scale = want.abs().amax(-1) / 127
    torch.testing.assert_close(y_scale[:5], want_scale.float())
    assert (y[:5] - want / want_scale[:, None]).abs().max() < 0.501
    assert not y[5].any()
    assert y_scale[5] == 0
