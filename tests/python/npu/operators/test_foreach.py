import pytest
import torch

import foothill.npu
from support import BF16, F16, F32

from ..helpers import assert_equal, on_npu, signed


def test_foreach_expm1_is_foothills_for_a_list_of_any_length_and_mix():
    x = [signed((9, 7), dtype, seed).T for seed in range(90) for dtype in (F32, F16, BF16)]
    want = [foothill.foreach_expm1([member])[0] for member in x]
    torch.testing.assert_close(want, [member.expm1() for member in x])
    tensors = on_npu(x)
    assert_equal([y.cpu() for y in torch._foreach_expm1(tensors)], want)
    assert_equal([y.cpu() for y in tensors], x)
    torch._foreach_expm1_(tensors)
    assert_equal([y.cpu() for y in tensors], want)


def test_foreach_expm1_leaves_integers_to_torch_and_refuses_float64():
    (y,) = torch._foreach_expm1([torch.arange(3).npu()])
    assert_equal(y.cpu(), torch.arange(3).expm1())
    tensors = on_npu([torch.ones(1).double()] * 2)
    with pytest.raises(RuntimeError, match="float64"):
        torch._foreach_expm1_(tensors)
    assert tensors[0].item() == 1


def test_expm1_in_place_of_repeated_elements():
    with pytest.raises(RuntimeError, match="self must not repeat"):
        torch._foreach_expm1_([torch.ones(1).npu().expand(3)])
