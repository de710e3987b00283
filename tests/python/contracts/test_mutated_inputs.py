"""An input that is written in place must be fit for that, or is refused before anything is written.

test_out.py checks that any layout serves, since `Operator` copies such inputs into `out`.
"""

import itertools

import numpy as np
import pytest

from ops.every import every_call_in_place
from support import assert_same, map_arrays, tensor_names
from support.layouts import folded, overlapping


def own(args):
    return map_arrays(np.copy, args)


@every_call_in_place
def test_only_the_mutated_inputs_change(op, args):
    passed = own(args)
    assert op.function(**passed) is None
    want = args | dict(zip(op.mutated, op.oracle(**args), strict=True))
    for name in tensor_names(args):
        assert_same(passed[name], want[name])


@every_call_in_place
def test_there_is_no_out(op, args):
    with pytest.raises(TypeError, match="out"):
        op.function(**own(args), out=None)


@every_call_in_place
def test_unwritable_storage(op, args):
    for name in op.mutated:
        array = args[name].copy()
        for bad in (
            np.broadcast_to(array, array.shape),
            folded(array, 0),
            folded(array, array.itemsize),
        ):
            op.refuses(name, **own(args) | {name: bad})


@every_call_in_place
def test_overlap_with_any_other_input(op, args):
    for name, other in itertools.permutations(tensor_names(args), 2):
        if name in op.mutated:
            source, target = overlapping(args[other], args[name])
            blamed = f"{name}|{other}" if other in op.mutated else name
            op.refuses(blamed, **own(args) | {name: target, other: source})


@every_call_in_place
def test_a_refused_input_leaves_them_untouched(op, args):
    op.refuses("soc", **own(args), soc="banana")
    for name in tensor_names(args):
        op.refuses(name, **own(args) | {name: args[name].astype(np.float64)})
