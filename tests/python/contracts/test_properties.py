"""Random calls of every operator on every chip: legal ones are right, illegal ones are refused."""

import functools

import hypothesis
from hypothesis import given, note
from hypothesis import strategies as st

import foothill
from ops import OPERATORS
from ops.every import every_operator
from support import (
    assert_same,
    cases,
    describe,
    map_arrays,
    no_soc_warnings,
    present,
    replaced,
    seeded,
    tensor_names,
    using,
)
from support.draw import KNOWN_CHIPS, Draw, accepts
from support.layouts import broadcast, scattered, scattered_like
from support.out import SPOILERS, assert_gaps_unwritten, blank

from .faults import faults

pytestmark = no_soc_warnings

ON_CHIPS = [
    (op, soc) for op in OPERATORS.values() for soc in KNOWN_CHIPS if accepts(op.definition, soc)
]


def examples(count):
    """Hypothesis draws a seed alone. Its own choices lean to small and repeated ones, which would
    seldom reach a kernel's rarer paths, and a seed cannot be shrunk: a failure notes its call."""
    settings = hypothesis.settings(seeded, max_examples=count, phases=[hypothesis.Phase.generate])
    return lambda test: settings(given(random=st.randoms(use_true_random=True))(test))


def legal_call(random, op, soc):
    args = op.module.draw_call(Draw(random, op.definition, soc))
    note(f"{op}({describe(args)})")
    return args


def strides(value):
    return map_arrays(lambda array: array.strides, value)


def check_views(random, op, args):
    """Inputs and `out` in random layouts give the bits of contiguous ones, and keep their gaps."""
    views = {}
    for name in tensor_names(args):
        view = args[name]
        if random.random() < 0.7:
            view = map_arrays(functools.partial(scattered, random), view)
        if random.random() < 0.15 and name not in getattr(op.module, "TABLES", ()):
            view = map_arrays(functools.partial(broadcast, random), view)
        views[name] = view
    want = op(**args | map_arrays(lambda view: view.copy(order="C"), views))
    strided_out = random.random() < 0.5
    out = (
        map_arrays(functools.partial(scattered_like, random), want) if strided_out else blank(want)
    )
    note(f"on {foothill.get_isa()}, strides {strides(views)}, of out {strides(out)}")
    assert op(**args | views, out=out) is out
    assert_same(out, want)
    if strided_out:
        assert_gaps_unwritten(out)


def check_legal_call(random, op, soc):
    args = legal_call(random, op, soc) | dict(soc=soc)
    for isa, want in op.on_every_isa(args):
        with using(isa=isa, threads=random.randint(1, 3)):
            assert_same(op(**args), want)
            check_views(random, op, args)


@every_operator
@examples(200)
def test_legal_calls(op, random):
    check_legal_call(random, op, None)


@cases("op, soc", ON_CHIPS)
@examples(20)
def test_legal_calls_on_a_chip(op, soc, random):
    check_legal_call(random, op, soc)


@cases("op, soc", [*((op, None) for op in OPERATORS.values()), *ON_CHIPS])
@examples(6)
def test_illegal_calls(op, soc, random):
    args = legal_call(random, op, soc)
    call = args | dict(soc=soc)
    if not op.mutated:
        call["out"] = blank(op(**call))
    for parameter, changes in faults(op, args, soc):
        op.refuses(parameter, **call | changes)
    for index, array in present(call.get("out")):
        for spoil in SPOILERS.values() if array.size and array.ndim else ():
            op.refuses("out", **call | dict(out=replaced(call["out"], {index: spoil(array)})))
