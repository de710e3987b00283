"""NumPy's relatives of the plain array."""

import ml_dtypes
import numpy as np
import pytest

import foothill
from support import assert_same, cases


@cases("scalar", [np.float32, np.float16, ml_dtypes.bfloat16])
def test_a_scalar_is_an_array_of_rank_zero(scalar):
    (y,) = foothill.foreach_expm1([scalar(1)])
    assert_same([y], [np.array(np.expm1(1.0)).astype(scalar)])


def test_a_scalar_serves_as_a_scale():
    x, scale = np.array([[3, -8]], np.float32), np.float32(0.5)
    words = np.uint64(2 << 32)  # a shift by 3
    assert foothill.ascend_dequant_s16(x.astype(np.int32), words).tolist() == [[0, -1]]
    assert foothill.explain("foreach_expm1", x=scale) == foothill.explain(
        "foreach_expm1", x=np.array(scale)
    )


def test_a_scalar_cannot_be_written():
    with pytest.raises(TypeError, match=r"out\[0\] must be a NumPy array"):
        foothill.foreach_expm1([np.float32(1)], out=[np.float32(0)])


def test_a_mask_is_ignored_with_a_warning_at_the_callers_line():
    x = np.ma.array([[1, 127]], mask=[[0, 1]], dtype=np.float16)
    with pytest.warns(UserWarning, match="dynamic_quant: x is a masked array") as heard:
        y, _, _ = foothill.dynamic_quant(x)
    assert y.tolist() == [[1, 127]]
    assert heard[0].filename == __file__
    with pytest.warns(UserWarning, match=r"out\[0\] is a masked array"):
        foothill.foreach_expm1([x.data], out=[x])
