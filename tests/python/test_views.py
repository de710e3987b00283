"""However an input lies in memory, the result has the bits of its contiguous copy's."""

import ctypes
import functools
import mmap

import numpy as np

from support import (
    F16,
    I32,
    I64,
    LAYOUTS,
    OK,
    assert_same,
    byte_swapped,
    cases,
    copied,
    dequant_swiglu_quant,
    dynamic_quant,
    every_call,
    factors,
    map_arrays,
    members,
    misaligned,
    signed,
    swiglu_args,
    tensor_names,
    using,
)

PROT_NONE = 0


def laid_out(layout, value):
    return map_arrays(lambda a: copied(a, LAYOUTS[layout](a.shape, a.dtype)), value)


def guarded(array, *, at_end=True):
    """A copy that ends, or starts, right at a page that cannot be read or written."""
    page = mmap.PAGESIZE
    size = array.nbytes + -array.nbytes % page
    memory = np.frombuffer(mmap.mmap(-1, size + 2 * page), np.uint8)
    for guard in memory[:page], memory[-page:]:
        address = ctypes.c_void_p(guard.ctypes.data)
        assert ctypes.CDLL(None).mprotect(address, ctypes.c_size_t(page), PROT_NONE) == 0
    start = page + size - array.nbytes if at_end else page
    return copied(
        array, memory[start : start + array.nbytes].view(array.dtype).reshape(array.shape)
    )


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
        view = map_arrays(lambda a: np.broadcast_to(a.take([-1], axis), a.shape), args[name])
        assert_same(op(**args | {name: view}), op(**args | {name: map_arrays(np.copy, view)}))


@every_call
def test_inputs_may_be_read_only_and_are_not_changed(op, args):
    originals = map_arrays(np.copy, args)
    op.check(**map_arrays(lambda a: np.broadcast_to(a, a.shape), args))
    for name in tensor_names(args):
        assert_same(args[name], originals[name])


def test_left_half_of_a_matrix(isa):
    x = signed((2, 16), F16)[:, :8]
    assert_same(dynamic_quant(x), dynamic_quant(x.copy()))


@cases("layout", LAYOUTS)
def test_strided_inputs_on_several_threads(layout):
    x = signed((3, 101, 1030), F16)
    for op, args in [
        (dequant_swiglu_quant, dict(quant_mode="dynamic")),
        *((dynamic_quant, dict(quant_mode=m)) for m in ("pertoken", "pertensor", "perchannel")),
    ]:
        with using(threads=3):
            got = op(laid_out(layout, x), **args)
        assert_same(got, op(x, **args))


@every_call
@cases("at_end", [True, False])
def test_nothing_outside_a_tensor_is_touched(isa, op, args, at_end):
    want, guard = op(**args), functools.partial(guarded, at_end=at_end)
    out = map_arrays(lambda a: guard(np.zeros_like(a)), want)
    assert_same(op(**map_arrays(guard, args), out=out), want)


@cases("groups", [1, 3, 60])
@cases("dtype", [I64, I32])
@cases("paired", [False, True])
def test_group_table_ending_at_a_guard_page(isa, groups, dtype, paired):
    # Rows remain after the last group, which tempts a kernel to look for another.
    table = np.array([[g, 2] if paired else 2 for g in range(groups)], dtype)
    args = swiglu_args((2 * groups + 3, 64), groups=table, quant_scale=factors(groups, 32))
    dequant_swiglu_quant.check(**map_arrays(guarded, args), activate_left=True)


@every_call
@cases("spoil", [misaligned, byte_swapped])
def test_foreign_storage_is_refused(op, args, spoil):
    # Single bytes have neither alignment nor order, so they must still be accepted.
    for name in tensor_names(args):
        verdict = name if members(args[name])[0].itemsize > 1 else OK
        op.expect(verdict, **args | {name: map_arrays(spoil, args[name])})


@cases("batch", [1, 3])
def test_a_wide_transposed_matrix_with_a_scale_per_channel(isa, batch):
    x = signed((batch, 5000, 70), F16).swapaxes(-1, -2)
    options = dict(quant_mode="perchannel", is_symmetrical=False)
    assert_same(dynamic_quant(x, **options), dynamic_quant(np.ascontiguousarray(x), **options))
