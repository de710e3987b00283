"""MindIE-SD's laser attention."""

import pytest
import torch

import foothill.npu
from support import cases

from ..attention import SCALE, assert_rounded, attend, operand
from ..helpers import run

LA = "mindiesd.la"
QKV = {name: operand(1, 1, 256, 128, seed=i) for i, name in enumerate(("query", "key", "value"))}
CALLS = {LA: QKV | dict(scale_value=SCALE, head_num=1, pre_tokens=200)}
REFUSED = [
    (LA, "query must be float16", dict(query=QKV["query"].bfloat16())),
    (LA, "key must be [B, N", dict(key=QKV["key"][:, :, :200])),
    (LA, "head_num", dict(head_num=2)),
    (LA, "pre_tokens", dict(pre_tokens=256)),
]
LACKING = [
    (LA, dict(atten_mask=torch.zeros(256, 256).half())),
    (LA, dict(input_layout="BSND")),
    (LA, dict(keep_prob=0.5)),
]


@cases("pre_tokens, keys", [(212, 300), (0, 512), (2**31 - 1, 512)])
def test_it_attends_to_what_la_preprocess_returns(pre_tokens, keys):
    """Padding that pre_tokens does not hide takes part, with a score and a value of 0."""
    query, key, value = (operand(1, n, 2, 128, seed=i) / 2 for i, n in enumerate([5, 300, 300]))
    padded = run("mindiesd.la_preprocess", query, key, value)
    lse, y = run(LA, *padded, scale_value=SCALE, head_num=2, pre_tokens=pre_tokens)
    key, value = (torch.cat([x[0], x.new_zeros(keys - 300, 2, 128)]) for x in (key, value))
    assert (y.dtype, y.shape) == (torch.float32, (1, 2, 256, 128))
    assert_rounded(y[0, :, :5].transpose(0, 1), attend(query[0], key, value)[0])
    assert (lse.dtype, lse.shape, lse.any()) == (torch.float32, (1, 2, 256), False)


def test_lse_is_unwritten():
    foothill.npu.install(poison=True)
    lse, y = run(LA, **CALLS[LA])
    assert lse.isnan().all() and y.isfinite().all()


def test_only_the_910s_have_it():
    foothill.npu.install("ascend950")
    with pytest.raises(RuntimeError, match="ascend950 does not have"):
        run(LA, **CALLS[LA])
