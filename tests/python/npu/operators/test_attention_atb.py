"""ATB's attention operators, which write into `out` and take lengths from the host."""

import torch

from support import I8, cases

from ..attention import HEADS, KEY_HEADS, SCALE, assert_rounded, attend, operands, paged, visible_in
from ..helpers import find, on_npu, signed

PAGED, MASKED = "atb._npu_paged_attention", "atb._npu_flash_attention"
COMMON = dict(num_heads=HEADS, num_kv_heads=KEY_HEADS, scale_value=SCALE)

QUERY, KEY, VALUE = operands((2,), (2, 70), sizes=(24, 16)).values()
(KEY_CACHE, TABLE), (VALUE_CACHE, _) = (paged([x[0], x[1, :9]], 16) for x in (KEY, VALUE))
DECODING = dict(query=QUERY, key_cache=KEY_CACHE, value_cache=VALUE_CACHE, block_table=TABLE)
DECODING |= COMMON | dict(
    context_lens=torch.tensor([70, 9]).int(), out=torch.zeros(2, HEADS, 16).half()
)


def prefill(dtype=torch.float16):
    tensors = operands((9,), (9,), dtype=dtype)
    lengths = torch.tensor([5, 4]).int()
    return tensors | COMMON | dict(seq_len=lengths, out=torch.zeros_like(tensors["query"]))


CALLS = {
    PAGED: DECODING,
    f"{PAGED}_get_workspace": DECODING,
    MASKED: prefill() | dict(mask=torch.zeros(5, 5).half()),
    f"{MASKED}_unpad": prefill(),
}
REFUSED = [
    (PAGED, "context_lens must be an int32", dict(context_lens=torch.tensor([70, 9]))),
    (PAGED, "context_lens must be from", dict(context_lens=torch.tensor([70, -1]).int())),
    (PAGED, "key_cache must have 4 heads", dict(num_kv_heads=4)),
    (PAGED, "out", dict(out=QUERY)),
    (MASKED, "seq_len", dict(seq_len=torch.tensor([5, 5]).int())),
    (MASKED, "mask must cover", dict(mask=torch.zeros(4, 4).half())),
    (MASKED, "mask must be", dict(mask=torch.zeros(5, 5))),
]
LACKING = [
    (PAGED, dict(key_cache=signed(KEY_CACHE.shape, I8))),
    (MASKED, dict(mask=torch.zeros(2, 5, 5).half())),
]


def decoded(lengths):
    rows = [attend(QUERY[[b]], KEY[b, :n], VALUE[b, :n])[0] for b, n in enumerate(lengths)]
    return torch.cat(rows)


def test_paged_attention():
    import torch_npu

    args = on_npu(DECODING) | dict(context_lens=DECODING["context_lens"])
    workspace = torch_npu._npu_paged_attention_get_workspace(**args)
    assert torch_npu._npu_paged_attention(**args, workspace=workspace) is None
    assert_rounded(args["out"].cpu(), decoded([70, 9]))


def test_a_graph_takes_new_lengths():
    args, graph, stream = on_npu(DECODING), torch.npu.NPUGraph(), torch.npu.Stream()
    with torch.npu.graph(graph, stream=stream):
        torch.npu.graph_task_group_begin(stream)
        find(PAGED)(**args | dict(context_lens=torch.ones(2).int()))
        handle = torch.npu.graph_task_group_end(stream)
    torch.npu.graph_task_update_begin(stream, handle)
    find(PAGED)(**args | dict(context_lens=torch.tensor([66, 3]).int()))
    torch.npu.graph_task_update_end(stream)
    graph.replay()
    assert_rounded(args["out"].cpu(), decoded([66, 3]))


@cases("dtype, hidden", [(torch.float16, -torch.inf), (torch.bfloat16, 1), (torch.float16, None)])
def test_flash_attention(dtype, hidden):
    host = prefill(dtype)
    args = on_npu(host) | dict(seq_len=host["seq_len"])
    if hidden is None:
        find(f"{MASKED}_unpad")(**args)
    else:
        find(MASKED)(**args, mask=torch.full((128, 128), hidden, dtype=dtype).triu(1).npu())
    for rows, n in (slice(0, 5), 5), (slice(5, 9), 4):
        sequence = (host[name][rows] for name in ("query", "key", "value"))
        want, _ = attend(*sequence, visible_in(2, n, n) if hidden else None)
        assert_rounded(args["out"][rows].cpu(), want)
