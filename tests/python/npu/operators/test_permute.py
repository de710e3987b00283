import torch

from support import BF16, F32, I8, cases
from support.tracing import compiled

from ..calls import EXPERT_IDX, TOKENS
from ..helpers import assert_equal, factors, run, signed

# EXPERT_IDX is [[3, 1], [0, 1], [1, 2]].
TOKEN_OF_ROW, ROW_OF_PAIR = [1, 0, 1, 2, 2, 0], torch.tensor([5, 1, 0, 2, 3, 4]).int()
FINALIZE = dict(
    expanded_permuted_rows=signed((6, 8), F32),
    skip1=signed((3, 8), F32, 1),
    skip2=signed((3, 8), F32, 2),
    bias=signed((4, 8), F32),
    scales=factors(3, 2),
    expanded_src_to_dst_row=ROW_OF_PAIR,
    export_for_source_row=EXPERT_IDX,
)

CALLS = {
    "npu_moe_token_permute": dict(tokens=TOKENS, indices=EXPERT_IDX),
    "npu_moe_finalize_routing": FINALIZE,
}
REFUSED = [
    ("npu_moe_token_permute", "tokens", dict(tokens=TOKENS[None])),
    ("npu_moe_token_permute", "tokens", dict(tokens=TOKENS.int())),
    ("npu_moe_token_permute", "indices", dict(indices=EXPERT_IDX.float())),
    ("npu_moe_token_permute", "indices", dict(indices=EXPERT_IDX[1:])),
    ("npu_moe_token_permute", "indices", dict(indices=torch.zeros(3, 513).int())),
    ("npu_moe_token_permute", "num_out_tokens", dict(num_out_tokens=-7)),
    *(
        ("npu_moe_finalize_routing", parameter, changes)
        for parameter, changes in [
            ("drop_pad_mode", dict(drop_pad_mode=4)),
            ("expanded_permuted_rows", dict(drop_pad_mode=1)),
            ("skip1", dict(skip1=None)),
            ("skip2", dict(skip2=signed((1, 8), F32))),
            ("bias", dict(bias=signed(8, F32))),
            ("scales", dict(scales=factors(6))),
            ("k must", dict(scales=None, k=4)),
            ("expanded_src_to_dst_row", dict(expanded_src_to_dst_row=ROW_OF_PAIR[1:])),
            ("expanded_src_to_dst_row", dict(expanded_src_to_dst_row=ROW_OF_PAIR + 1)),
            ("export_for_source_row", dict(export_for_source_row=None)),
            ("export_for_source_row", dict(export_for_source_row=EXPERT_IDX + 1)),
        ]
    ),
]
LACKING = [("npu_moe_token_permute", dict(padded_mode=True))]


@cases("limit, rows", [(None, 6), (0, 6), (4, 4), (9, 6), (-1, 5), (-6, 0)])
def test_permute_keeps_some_rows_and_gives_every_pairs(limit, rows):
    y, row_idx = run("npu_moe_token_permute", TOKENS, EXPERT_IDX, limit)
    assert_equal((y, row_idx), (TOKENS[TOKEN_OF_ROW[:rows]], ROW_OF_PAIR))


@cases("dtype", [I8, F32])
def test_permute_takes_a_vector_of_any_integers(dtype):
    tokens, indices = signed((4, 1), dtype), torch.tensor([2**40, 20000, -1, 20000])
    y, row_idx = run("npu_moe_token_permute", tokens, indices)
    assert_equal(y, tokens[[2, 1, 3, 0]])
    assert row_idx.tolist() == [3, 1, 0, 2]


def test_permute_of_no_tokens():
    y, row_idx = run("npu_moe_token_permute", TOKENS[:0], EXPERT_IDX[:0])
    assert (y.shape, row_idx.shape) == ((0, 8), (0,))


@cases("limit, is_compiled", [(None, False), (4, False), (4, True)])
def test_a_tokens_gradient_is_the_sum_over_its_rows(limit, is_compiled, fresh_dynamo):
    def permute(tokens, indices):
        return torch.ops.npu.npu_moe_token_permute(tokens, indices, limit)[0]

    tokens, grad = TOKENS.npu().requires_grad_(), signed((limit or 6, 8), BF16)
    (compiled(permute) if is_compiled else permute)(tokens, EXPERT_IDX.npu()).backward(grad.npu())
    want = torch.zeros(3, 8).index_add(0, torch.tensor(TOKEN_OF_ROW[:limit]), grad.float())
    assert_equal(tokens.grad.cpu(), want.bfloat16())


@cases("mode", range(4))
def test_finalize_routing(mode):
    rows, skip1, skip2, bias, scales, table, experts = FINALIZE.values()
    table = table.masked_fill(table == 3, -1) if mode % 2 else table
    by_token = table.view(2, 3).T if mode < 2 else table.view(3, 2)
    terms = rows[by_token] * (by_token >= 0)[..., None] + bias[experts]
    rows = rows.view(2, 3, 8) if mode % 2 else rows
    got = run("npu_moe_finalize_routing", rows, skip1, skip2, bias, scales, table, experts, mode)
    torch.testing.assert_close(got, skip1 + skip2 + (terms * scales[..., None]).sum(1))


def test_finalize_routing_with_only_rows_rounds_once():
    rows, table = torch.tensor([[256], [1]]).bfloat16(), torch.tensor([0, 1, 1]).int()
    y = run("npu_moe_finalize_routing", rows, None, None, None, None, table, None, 2, 3)
    assert_equal(y, torch.tensor([[258]]).bfloat16())


def test_unpermute_leaves_out_the_pairs_that_permute_dropped():
    tokens = TOKENS.float().npu().requires_grad_()
    rows, row_idx = torch.ops.npu.npu_moe_token_permute(tokens, EXPERT_IDX.npu(), 4)
    y = torch.ops.npu.npu_moe_token_unpermute(rows, row_idx, torch.ones(3, 2).npu())
    y.sum().backward()
    kept = torch.tensor([[1.0], [2.0], [1.0]])  # by ROW_OF_PAIR
    assert torch.equal(y.cpu(), TOKENS.float() * kept)
    assert torch.equal(tokens.grad.cpu(), kept.expand(3, 8))
