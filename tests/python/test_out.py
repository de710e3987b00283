"""`out=` is filled completely and returned, or refused before anything is written."""

import itertools

import numpy as np
import pytest
from numpy.lib.stride_tricks import as_strided

from support import (
    BF16,
    F16,
    F32,
    I8,
    I16,
    I32,
    LAYOUTS,
    ascend_dequant_s16,
    ascend_requant_s16,
    ascend_weight_quant,
    assert_same,
    bits,
    byte_swapped,
    cases,
    copied,
    dequant_swiglu_quant,
    dynamic_quant,
    every_call,
    foreach_expm1,
    im2col,
    la_preprocess,
    map_arrays,
    members,
    misaligned,
    moe_init_routing,
    moe_token_unpermute,
    poisoned,
    quant_matmul,
    requant_words,
    signed,
    swiglu_args,
    tensor_names,
)


def blank(result, byte=0xFF):
    return map_arrays(lambda a: poisoned(a.shape, a.dtype, byte), result)


def outputs(out):
    return [(index, array) for index, array in enumerate(members(out)) if array is not None]


def replaced(value, changes):
    """`value` with the members that `changes` maps by index replaced."""
    items = [changes.get(index, item) for index, item in enumerate(members(value))]
    return items[0] if isinstance(value, np.ndarray) else type(value)(items)


def overlapping(first, second):
    """Copies of two arrays, the second starting within the last element of the first."""
    start = (first.nbytes - 1) // second.itemsize * second.itemsize
    memory = np.zeros(first.nbytes + second.nbytes, np.uint8)
    second = memory[start : start + second.nbytes].view(second.dtype).reshape(second.shape)
    return copied(first, memory[: first.nbytes].view(first.dtype).reshape(first.shape)), second


def folded(array, stride):
    """A writable view with one stride on every axis, so that it overlaps itself."""
    return as_strided(bits(array), strides=(stride,) * array.ndim).view(array.dtype)


def assert_refused_untouched(op, args, out, parameter="out"):
    arrays = [array for array in members(out) if isinstance(array, np.ndarray)]
    before = [array.tobytes() for array in arrays]
    op.refuses(parameter, **args, out=out)
    assert [array.tobytes() for array in arrays] == before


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
    for _, view in outputs(out):
        bits(view)[...] = np.iinfo(bits(view).dtype).max
        assert (view.base.view(np.uint8) == 0xFF).all(), "the gaps were written"


@cases(
    "op, args",
    [
        (dequant_swiglu_quant, swiglu_args((0, 128))),
        (dequant_swiglu_quant, swiglu_args(groups=[0, 0])),
        (dynamic_quant, dict(x=signed((3, 0), F16), is_symmetrical=False)),
        (dynamic_quant, dict(x=signed((0, 8), F16), quant_mode="pertensor")),
        (
            dynamic_quant,
            dict(x=signed((2, 0, 8), F16), quant_mode="perchannel", is_symmetrical=False),
        ),
        (dynamic_quant, dict(x=np.zeros((3, 37), BF16))),
        (dynamic_quant, dict(x=np.full((3, 37), np.nan, BF16), is_symmetrical=False)),
        (quant_matmul, dict(x1=signed((3, 0), I8), x2=signed((0, 5), I8))),
    ],
)
def test_out_is_filled_when_there_is_nothing_to_compute(op, args):
    want = op.check(**args)
    assert_same(op(**args, out=blank(want, 0x55)), want)


SPOILERS = {
    "longer": lambda a: poisoned((*a.shape[:-1], a.shape[-1] + 1), a.dtype),
    "shorter": lambda a: a[:-1],
    "extra_axis": lambda a: a[None],
    "other_dtype": lambda a: a.view(I8) if a.dtype == np.uint8 else bits(a),
    "read_only": lambda a: np.broadcast_to(a, a.shape),
    "not_an_array": lambda a: a.tobytes(),
}


@every_call
@cases("fault", SPOILERS)
def test_unsuitable_array(op, args, fault):
    out = blank(op(**args))
    for index, array in outputs(out):
        assert_refused_untouched(op, args, replaced(out, {index: SPOILERS[fault](array)}))


@every_call
def test_unusable_storage(op, args):
    out = blank(op(**args))
    for index, array in outputs(out):
        spoiled = [misaligned(array), byte_swapped(array)] if array.itemsize > 1 else []
        if array.size > 1:
            spoiled.append(folded(array, 0))
        if np.count_nonzero(np.array(array.shape) > 1) > 1:
            spoiled.append(folded(array, array.itemsize))
        for bad in spoiled:
            assert_refused_untouched(op, args, replaced(out, {index: bad}))


@every_call
def test_wrong_structure(op, args):
    out = blank(op(**args))
    if isinstance(out, np.ndarray):
        wrong = [(out,), [out], ()]
    else:
        wrong = [out[0], out[:-1], out + type(out)([None]), replaced(out, {0: None})]
    for bad in wrong:
        assert_refused_untouched(op, args, bad)


@cases("symmetric", [True, False])
def test_offset_slot_must_match_the_symmetry(symmetric):
    x = signed((3, 8), F16)
    out = blank(dynamic_quant(x, is_symmetrical=not symmetric))
    assert_refused_untouched(dynamic_quant, dict(x=x, is_symmetrical=symmetric), out)


@every_call
def test_overlap_with_an_input_or_another_output(op, args):
    out = blank(op(**args))
    for name, (index, array) in itertools.product(tensor_names(args), outputs(out)):
        source, target = overlapping(members(args[name])[0], array)
        shared = args | {name: replaced(args[name], {0: source})}
        assert_refused_untouched(op, shared, replaced(out, {index: target}))
    for (i, a), (j, b) in itertools.permutations(outputs(out), 2):
        a, b = overlapping(a, b)
        assert_refused_untouched(op, args, replaced(out, {i: a, j: b}))


def test_only_expm1_works_in_place():
    x = signed((1, 4, 4, 8), F16)
    args = dict(query=x, key=x.copy(), value=x.copy(), align_len=1)
    assert_refused_untouched(la_preprocess, args, (x, x.copy(), x.copy()))
    x1 = signed((4, 4), I8)
    args = dict(x1=x1, x2=x1.copy(), scale=F32([1]), output_dtype="int8")
    assert_refused_untouched(quant_matmul, args, x1)
    assert_refused_untouched(ascend_weight_quant, dict(x=x1, offset=I8([1])), x1)
    image = x1.reshape(1, 2, 2, 4)
    assert_refused_untouched(im2col, dict(x=image), image)

    args = dict(x0=signed((4, 4), I16), req_scale=requant_words(1), dual_output=True)
    assert_refused_untouched(ascend_requant_s16, args, (x1, args["x0"]))
    args = dict(x=signed((4, 8), F16), row_idx=I32([0, 1, 2, 3]))
    assert_refused_untouched(moe_token_unpermute, args, args["x"])
    args = dict(x=args["x"], expert_idx=np.zeros((4, 1), I32), expert_num=1)
    out = replaced(blank(moe_init_routing(**args)), {0: args["x"]})
    assert_refused_untouched(moe_init_routing, args, out)


def test_outputs_may_be_column_blocks_of_one_buffer(isa):
    args = {name: signed((2, 3, 2, 37), BF16, seed=name) for name in ("query", "key", "value")}
    out = tuple(np.split(poisoned((2, 2, 4, 3 * 37), F16), 3, axis=-1))
    assert_same(la_preprocess(**args, align_len=4, out=out), la_preprocess(**args, align_len=4))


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
    assert_refused_untouched(foreach_expm1, dict(x=[memory[:, :37]]), [memory[:, 36:]])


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


@every_call
def test_a_refused_input_leaves_out_untouched(op, args):
    out = blank(op(**args))
    assert_refused_untouched(op, args | dict(soc="banana"), out, "soc")
    for name in tensor_names(args):
        # In a list only the last member is bad, so the others must not have been done by then.
        last = len(members(args[name])) - 1
        bad = replaced(args[name], {last: members(args[name])[last].astype(np.float64)})
        assert_refused_untouched(op, args | {name: bad}, out, name)


def test_a_refused_group_table_leaves_out_untouched():
    args = swiglu_args(groups=[3, 3])
    out = blank(dequant_swiglu_quant(**args))
    args["group_index"][1] = 4
    assert_refused_untouched(dequant_swiglu_quant, args, out, "group_index")

    args = dict(x=signed((6, 8), F16), smooth_scales=signed((2, 8), F16), group_index=I32([3, 6]))
    out = blank(dynamic_quant(**args))
    args["group_index"][1] = 7
    assert_refused_untouched(dynamic_quant, args, out, "group_index")
