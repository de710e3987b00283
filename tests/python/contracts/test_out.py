"""`out=` is filled completely and returned, or refused before anything is written."""

import itertools

import numpy as np
import pytest

from ops import ascend_dequant_s16, foreach_expm1
from ops.every import every_call, every_call_with_out
from support import (
    F32,
    I16,
    I32,
    assert_same,
    cases,
    map_arrays,
    members,
    present,
    replaced,
    signed,
    tensor_names,
)
from support.layouts import LAYOUTS, byte_swapped, folded, misaligned, overlapping
from support.out import SPOILERS, assert_gaps_unwritten, blank


@every_call
@cases("byte", [0xFF, 0x55])
def test_out_is_filled_and_returned(isa, op, args, byte):
    want = op(**args)
    out = blank(want, byte)
    assert op(**args, out=out) is out
    assert_same(out, want)


@every_call
@cases("layout", LAYOUTS)
def test_strided_out(isa, op, args, layout):
    want = op(**args)
    out = map_arrays(lambda a: LAYOUTS[layout](a.shape, a.dtype), want)
    assert op(**args, out=out) is out
    assert_same(out, want)
    assert_gaps_unwritten(out)


@every_call_with_out
@cases("fault", SPOILERS)
def test_unsuitable_array(op, args, fault):
    out = blank(op(**args))
    for index, array in present(out):
        op.refuses("out", **args, out=replaced(out, {index: SPOILERS[fault](array)}))


@every_call_with_out
def test_unusable_storage(op, args):
    out = blank(op(**args))
    for index, array in present(out):
        spoiled = [misaligned(array), byte_swapped(array)] if array.itemsize > 1 else []
        if array.size > 1:
            spoiled.append(folded(array, 0))
        if np.count_nonzero(np.array(array.shape) > 1) > 1:
            spoiled.append(folded(array, array.itemsize))
        for bad in spoiled:
            op.refuses("out", **args, out=replaced(out, {index: bad}))


@every_call_with_out
def test_wrong_structure(op, args):
    out = blank(op(**args))
    if isinstance(out, np.ndarray):
        wrong = [(out,), [out], ()]
    else:
        first, array = present(out)[0]
        wrong = [array, out[:-1], out + type(out)([None]), replaced(out, {first: None})]
        wrong += [replaced(out, {i: array.copy()}) for i, y in enumerate(out) if y is None]
    for bad in wrong:
        op.refuses("out", **args, out=bad)


@every_call_with_out
def test_overlap_with_an_input_or_another_output(op, args):
    out = blank(op(**args))
    for name, (index, array) in itertools.product(tensor_names(args), present(out)):
        source, target = overlapping(members(args[name])[0], array)
        shared = args | {name: replaced(args[name], {0: source})}
        op.refuses("out", **shared, out=replaced(out, {index: target}))
    for (i, a), (j, b) in itertools.permutations(present(out), 2):
        a, b = overlapping(a, b)
        op.refuses("out", **args, out=replaced(out, {i: a, j: b}))


def test_input_and_output_may_be_column_blocks_of_one_buffer(isa):
    left, right = np.split(signed((5, 74), F32), 2, axis=1)
    want = foreach_expm1([left])
    assert_same(foreach_expm1([left], out=[right]), want)

    memory, word = signed((5, 30), I32), np.uint64([15 << 32])
    x0, y = memory[:, :20], memory[:, 20:].view(I16)
    want = ascend_dequant_s16(x0, word)
    assert_same(ascend_dequant_s16(x0, word, out=y), want)


def test_column_blocks_that_share_a_column_are_refused():
    memory = signed((5, 73), F32)
    foreach_expm1.refuses("out", x=[memory[:, :37]], out=[memory[:, 36:]])


def test_every_column_of_a_matrix_may_be_a_tensor():
    memory = signed((2, 60000), F32)  # comparing each pair of them would take minutes
    columns, want = list(memory.T), foreach_expm1([memory])
    for repeated in 0, 30000:
        with pytest.raises(ValueError, match=rf"out must not share memory.* y\[{repeated}\]"):
            foreach_expm1([*columns, columns[0].copy()], out=[*columns, columns[repeated]])
    foreach_expm1(columns, out=columns)
    assert_same([memory], want)


def test_no_two_views_that_share_an_element_get_through():
    rng = np.random.default_rng(0)
    places, memory = np.arange(6 * 12), np.zeros(6 * 12, F32)

    def draw():
        pitch, top, left = rng.choice([6, 12]), rng.integers(4), rng.integers(6)
        index = np.s_[top :: rng.integers(1, 4), left : left + rng.integers(1, 3)]
        return [whole[3:-9].reshape(-1, pitch)[index] for whole in (places, memory)]

    refusals = 0
    for _ in range(1000):
        elements, out = zip(*(draw() for _ in range(3)), strict=True)
        try:
            foreach_expm1([view.copy() for view in out], out=list(out))
        except ValueError:
            refusals += 1
        else:
            assert np.bincount(np.concatenate(elements, axis=None)).max() == 1
    assert 100 < refusals < 900


@every_call_with_out
def test_a_refused_input_leaves_out_untouched(op, args):
    out = blank(op(**args))
    op.refuses("soc", **args, soc="banana", out=out)
    for name in tensor_names(args):
        # In a list only the last member is bad, so the others must not have been done by then.
        last = len(members(args[name])) - 1
        bad = replaced(args[name], {last: members(args[name])[last].astype(np.float64)})
        op.refuses(name, **args | {name: bad}, out=out)
