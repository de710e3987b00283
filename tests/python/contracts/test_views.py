"""However an input lies in memory, the result has the bits of its contiguous copy's."""

import functools

import numpy as np

from ops.every import every_call
from support import OK, assert_same, cases, map_arrays, members, tensor_names
from support.layouts import LAYOUTS, byte_swapped, guarded, laid_out, misaligned


@every_call
@cases("layout", LAYOUTS)
def test_strided_inputs(isa, op, args, layout):
    want = op(**args)
    for name in tensor_names(args):
        assert_same(op(**args | {name: laid_out(layout, args[name])}), want)
    got = op(**laid_out(layout, args))
    assert_same(got, want)
    assert all(array is None or array.flags.c_contiguous for array in members(got))


@every_call
@cases("axis", [0, -1])
def test_zero_strides(isa, op, args, axis):
    for name in tensor_names(args):
        if name.startswith("cu_seqlens"):  # It must start with 0, and so cannot repeat its end.
            continue
        view = map_arrays(lambda a: np.broadcast_to(a.take([-1], axis), a.shape), args[name])
        assert_same(op(**args | {name: view}), op(**args | {name: map_arrays(np.copy, view)}))


@every_call
def test_inputs_may_be_read_only_and_are_not_changed(op, args):
    originals = map_arrays(np.copy, args)
    op.check(**map_arrays(lambda a: np.broadcast_to(a, a.shape), args))
    for name in tensor_names(args):
        assert_same(args[name], originals[name])


@every_call
@cases("at_end", [True, False])
def test_nothing_outside_a_tensor_is_touched(isa, op, args, at_end):
    want, guard = op(**args), functools.partial(guarded, at_end=at_end)
    out = map_arrays(lambda a: guard(np.zeros_like(a)), want)
    assert_same(op(**map_arrays(guard, args), out=out), want)


@every_call
@cases("spoil", [misaligned, byte_swapped])
def test_foreign_storage_is_refused(op, args, spoil):
    # Single bytes have neither alignment nor order, so they must still be accepted.
    for name in tensor_names(args):
        verdict = name if members(args[name])[0].itemsize > 1 else OK
        op.expect(verdict, **args | {name: map_arrays(spoil, args[name])})
