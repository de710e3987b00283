"""Operands that several modules share."""

import pytest
import torch

from ops import dequant_swiglu_quant
from support import BF16, I8

from .helpers import factors, signed

X, W = signed((5, 24), I8), signed((3, 24, 64), I8)
EXPERT_OF_ROW = torch.tensor([0, 0, 2, 2, 2])
TOTALS = torch.tensor([2, 2, 5])
PRODUCT = torch.einsum("tk,tkn->tn", X.int(), W.int()[EXPERT_OF_ROW])
GROUPED = dict(x=[X], weight=[W], group_list=TOTALS, group_type=0, split_item=2, output_dtype=3)
FUSED = dict(x=X, weight=W, weight_scale=factors(3, 64), x_scale=factors(5), group_list=TOTALS)

# Samples are made on the host, so their weights cannot be FRACTAL_NZ.
allow_nd_weights = pytest.mark.filterwarnings("ignore:grouped_matmul_swiglu_quant_weight_nz")

TOKENS, EXPERT_IDX = signed((3, 8), BF16), torch.tensor([[3, 1], [0, 1], [1, 2]]).int()
ROUTING = dict(x=TOKENS, expert_idx=EXPERT_IDX, expert_num=4, expert_tokens_num_flag=True)

SWIGLU = dequant_swiglu_quant.module.call((5, 64), groups=[2, 0, 1], quant_mode=1)
