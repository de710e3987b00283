"""torch_npu's operators under torch.compile, and with fake and meta tensors."""

import pytest
import torch
from torch._subclasses import FakeTensorMode
from torch.utils._pytree import tree_map_only

import foothill.npu
from support import F32, cases, members
from support.tracing import compiled, jit_trace

from .calls import GROUPED, TOTALS, W, allow_nd_weights
from .helpers import factors, find, on_npu, signed
from .operators import CALLS, CALLS_ON_950

pytestmark = [pytest.mark.usefixtures("fresh_dynamo"), allow_nd_weights]


# The other operators write in place, and their own modules check what that leaves.
WITH_RESULTS = [
    name for name, args in CALLS.items() if not any("_cache" in key or key == "out" for key in args)
]
WITH_RESULTS.remove("atb._npu_matmul_add_fp32")
WITH_RESULTS.remove("foothill_npu.npu_apply_rotary_pos_emb")


def each(function, value):
    return tree_map_only(torch.Tensor, function, value)


def assert_equal(got, want):
    torch.testing.assert_close(*each(torch.Tensor.cpu, (got, want)), rtol=0, atol=0, equal_nan=True)


def positional(name, args):
    """opcheck and its kin cannot pass `self` by keyword."""
    first, *_ = args
    return (args[first],), {key: value for key, value in args.items() if key != first}


def test_the_samples_cover_every_operator():
    from foothill.npu._operators.translation import OPERATORS

    names = {f"{op.namespace}.{op.name}".removeprefix("npu.") for op in OPERATORS}
    assert names == CALLS.keys() | CALLS_ON_950.keys()


@cases("name", CALLS)
def test_opcheck(name):
    report = torch.library.opcheck(find(name).default, *positional(name, on_npu(CALLS[name])))
    assert set(report.values()) == {"SUCCESS"}


@cases("name", WITH_RESULTS)
def test_compiled_calls_give_the_same_bits(name):
    foothill.npu.install(poison=True)
    op, (args, kwargs) = find(name), positional(name, on_npu(CALLS[name]))
    assert_equal(compiled(lambda: op(*args, **kwargs))(), op(*args, **kwargs))


@cases("name", CALLS)
def test_meta_tensors(name):
    foothill.npu.install(poison=True)
    args = on_npu(CALLS[name])
    real, meta = find(name)(**args), find(name)(**each(lambda x: x.cpu().to("meta"), args))
    assert each(lambda y: (y.dtype, y.shape), meta) == each(lambda y: (y.dtype, y.shape), real)


@pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::FutureWarning")
# This tracer cannot record an operator that returns an int, as fusion attention does.
@cases("name", [name for name in WITH_RESULTS if name != "npu_fusion_attention"])
def test_the_jit_tracer_records_the_call(name):
    first, *_ = CALLS[name]
    args = on_npu(CALLS[name])

    def call(x):
        return tuple(members(find(name)([x] if isinstance(args[first], list) else x, **rest)))

    rest = positional(name, args)[1]
    x = members(args[first])[0]
    assert_equal(jit_trace(call, x)(x.flip(0).roll(1)), call(x.flip(0).roll(1)))


def test_fake_tensors_get_the_chips_refusals():
    args = on_npu(CALLS["npu_quant_matmul"])
    with FakeTensorMode() as mode, pytest.raises(RuntimeError, match="npu_quant_matmul: scale"):
        fakes = each(mode.from_tensor, args)
        torch.ops.npu.npu_quant_matmul(**fakes | dict(scale=fakes["scale"].half()))


def test_fake_tensors_must_be_on_the_npu():
    args = on_npu(CALLS["npu_quant_matmul"])
    args["x2"] = args["x2"].cpu()
    with FakeTensorMode() as mode, pytest.raises(RuntimeError, match="x2 is on cpu"):
        torch.ops.npu.npu_quant_matmul(**each(mode.from_tensor, args))


def test_a_scale_is_cut_in_compiled_code_too():
    args = on_npu(CALLS["npu_quant_matmul"] | dict(pertoken_scale=None, output_dtype=None))
    words = torch.ops.npu.npu_trans_quant_param(args.pop("scale") / 999, signed(64, F32).npu())

    def product(scale):
        return torch.ops.npu.npu_quant_matmul(scale=scale, **args)

    for scale in words, factors(64).npu() / 999:
        assert_equal(compiled(product)(scale), product(scale))


@cases("totals", [TOTALS, TOTALS.tolist()])
def test_a_result_per_group(totals):
    changes = dict(weight=list(W), group_list=totals, split_item=0, output_dtype=torch.int32)
    args = on_npu(GROUPED | changes)
    with torch._dynamo.config.patch(capture_dynamic_output_shape_ops=True):
        got = compiled(lambda: torch.ops.npu.npu_grouped_matmul(**args))()
    assert_equal(got, torch.ops.npu.npu_grouped_matmul(**args))


def test_a_format_may_be_a_member_of_the_enum():
    import torch_npu

    w = W.npu()
    assert_equal(compiled(lambda: torch_npu.npu_format_cast(w, torch_npu.Format.FRACTAL_NZ))(), w)
    assert_equal(torch_npu.npu_format_cast(input=w, acl_format=torch_npu.Format.ND), w)


def test_foreach_expm1():
    def twice(x):
        y = torch._foreach_expm1(x)
        torch._foreach_expm1_(y)
        return y

    x = [(signed((3, 5), F32) / 9).npu().T]
    assert_equal(compiled(twice)(x), twice(x))
