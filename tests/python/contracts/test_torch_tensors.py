"""Torch tensors give the bits that NumPy arrays do, and come back as torch tensors."""

import copy
import pickle

import ml_dtypes
import numpy as np
import pytest
import torch
from torch._subclasses import FakeTensorMode

import foothill
from ops import dynamic_quant, foreach_expm1
from ops.every import every_call, every_call_in_place
from support import (
    BF16,
    F16,
    F32,
    I8,
    assert_same,
    cases,
    map_arrays,
    members,
    signed,
    tensor_names,
)
from support.tensors import to_numpy, to_torch


@every_call
def test_same_bits_as_numpy(op, args):
    result = op(**map_arrays(to_torch, args))
    assert all(
        y is None or (type(y) is torch.Tensor and y.is_contiguous()) for y in members(result)
    )
    assert_same(to_numpy(result), op(**args))


@every_call
def test_out_is_filled_and_returned(op, args):
    want = op(**args)
    out = map_arrays(lambda y: to_torch(np.zeros_like(y)), want)
    assert op(**map_arrays(to_torch, args), out=out) is out
    assert_same(to_numpy(out), want)


@every_call_in_place
def test_autograd_is_told_of_mutated_inputs(op, args):
    tensors = map_arrays(to_torch, args)
    versions = {name: tensors[name]._version for name in tensor_names(args)}
    op.function(**tensors)
    assert {name for name, old in versions.items() if tensors[name]._version > old} == {*op.mutated}
    for name in op.mutated:
        if tensors[name].is_floating_point():
            op.refuses(name, **tensors | {name: tensors[name].clone().requires_grad_()})


def test_views_are_read_where_they_lie():
    x = to_torch(signed((6, 40), BF16))
    for view in x.T, x[1:, 3:20:2], x[0].expand(3, 40), x[:0]:
        assert_same(to_numpy(dynamic_quant(view)), dynamic_quant(to_numpy(view)))


def test_the_first_input_decides_the_kind_of_result():
    x, w = signed((2, 8), I8), signed((8, 3), I8)
    assert isinstance(foothill.quant_matmul(x, to_torch(w)), np.ndarray)
    assert isinstance(foothill.quant_matmul(to_torch(x), foothill.pack_weight(w)), torch.Tensor)


def test_results_outlive_their_inputs():
    x = torch.ones(1, 8, dtype=torch.float16)
    y, _, _ = dynamic_quant(x)
    x.set_(torch.empty(0, dtype=torch.float16))
    assert y.tolist() == [[127] * 8]


@cases(
    "spelling",
    [
        torch.float8_e5m2,
        "float8_e5m2",
        35,
        np.int64(35),
        ml_dtypes.float8_e5m2,
        np.dtype("float8_e5m2"),
    ],
)
def test_ways_to_spell_a_dtype(spelling):
    y, _, _ = dynamic_quant(torch.ones(1, 2).half(), dst_type=spelling)
    assert y.dtype == torch.float8_e5m2


def test_inputs_may_require_grad_but_out_may_not():
    x = torch.nn.Parameter(torch.zeros(3))
    assert not foreach_expm1([x])[0].requires_grad
    foreach_expm1.refuses("out", x=[x], out=[x])


@pytest.mark.parametrize(
    "make",
    [
        lambda: torch.ones(2, 2, device="meta"),
        lambda: torch.ones(2, 2).to_sparse(),
        lambda: torch.ones(2, dtype=torch.complex64),
        lambda: torch.ones(2, dtype=torch.complex64).conj().imag,  # negated, but not yet in memory
        lambda: torch.ones([1] * 9),
    ],
)
def test_tensors_that_cannot_be_read_are_refused(make):
    foreach_expm1.refuses("x", x=[make()])


def test_views_of_tensors_without_memory_are_refused():
    with FakeTensorMode():
        fake = torch.ones(3, 4)[1:]
    emptied = torch.ones(3, 4)[1:]
    emptied.untyped_storage().resize_(0)
    for x in fake, emptied:
        assert "must have data" in foreach_expm1.refuses("x", x=[x])


def test_autograd_notices_a_write_to_a_saved_tensor():
    saved = torch.ones(3)
    loss = (torch.ones(3, requires_grad=True) * saved).sum()
    foreach_expm1([saved], out=[saved])
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()


@cases(("spelling", "name"), [(torch.quint4x2, "int4"), ("torch.int8", "int8")])
def test_other_names_of_a_dtype(spelling, name):
    x = signed((2, 8), F16)
    assert_same(dynamic_quant(x, dst_type=spelling), dynamic_quant(x, dst_type=name))


def test_a_result_too_large_for_memory():
    with pytest.raises(MemoryError):
        foreach_expm1([torch.ones(1).expand(2**50)])


def test_results_do_not_depend_on_flush_to_zero():
    tiny, subnormal = F32([1e-40] * 33), signed((2, 40), F16).astype(BF16) * BF16(1e-38)
    want = foreach_expm1([tiny]), dynamic_quant(subnormal)
    assert torch.set_flush_denormal(True)
    try:
        got = foreach_expm1([tiny]), dynamic_quant(subnormal)
        assert torch.tensor(1e-40).mul(1).item() == 0  # the setting is still on
    finally:
        torch.set_flush_denormal(False)
    assert_same(got[0], [tiny])
    assert_same(got[1], want[1])


def test_a_packed_weight_can_be_copied_but_not_stored():
    packed = foothill.pack_weight(torch.ones(4, 3, dtype=torch.int8))
    assert copy.deepcopy(packed).shape == (4, 3)
    with pytest.raises(TypeError, match="memory only"):
        pickle.dumps(packed)
