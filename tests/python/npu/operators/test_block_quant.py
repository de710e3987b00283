import pytest
import torch

import foothill.npu
import support
from ops import dynamic_block_quant, dynamic_mx_quant
from support import BF16, F16, F32, assert_same, cases
from support.tensors import to_numpy
from support.tracing import compiled

from ..helpers import assert_equal, factors, on_npu, run, signed

X, GAMMA = signed((2, 3, 72), BF16), factors(72, dtype=BF16)
E4M3 = dict(dst_type=torch.float8_e4m3fn)

CALLS = {"npu_dynamic_block_quant": dict(x=signed((3, 200), BF16))}
CALLS_ON_950 = {
    "npu_dynamic_mx_quant": dict(input=X),
    "npu_rms_norm_dynamic_mx_quant": dict(x=X, gamma=GAMMA, beta=GAMMA),
    "npu_add_rms_norm_dynamic_mx_quant": dict(x1=X, x2=X, gamma=GAMMA),
}
REFUSED = [
    ("npu_dynamic_block_quant", "x", dict(x=signed((3, 8), F32))),
    ("npu_dynamic_block_quant", "dst_type", E4M3),
    ("npu_dynamic_block_quant", "round_mode", dict(round_mode="round")),
    ("npu_dynamic_block_quant", "row_block_size", dict(row_block_size=128)),
]
REFUSED_ON_950 = [
    ("npu_dynamic_mx_quant", "input", dict(input=X.float())),
    ("npu_dynamic_mx_quant", "input", dict(input=X[..., :7])),
    ("npu_dynamic_mx_quant", "dst_type", dict(dst_type=torch.int8)),
    ("npu_dynamic_mx_quant", "scale_alg", dict(scale_alg=1)),
    ("npu_dynamic_mx_quant", "block_size", dict(block_size=48)),
    ("npu_dynamic_mx_quant", "round_mode", dict(round_mode="hybrid")),
    ("npu_rms_norm_dynamic_mx_quant", "gamma", dict(gamma=GAMMA.half())),
    ("npu_rms_norm_dynamic_mx_quant", "beta", dict(beta=GAMMA[:8])),
    ("npu_add_rms_norm_dynamic_mx_quant", "x2", dict(x2=X[0])),
    ("npu_add_rms_norm_dynamic_mx_quant", "x1", dict(x1=X.float(), x2=X.float())),
]
LACKING = [
    ("npu_dynamic_block_quant", dict(min_scale=0.5)),
    ("npu_dynamic_block_quant", dict(dst_type_max=15.0)),
]


@cases(
    ("theirs", "ours"),
    [
        ({}, {}),
        (dict(dst_type=296, round_mode="round"), dict(round_mode="round")),
        (dict(dst_type=297, axis=1), dict(dst_type="float4_e1m2", axis=1)),
        (E4M3, dict(dst_type="float8_e4m3fn")),
        (dict(dst_type=292, scale_alg=1), dict(dst_type="float8_e4m3fn", scale_alg="round_up")),
    ],
)
def test_mx_quant(theirs, ours):
    foothill.npu.install("ascend950")
    got = run("npu_dynamic_mx_quant", X, **theirs)
    assert_same(to_numpy(got), dynamic_mx_quant.oracle(to_numpy(X), **ours))


@cases("option", [dict(scale_alg=2), dict(dst_type_max=7.0), dict(max_low_bound=1.0)])
def test_what_mx_quant_lacks(option):
    foothill.npu.install("ascend950")
    with pytest.raises(NotImplementedError, match=next(iter(option))):
        run("npu_dynamic_mx_quant", X, **option)


@cases(("code", "name", "mode"), [(292, "float8_e4m3fn", "rint"), (290, "hifloat8", "round")])
def test_block_quant(code, name, mode):
    foothill.npu.install("ascend950")
    x = support.signed((2, 300, 128), F16)
    got = run("npu_dynamic_block_quant", x, dst_type=code, round_mode=mode, row_block_size=256)
    assert_same(to_numpy(got), dynamic_block_quant.oracle(x, dst_type=name, row_block_size=256))


@cases("beta", [None, GAMMA.flip(0)])
def test_fusing_a_norm_changes_no_bit(beta):
    foothill.npu.install("ascend950")
    residual = X.flip(1)
    y, rstd, x = run("_C_ascend.npu_add_rms_norm_bias", X, residual, GAMMA, beta)
    codes, scale = run("npu_dynamic_mx_quant", y, **E4M3)
    got = run("npu_add_rms_norm_dynamic_mx_quant", X, residual, GAMMA, beta=beta, **E4M3)
    assert_equal(got, (codes, x, scale, rstd))
    got = run("npu_rms_norm_dynamic_mx_quant", x, GAMMA, beta=beta, **E4M3)
    assert_equal(got, (codes, scale, rstd))


def test_one_graph_serves_every_size(fresh_dynamo):
    foothill.npu.install("ascend950")

    def both(x):
        ops = torch.ops.npu
        results = *ops.npu_dynamic_mx_quant(x), *ops.npu_dynamic_block_quant(x, row_block_size=128)
        return [y + 0 for y in results]

    traced = compiled(both)
    for shape, stance in ((130, 200), "default"), ((300, 330), "fail_on_recompile"):
        x = on_npu(signed(shape, BF16))
        with torch.compiler.set_stance(stance):
            assert_equal([y.cpu() for y in traced(x)], [y.cpu() for y in both(x)])
