"""The general checks, for the operators and the options that only an ascend950 has."""

import pytest
import torch

import foothill.npu
from support import cases
from support.tracing import compiled

from .helpers import find, on_npu, run
from .operators import CALLS, CALLS_ON_950, REFUSED_ON_950
from .test_refusals import blaming
from .test_tracing import assert_equal, each, positional

pytestmark = pytest.mark.usefixtures("fresh_dynamo")


@cases("name", CALLS_ON_950)
def test_another_chip_refuses_the_operator(name):
    with pytest.raises(RuntimeError, match="ascend910b"):
        run(name, **CALLS_ON_950[name])


@cases("name", CALLS_ON_950)
def test_tracers_agree_with_the_kernel(name):
    foothill.npu.install("ascend950")
    op, (args, kwargs) = find(name), positional(name, on_npu(CALLS_ON_950[name]))
    report = torch.library.opcheck(op.default, args, kwargs, test_utils="test_faketensor")
    assert set(report.values()) == {"SUCCESS"}
    results = compiled(lambda: op(*args, **kwargs))(), op(*args, **kwargs)
    assert_equal(*each(lambda y: y.view(torch.uint8), results))


@cases(("name", "parameter", "changes"), REFUSED_ON_950)
def test_what_the_chip_refuses(name, parameter, changes):
    foothill.npu.install("ascend950")
    with pytest.raises(RuntimeError, match=blaming(name, parameter)) as refusal:
        run(name, **(CALLS | CALLS_ON_950)[name] | changes)
    assert refusal.type is RuntimeError
