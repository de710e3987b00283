"""What torch_npu's operators refuse: what the chip would, and what Foothill lacks."""

import re

import pytest
import torch

import foothill.npu
from support import F32, cases

from .calls import GROUPED, allow_nd_weights
from .helpers import find, on_npu, run, signed
from .operators import CALLS, LACKING, REFUSED


def blaming(name, parameter):
    return f"^{name.rpartition('.')[2]}: .*{re.escape(parameter)}"


@pytest.mark.filterwarnings("ignore::foothill.SocWarning")
@cases(("name", "parameter", "changes"), REFUSED)
def test_what_the_chip_refuses(name, parameter, changes):
    with pytest.raises(RuntimeError, match=blaming(name, parameter)) as refusal:
        run(name, **CALLS[name] | changes)
    assert refusal.type is RuntimeError


@cases(("name", "changes"), LACKING)
def test_what_foothill_lacks(name, changes):
    (parameter,) = changes
    with pytest.raises(NotImplementedError, match=blaming(name, parameter)):
        run(name, **CALLS[name] | changes)


@allow_nd_weights
@cases("name", CALLS)
def test_each_operand_must_be_on_the_npu(name):
    args = on_npu(CALLS[name])
    find(name)(**args)
    for parameter, value in args.items():
        if parameter in ("context_lens", "seq_len"):  # ATB takes its lengths from the host.
            continue
        if isinstance(value, torch.Tensor):
            mixed = args | {parameter: value.cpu()}
        elif isinstance(value, list):
            mixed = args | {parameter: [*value[:-1], value[-1].cpu()]}
        else:
            continue
        with pytest.raises(RuntimeError, match=blaming(name, f"{parameter} is on cpu")):
            find(name)(**mixed)


@cases(
    ("soc", "name"),
    [
        ("ascend950", "mindiesd.la_preprocess"),
        ("ascend310p", "npu_dequant_swiglu_quant"),
        ("ascend310p", "npu_swiglu"),  # of bfloat16
        ("ascend310p", "_C_ascend.npu_dequant_swiglu_quant"),
    ],
)
def test_a_chip_without_the_operator(soc, name):
    foothill.npu.install(soc)
    with pytest.raises(RuntimeError, match=soc):
        run(name, **CALLS[name])


def test_a_graph_cannot_capture_a_result_per_group():
    args = on_npu(GROUPED | dict(split_item=0))
    with pytest.raises(RuntimeError, match="split_item"), torch.npu.graph(torch.npu.NPUGraph()):
        torch.ops.npu.npu_grouped_matmul(**args)


@cases("compiled", [False, True])
def test_a_missing_gradient_is_an_error_once_it_is_needed(compiled):
    def norm(x):
        return torch.ops.npu.npu_add_rms_norm(x, x, x[0])[0]

    function = torch.compile(norm, fullgraph=True, backend="aot_eager") if compiled else norm
    y = function(signed((3, 8), F32).npu().requires_grad_())
    with pytest.raises(NotImplementedError, match="npu_add_rms_norm: the gradient"):
        y.sum().backward()
