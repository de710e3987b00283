"""How torch_npu's operators are bound, and what their results hold where a chip writes nothing."""

from unittest import mock

import numpy as np
import torch

import foothill.npu
import support
from ops import dequant_swiglu_quant
from support import F32, cases

from .calls import FUSED, GROUPED, ROUTING, SWIGLU, TOTALS
from .helpers import assert_equal, run


def test_both_spellings_are_one_operator_and_outlast_a_stub():
    import torch_npu

    real = torch.ops.npu.npu_swiglu
    torch.ops.npu.npu_swiglu = torch.ops._C_ascend = mock.MagicMock()
    foothill.npu.install()
    assert torch_npu.npu_swiglu.default._schema == real.default._schema
    assert torch_npu.npu_swiglu is torch.ops.npu.npu_swiglu
    assert isinstance(torch.ops._C_ascend.npu_dequant_swiglu_quant, torch._ops.OpOverloadPacket)


def test_outputs_own_their_memory():
    x = torch.ones(1, 8).half().npu()
    y, _ = torch.ops.npu.npu_dynamic_quant(x)
    x.set_(torch.empty(0).half().npu())
    assert y.tolist() == [[127] * 8]


def is_unwritten(tensor, poison):
    if poison and tensor.is_floating_point():
        return bool(tensor.isnan().all())
    return bool((tensor == (torch.iinfo(tensor.dtype).min if poison else 0)).all())


STATIC = dict(quant_scale=support.factors(32), quant_offset=support.signed(32, F32))
PAIRS = np.array([[0, 3], [1, 0], [2, 2]])
SHORT = TOTALS.clamp(max=3)


@cases(
    ("name", "args", "written"),  # how many rows of each result a device writes; None for all
    [
        ("npu_dequant_swiglu_quant", SWIGLU, [3, 3]),
        ("npu_dequant_swiglu_quant", SWIGLU | dict(group_index=PAIRS), [3, 3]),
        (
            "npu_dequant_swiglu_quant",
            dequant_swiglu_quant.module.call(quant_mode=0, **STATIC),
            [None, 0],
        ),
        ("_C_ascend.npu_dequant_swiglu_quant", SWIGLU, [3, 3]),
        (
            "_C_ascend.npu_dequant_swiglu_quant",
            SWIGLU | dict(group_index=PAIRS[1:].repeat([1, 2], 0)),
            [4, 4],
        ),
        ("_C_ascend.grouped_matmul_swiglu_quant", FUSED | dict(group_list=SHORT), [3, 3, 0]),
        ("npu_grouped_matmul", GROUPED | dict(group_list=SHORT), [3]),
        (
            "npu_grouped_matmul",
            GROUPED | dict(group_list=np.array([1, 0, 1]), group_list_type=1),
            [2],
        ),
        (
            "npu_moe_init_routing_v2",
            ROUTING | dict(expert_tokens_num_flag=False),
            [None, None, 0, 0],
        ),
        (
            "npu_moe_init_routing_v2",
            ROUTING | dict(active_expert_range=[1, 3], quant_mode=1),
            [4, None, None, 4],
        ),
    ],
)
def test_poison_takes_the_place_of_zeros(name, args, written):
    plain = run(name, **args)
    foothill.npu.install(poison=True)
    for clean, marked, rows in zip(plain, run(name, **args), written, strict=True):
        clean, marked = torch.atleast_1d(clean, marked)
        assert_equal(marked[:rows], clean[:rows])
        if rows is not None:
            assert len(clean) > rows
            assert is_unwritten(clean[rows:], False) and is_unwritten(marked[rows:], True)
