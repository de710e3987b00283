"""Random calls of every operator on every chip: legal ones are right, illegal ones are refused."""

import functools

import hypothesis
import numpy as np
from hypothesis import given, note
from hypothesis import strategies as st

import foothill
from drawing import (
    CHIPS,
    RECIPES,
    RULES,
    Draw,
    accepts,
    broadcast,
    faults,
    scattered,
    scattered_like,
)
from foothill._registry import definitions
from support import (
    Operator,
    assert_same,
    bits,
    cases,
    describe,
    map_arrays,
    no_soc_warnings,
    seeded,
    tensor_names,
    using,
)
from test_out import SPOILERS, assert_refused_untouched, blank, outputs, replaced

pytestmark = no_soc_warnings

# Repeating a table's entries would make it illegal.
GROUP_TABLES = "group_index", "group_list"

ON_CHIPS = [
    (name, soc)
    for name, definition in definitions().items()
    for soc in CHIPS
    if accepts(definition, soc)
]


def examples(count):
    """Hypothesis draws a seed alone. Its own choices lean to small and repeated ones, which would
    seldom reach a kernel's rarer paths, and a seed cannot be shrunk: a failure notes its call."""
    settings = hypothesis.settings(seeded, max_examples=count, phases=[hypothesis.Phase.generate])
    return lambda test: settings(given(random=st.randoms(use_true_random=True))(test))


def legal_call(random, name, soc):
    args = RECIPES[name](Draw(random, definitions()[name], soc))
    note(f"{name}({describe(args)})")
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
        if random.random() < 0.15 and name not in GROUP_TABLES:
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
    for _, view in outputs(out) if strided_out else ():
        bits(view)[...] = np.iinfo(bits(view).dtype).max
        assert (view.base.reshape(-1).view(np.uint8) == 0xFF).all(), "the gaps were written"


def check_legal_call(random, name, soc):
    op, args = Operator(name), legal_call(random, name, soc) | dict(soc=soc)
    want = op.check(**args)
    for isa in foothill.available_isas():
        with using(isa=isa, threads=random.randint(1, 3)):
            assert_same(op(**args), want)
            check_views(random, op, args)


def test_every_operator_has_a_recipe_and_rules():
    assert RECIPES.keys() == RULES.keys() == definitions().keys()


@cases("name", definitions())
@examples(200)
def test_legal_calls(name, random):
    check_legal_call(random, name, None)


@cases("name, soc", ON_CHIPS)
@examples(20)
def test_legal_calls_on_a_chip(name, soc, random):
    check_legal_call(random, name, soc)


@cases("name, soc", [*((name, None) for name in definitions()), *ON_CHIPS])
@examples(6)
def test_illegal_calls(name, soc, random):
    op, args = Operator(name), legal_call(random, name, soc)
    call = args | dict(soc=soc)
    out = blank(op(**call))
    for parameter, changes in faults(definitions()[name], args, soc):
        assert_refused_untouched(op, call | changes, out, parameter)
    for index, array in outputs(out):
        for spoil in SPOILERS.values() if array.size and array.ndim else ():
            assert_refused_untouched(op, call, replaced(out, {index: spoil(array)}))
