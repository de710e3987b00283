"""npu_swiglu_quant, against its formula in float64."""

import torch
from torch.nn.functional import silu

from support import BF16, F32, cases, formats

from ..helpers import factors, run, signed

NAME = "npu_swiglu_quant"
X, SMOOTH, OFFSETS = signed((2, 3, 16), BF16) / 2, factors(3, 8), signed((3, 8), F32)
TOTALS, GROUP_OF_ROW = torch.tensor([2, 2, 6]).int(), torch.tensor([[0, 0, 2], [2, 2, 2]])
CALLS = {NAME: dict(x=X, smooth_scales=SMOOTH, group_index=TOTALS, quant_mode=1)}
REFUSED = [
    (NAME, "x must be", dict(x=X.int())),
    (NAME, "x must have", dict(x=X[0, 0])),
    (NAME, "x must have", dict(x=X[..., :6], dst_type=torch.quint4x2)),
    (NAME, "dst_type", dict(dst_type=torch.uint8)),
    (NAME, "offsets", dict(quant_mode=0)),
    (NAME, "smooth_scales", dict(smooth_scales=SMOOTH[:2])),
    (NAME, "group_index", dict(group_index=TOTALS.long())),
    (NAME, "group_index", dict(group_index=TOTALS.flip(0))),
    (NAME, "group_index", dict(group_list_type=1)),
]


def activated(left):
    gate, partner = X.double().chunk(2, -1)[:: 1 if left else -1]
    return silu(gate) * partner


@cases("dst_type, name, top", [(None, "int8", 127), (torch.quint4x2, "int4", 7)])
def test_the_dynamic_scale_is_a_factor(dst_type, name, top):
    y, scale = run(NAME, **CALLS[NAME], dst_type=dst_type)
    v = activated(left=False) * SMOOTH[GROUP_OF_ROW]
    want = top / v.abs().amax(-1)
    torch.testing.assert_close(scale, want.float())
    assert y.dtype == torch.int8
    assert abs(formats.decode(y.numpy(), name) - (v * want[..., None]).numpy()).max() < 0.5001


@cases("columns", [slice(None), 0])
def test_static_counts_that_leave_the_last_row_out(columns):
    tables = dict(smooth_scales=SMOOTH[:, columns], offsets=OFFSETS[:, columns])
    counts = torch.tensor([2, 0, 3]).int()
    y, _ = run(NAME, X, **tables, group_index=counts, group_list_type=1, activate_left=True)
    smooth, offsets = (table.reshape(3, -1)[GROUP_OF_ROW] for table in tables.values())
    want = activated(left=True) * smooth + offsets
    want[-1, -1] = 0
    assert (y - want).abs().max() < 0.5001


def test_without_groups_or_smoothing():
    assert (run(NAME, X)[0] - activated(left=False)).abs().max() < 0.5001
    assert [y.shape for y in run(NAME, X[:0], quant_mode=1)] == [(0, 3, 8), (0, 3)]
