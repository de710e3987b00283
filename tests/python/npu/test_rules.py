"""Calls that a chip refuses: each warns, raises with strict, and has a neighbour that passes."""

import re
import warnings
from pathlib import Path

import pytest
import torch
from torch.nn import functional as F

import foothill.npu
import support
from foothill.npu._device import native
from foothill.npu._rules import RULES
from support import cases

from .calls import FUSED, GROUPED, TOTALS, W, X
from .helpers import assert_equal, factors, find, on_npu
from .operators import CALLS

pytestmark = support.no_soc_warnings

P310, B910, A950 = "ascend310p", "ascend910b", "ascend950"
HALF, BF16, DOUBLE, COMPLEX = torch.half, torch.bfloat16, torch.double, torch.complex64


def ones(*shape, dtype=HALF):
    return torch.ones(shape, dtype=dtype).npu()


def nz(x, acl_format=29):
    return torch.ops.npu.npu_format_cast(x.npu(), acl_format)


def call(name, args=None, /, **changes):
    return find(name)(**on_npu(args or CALLS[name]) | on_npu(changes))


def with_nz(name, parameter):
    return call(name, **{parameter: nz(on_npu(CALLS[name])[parameter])})


def quant_matmul(**changes):
    args = dict(x1=X, x2=W[0], scale=factors(64), output_dtype=HALF)
    return call("npu_quant_matmul", args, **changes)


def grouped_by_list(weight):
    return call("npu_grouped_matmul", GROUPED, weight=weight, group_list=TOTALS.tolist(), **INT32)


def retagged(x, acl_format):
    """Gives x a format to which the chip would not cast it."""
    native.set_format(x, acl_format)
    return x


def permuted(rank):
    return ones(*[2] * rank).transpose(0, 3)


INT32 = dict(output_dtype=torch.int32)
FUSED_NZ = "_C_ascend.grouped_matmul_swiglu_quant_weight_nz"
FUSED_LIST = FUSED_NZ + "_tensor_list"

# The chip, how the complaint starts, and the call.
REFUSED = [
    (B910, "grouped_matmul_swiglu_quant_weight_nz: weight", lambda: call(FUSED_NZ, FUSED)),
    (B910, "[a-z_]+_list: weight", lambda: call(FUSED_LIST, weight=[nz(W[0]), nz(W[1]), W[2]])),
    (B910, "npu_dynamic_quant: input in FRACTAL_NZ", lambda: with_nz("npu_dynamic_quant", "input")),
    (B910, "npu_swiglu: self in", lambda: with_nz("npu_swiglu", "self")),
    (B910, "npu_moe_init_routing_v2: x in", lambda: with_nz("npu_moe_init_routing_v2", "x")),
    (A950, "npu_rms_norm: self in", lambda: with_nz("npu_rms_norm", "self")),
    (B910, "npu_top_k_top_p: logits in", lambda: with_nz("npu_top_k_top_p", "logits")),
    (B910, "npu_grouped_matmul: weight in", lambda: grouped_by_list([nz(w) for w in W])),
    (B910, "npu_scatter_pa_kv_cache: key in", lambda: with_nz("npu_scatter_pa_kv_cache", "key")),
    (B910, "npu_quant_matmul: x1 in", lambda: quant_matmul(x1=nz(X))),
    (B910, "npu_quant_matmul: x2 in FRACTAL_Z", lambda: quant_matmul(x2=nz(W[0], 4))),
    (P310, "npu_quant_matmul: x2 .*transpose", lambda: quant_matmul(x2=nz(W[0]))),
    (B910, "mm: mat2 .*of 1", lambda: F.linear(ones(4, 32), nz(ones(1, 32)))),
    (P310, "mm: mat2 .*of 1", lambda: F.linear(ones(4, 1), nz(ones(32, 1)))),
    (B910, "addmm: mat2 .*of 1", lambda: F.linear(ones(4, 32), nz(ones(1, 32)), ones(1))),
    (A950, "mm: self in", lambda: nz(ones(4, 4)) @ ones(4, 4)),
    (A950, "clone: self in", lambda: nz(ones(4, 8)).T.contiguous()),
    (A950, "copy_: self in", lambda: nz(ones(4, 8)).copy_(torch.ones(4, 8))),
    (A950, "copy_: src in", lambda: ones(4, 8).copy_(nz(ones(4, 8)))),
    (A950, "mul_: self in", lambda: nz(ones(4, 8)).mul_(2)),
    (B910, "clone: self of rank 10", lambda: permuted(10).contiguous()),
    (B910, "copy_: src of rank 9", lambda: torch.empty([2] * 9).copy_(permuted(9))),
    (
        B910,
        "where: condition of rank 9",
        lambda: ones(*[1] * 9).where(ones(*[1] * 9, dtype=bool), 0),
    ),
    (P310, "add: self of torch.bfloat16", lambda: ones(2, dtype=BF16) + 1),
    (P310, "copy_: src of torch.bfloat16", lambda: ones(2, dtype=BF16).half()),
    (P310, "copy_: self of torch.bfloat16", lambda: ones(2).bfloat16()),
    (
        P310,
        "npu_quant_matmul: bias of torch.float16",
        lambda: quant_matmul(bias=ones(64), pertoken_scale=factors(5)),
    ),
    (P310, "npu_grouped_matmul: x of torch.int8", lambda: call("npu_grouped_matmul", GROUPED)),
    (B910, "mm: self of torch.int8", lambda: F.linear(X.npu(), W[0].T.npu())),
    (B910, "bmm: self of torch.float64", lambda: (x := ones(2, 2, 2, dtype=DOUBLE)) @ x),
    (B910, "repeat_interleave: self", lambda: ones(2, 2, dtype=DOUBLE).repeat_interleave(2, 1)),
    (
        B910,
        "repeat_interleave: self",
        lambda: ones(2, dtype=DOUBLE).repeat_interleave(ones(2, dtype=torch.long), output_size=2),
    ),
    (B910, "index: self of torch.complex64", lambda: ones(3, dtype=COMPLEX)[[0, 2]]),
    (B910, "normal_: self of", lambda: torch.empty(2, dtype=torch.chalf, device="npu").normal_()),
    (A950, "bmm: mat2 in", lambda: ones(1, 2, 2) @ retagged(ones(1, 2, 2), 4)),
    (B910, "sort: self of torch.float64", lambda: ones(3, dtype=DOUBLE).sort()),
    (B910, "addcmul: self of", lambda: (x := ones(2, dtype=torch.int16)).addcmul(x, x)),
    (B910, "logaddexp: self of", lambda: (x := ones(2, dtype=DOUBLE)).logaddexp(x)),
    (A950, "cat: tensors of torch.complex64", lambda: torch.cat([ones(2, dtype=COMPLEX)] * 2)),
    (B910, "convolution: input of", lambda: F.conv1d(x := ones(1, 1, 2, dtype=DOUBLE), x)),
    (B910, "native_layer_norm: input of", lambda: F.layer_norm(ones(2, dtype=DOUBLE), [2])),
    (B910, "silu: self of", lambda: F.silu(ones(2, dtype=DOUBLE))),
    # These are judged by the operators themselves.
    (B910, "_foreach_expm1: self of", lambda: torch._foreach_expm1([ones(2, dtype=COMPLEX)])),
    (B910, "npu_grouped_matmul: weight of rank 3", lambda: grouped_by_list([W])),
]

ACCEPTED = [
    (B910, lambda: call(FUSED_NZ, FUSED, weight=nz(W))),
    (B910, lambda: call(FUSED_LIST, weight=[w.clone() for w in nz(W).unbind()])),
    (B910, lambda: call("npu_grouped_matmul", GROUPED, weight=[nz(W)])),
    (B910, lambda: call("npu_grouped_matmul", GROUPED, weight=[nz(w) for w in W])),
    (B910, lambda: grouped_by_list(list(W))),
    (B910, lambda: with_nz("npu_rms_norm", "self")),
    (B910, lambda: with_nz("npu_scatter_pa_kv_cache", "key_cache")),
    (B910, lambda: quant_matmul(x2=nz(W[0]), bias=ones(64), pertoken_scale=factors(5))),
    (P310, lambda: quant_matmul(bias=ones(64, dtype=torch.int32))),
    (P310, lambda: quant_matmul(x2=nz(W[0].T.contiguous()).T, pertoken_scale=factors(5))),
    (P310, lambda: quant_matmul(x2=nz(W[0].T.contiguous().npu().T))),
    (B910, lambda: F.linear(ones(1, 32), nz(ones(2, 32)), ones(2))),
    (B910, lambda: F.linear(ones(4, 32), ones(1, 32))),
    (B910, lambda: F.linear(ones(4, 32).float(), nz(ones(1, 32).float()))),
    (B910, lambda: (nz(ones(4, 8)).T.contiguous() + 1).copy_(nz(ones(8, 4)))),
    (A950, lambda: F.linear(ones(4, 32), nz(ones(8, 32)))),
    (A950, lambda: nz(ones(4, 8)).T.cpu()),
    (B910, lambda: permuted(8).contiguous()),
    (B910, lambda: ones(*[2] * 10).cpu()),
    (B910, lambda: ones(*[2] * 5).repeat(1, 2, 1, 2, 1)),
    (P310, lambda: torch.empty_like(ones(2, dtype=BF16).clone()).cpu().npu().view(1, 2)),
    (P310, lambda: ones(2).copy_(torch.ones(2, dtype=BF16)) * torch.ones((), dtype=BF16)),
    (B910, lambda: ones(2, dtype=DOUBLE).cos() * 2),
    (B910, lambda: ones(2, 2).repeat_interleave(2, dim=1)),
    (B910, lambda: torch.cat([ones(2, dtype=COMPLEX)] * 2) * 2j),
]


@pytest.mark.filterwarnings("ignore:ComplexHalf")
@cases(("soc", "complaint", "function"), REFUSED)
def test_a_refusal_warns_and_is_an_error_with_strict(soc, complaint, function):
    foothill.npu.install(soc)
    for _ in range(2):  # since the device must not remember a call that it complained of
        with pytest.warns(foothill.SocWarning, match=f"^{complaint}.* but {soc} refuses it"):
            function()
    foothill.npu.install(soc, strict=True)
    with pytest.raises(RuntimeError, match=complaint.replace(": ", f": {soc} refuses ")):
        function()


@cases(("soc", "function"), ACCEPTED)
def test_what_a_chip_accepts_passes_with_strict(soc, function):
    foothill.npu.install(soc, strict=True)
    function()


def test_a_refused_call_still_gives_its_result():
    x = torch.arange(512.0).view([2] * 9)
    with pytest.warns(foothill.SocWarning):
        y = x.npu().transpose(1, 5).contiguous()
    assert_equal(y.cpu(), x.transpose(1, 5))


def test_strict_refuses_before_anything_is_written():
    foothill.npu.install(A950, strict=True)
    w = nz(ones(4, 8))
    with pytest.raises(RuntimeError, match="strict"):
        w.mul_(2)
    assert_equal(w.cpu(), torch.ones(4, 8).half())


def test_a_warning_shows_once_for_each_of_the_users_lines():
    x = ones(2, 2, dtype=torch.int8)
    with warnings.catch_warnings(record=True) as seen:
        warnings.simplefilter("default")
        for _ in range(3):
            F.linear(x, x)
            F.linear(x, x)
    assert [each.filename for each in seen] == [__file__] * 2
    assert seen[1].lineno == seen[0].lineno + 1


def test_a_verdict_is_not_carried_over_to_other_sizes_or_chips():
    F.linear(ones(4, 32), nz(ones(2, 32)))
    with pytest.warns(foothill.SocWarning):
        F.linear(ones(4, 32), nz(ones(2, 32))[:1])
    x = ones(2, dtype=BF16) + 1
    foothill.npu.install(P310)
    with pytest.warns(foothill.SocWarning):
        x + 1


def test_repeat_interleave_is_still_torchs():
    x = torch.arange(6.0).view(2, 3).npu().requires_grad_()
    x.repeat_interleave(3, dim=1).sum().backward()
    assert_equal(x.grad.cpu(), torch.full((2, 3), 3.0))
    with torch.inference_mode():
        assert x[0].repeat_interleave(2).tolist() == [0, 0, 1, 1, 2, 2]
        with pytest.warns(foothill.SocWarning, match="repeat_interleave"):
            ones(2, dtype=DOUBLE).repeat_interleave(2)


@cases("dtype", [torch.float32, HALF, BF16])
@cases("optimizer", [torch.optim.AdamW, torch.optim.SGD])
def test_ordinary_training_passes_with_strict(dtype, optimizer):
    foothill.npu.install(B910, strict=True)
    nn = torch.nn
    model = nn.Sequential(
        *(nn.Conv2d(1, 4, 3), nn.BatchNorm2d(4), nn.ReLU(), nn.MaxPool2d(2), nn.Flatten(2)),
        *(nn.TransformerEncoderLayer(4, 2, 8, batch_first=True), nn.Flatten(), nn.Linear(16, 3)),
    ).npu()
    before = model[0].weight.cpu()
    optimizer = optimizer(model.parameters(), lr=0.1)
    scaler = torch.amp.GradScaler("npu", init_scale=4, enabled=dtype == HALF)
    with torch.autocast("npu", dtype, enabled=dtype != torch.float32):
        loss = F.cross_entropy(model(torch.randn(3, 1, 6, 6).npu()), torch.arange(3).npu())
    scaler.scale(loss).backward()
    scaler.unscale_(optimizer)
    nn.utils.clip_grad_norm_(model.parameters(), 1.0)
    scaler.step(optimizer)
    scaler.update()
    assert not torch.equal(model[0].weight.cpu(), before)


@pytest.mark.parametrize("rule", [rule for rule in RULES if rule.operators != "*"])
def test_a_rule_names_real_operators_and_operands(rule):
    names = set()
    for operator in rule.operators.split():
        schemas = [
            schema
            for suffix in ("", "_")
            for schema in torch._C._jit_get_schemas_for_operator(
                f"{rule.namespace}::{operator}{suffix}"
            )
        ]
        own = {argument.name for schema in schemas for argument in schema.arguments} | {"*"}
        assert schemas and own & set(rule.operands.split()), operator
        names |= own
    assert names >= set(rule.operands.split())


def test_the_docs_give_every_rule_and_its_source():
    page = (Path(__file__).parents[3] / "docs/chip_rules.md").read_text()
    words = set(re.findall(r"\w+", page))
    for rule in RULES:
        assert rule.source in page
        assert all({name, f"{name}_"} & words for name in rule.operators.split() if name != "*")
