"""npu_fused_infer_attention_score, its v2, and the prompt and incremental forms."""

from itertools import accumulate

import pytest
import torch

import foothill.npu
from support import I8, cases

from ..attention import (
    HEADS,
    KEY_HEADS,
    SCALE,
    TEMPLATE,
    all_laid_out,
    assert_rounded,
    attend,
    attend_each,
    laid_out,
    operand,
    operands,
    paged,
    visible_in,
)
from ..helpers import assert_equal, find, on_npu, run, signed

FUSED, V2 = "npu_fused_infer_attention_score", "npu_fused_infer_attention_score_v2"
PROMPT, INCREMENTAL = "npu_prompt_flash_attention", "npu_incre_flash_attention"
COMMON = dict(num_heads=HEADS, num_key_value_heads=KEY_HEADS, scale=SCALE)
COMMON_V2 = dict(num_query_heads=HEADS, num_key_value_heads=KEY_HEADS, softmax_scale=SCALE)
COMMON_OLD = dict(num_heads=HEADS, num_key_value_heads=KEY_HEADS, scale_value=SCALE)

QUERIES, KEYS = (13, 1, 4, 2), (16, 140, 3, 0)  # The last two have queries that see no key.
PACKED = operands((sum(QUERIES),), (sum(KEYS),), sizes=(24, 16), dtype=torch.bfloat16)
MASK = (signed((13, 140), I8) > 40).to(torch.uint8)
MODES = [
    (0, None, 6, 4),
    (0, MASK, 6, 4),
    (1, MASK.bool(), 6, 4),
    (2, TEMPLATE, 6, 4),
    (3, TEMPLATE.to(torch.int8)[None, None], 6, 4),
    (4, TEMPLATE, 6, 4),
    (4, TEMPLATE, 9, -2),
    (4, TEMPLATE, 2**31 - 1, 0),
]
every_mode = pytest.mark.parametrize("mode, mask, pre, next", MODES)


def totals(lengths):
    return tuple(accumulate(lengths))


def with_caches(keys=KEYS):
    """The arguments with which vllm-ascend decodes, for the first `keys` of each sequence."""
    caches = {}
    for name in "key", "value":
        used = [tokens[:n] for tokens, n in zip(PACKED[name].split(KEYS), keys, strict=True)]
        cache, table = paged(used, 16)
        caches[name] = cache.flatten(2)
    return PACKED | caches | dict(block_table=table, block_size=16, input_layout="TND")


def expected(visible, keys=KEYS, **options):
    split = (PACKED[name].split(n) for name, n in zip(PACKED, (QUERIES, KEYS, KEYS), strict=True))
    results = [
        attend(q, k[:n], v[:n], visible(len(q), n), **options)
        for q, k, v, n in zip(*split, keys, strict=True)
    ]
    return tuple(map(torch.cat, zip(*results, strict=True)))


def causal(queries, keys):
    return visible_in(3, queries, keys)


BATCH = all_laid_out("BSH", operands((2, 3), (2, 5)))
DECODING = with_caches() | dict(atten_mask=TEMPLATE, sparse_mode=3)
LENGTHS = dict(actual_seq_lengths=totals(QUERIES), actual_seq_lengths_kv=KEYS)
CALLS = {
    FUSED: DECODING | COMMON | LENGTHS | dict(softmax_lse_flag=True),
    V2: BATCH | COMMON_V2 | dict(actual_seq_kvlen=(5, 2)),
    f"_{FUSED}_get_max_workspace": BATCH | COMMON,
    f"_{V2}_get_max_workspace": BATCH | COMMON_V2,
    PROMPT: BATCH | COMMON_OLD | dict(atten_mask=MASK[:3, :5]),
    INCREMENTAL: all_laid_out("BSH", operands((2, 1), (2, 5))) | COMMON_OLD,
}
REFUSED = [
    (FUSED, "input_layout", dict(input_layout="SBH")),
    (FUSED, "num_heads", dict(num_heads=0)),
    (FUSED, "query must have 8 heads", dict(num_heads=8)),
    (FUSED, "num_key_value_heads", dict(num_key_value_heads=3)),
    (FUSED, "query must be float16", dict(query=PACKED["query"].float())),
    (FUSED, "atten_mask must be given", dict(atten_mask=None)),
    (FUSED, "atten_mask must be [2048", dict(atten_mask=MASK)),
    (FUSED, "atten_mask must cover 140", dict(atten_mask=MASK[:, :139], sparse_mode=1)),
    (FUSED, "actual_seq_lengths must be given", dict(actual_seq_lengths=None)),
    (FUSED, "actual_seq_lengths must not decrease", dict(actual_seq_lengths=QUERIES)),
    (FUSED, "actual_seq_lengths_kv must be given", dict(actual_seq_lengths_kv=None)),
    (FUSED, "actual_seq_lengths_kv must have", dict(actual_seq_lengths_kv=(1, 1))),
    (FUSED, "block_table must name", dict(actual_seq_lengths_kv=(17, 1, 1, 0))),
    (FUSED, "block_size", dict(block_size=128)),
    (V2, "actual_seq_kvlen", dict(actual_seq_kvlen=(5, 6))),
    (V2, "num_query_heads", dict(num_query_heads=-1)),
    (V2, "softmax_scale", dict(softmax_scale=float("inf"))),
    (V2, "learnable_sink", dict(learnable_sink=operand(HEADS, dtype=torch.bfloat16))),
    (V2, "dequant_scale_key must not", dict(dequant_scale_key=operand(1))),
    (V2, "query must have a head size", all_laid_out("BSH", operands((2, 3), (2, 5), (513, 8)))),
    (PROMPT, "atten_mask must cover 3", dict(atten_mask=MASK[:1, :5])),
    (INCREMENTAL, "query must have one token", dict(query=BATCH["query"])),
    (INCREMENTAL, "actual_seq_lengths must be", dict(actual_seq_lengths=(6,))),
]
LACKING = [
    (FUSED, dict(sparse_mode=9)),
    (FUSED, dict(quant_scale2=operand(1))),
    (FUSED, dict(key_antiquant_mode=1)),
    (FUSED, dict(key=DECODING["key"].int())),
    (V2, dict(query_quant_mode=3)),
    (PROMPT, dict(deq_scale1=operand(1))),
    (INCREMENTAL, dict(antiquant_scale=operand(2))),
]


@every_mode
@cases("cached", [False, True])
def test_sparse_modes_of_packed_sequences(cached, mode, mask, pre, next):
    args = with_caches() if cached else PACKED | dict(input_layout="TND")
    args |= LENGTHS | dict(actual_seq_lengths_kv=KEYS if cached else totals(KEYS))
    band = dict(sparse_mode=mode, atten_mask=mask, pre_tokens=pre, next_tokens=next)
    y, lse = run(FUSED, **args, **COMMON, **band, softmax_lse_flag=True)
    want, want_lse = expected(
        lambda queries, keys: visible_in(mode, queries, keys, mask, pre, next)
    )
    assert_rounded(y, want)
    assert_rounded(lse, want_lse[..., None])


@every_mode
@cases("name", [FUSED, PROMPT])
def test_sparse_modes_of_padded_sequences(name, mode, mask, pre, next):
    tensors, want = operands((4, 13), (4, 140)), torch.zeros(4, 13, HEADS, 16).double()
    for b, (queries, keys) in enumerate(zip(QUERIES, KEYS, strict=True)):
        lengths = queries, keys, keys
        used = [x[b, :n] for x, n in zip(tensors.values(), lengths, strict=True)]
        want[b, :queries], _ = attend(*used, visible_in(mode, queries, keys, mask, pre, next))
        for x, n in zip(tensors.values(), lengths, strict=True):
            x[b, n:] = torch.nan
    args = tensors | (COMMON if name == FUSED else COMMON_OLD) | dict(input_layout="BSND")
    args |= dict(actual_seq_lengths=QUERIES, actual_seq_lengths_kv=(*KEYS, 999), atten_mask=mask)
    mode += 10 * (name == PROMPT)
    result = run(name, **args, sparse_mode=mode, pre_tokens=pre, next_tokens=next)
    assert_rounded(result[0] if name == FUSED else result, want)


@cases(
    "layout",
    [
        *("BSH", "BSND", "BNSD", "NSD", "TND", "NTD", "TND_NTD", "NTD_TND"),
        *("BNSD_BSND", "BSH_BNSD", "BSND_BNSD", "BSH_NBSD", "BSND_NBSD", "BNSD_NBSD"),
    ],
)
def test_layouts(layout):
    foothill.npu.install(poison=True)
    count = 1 if layout == "NSD" else 2
    tensors = operands((count, 3), (count, 5), sizes=(24, 16))
    want, want_lse = attend_each(tensors)
    want_lse, lengths = want_lse.mT, {}
    if "T" in layout:
        tensors = {name: x.flatten(0, 1) for name, x in tensors.items()}
        want, want_lse = want.flatten(0, 1), want_lse.mT.flatten(0, 1)
        lengths = dict(actual_seq_qlen=[3, 6], actual_seq_kvlen=[5, 10])
    args = all_laid_out(layout.split("_")[0], tensors) | COMMON_V2 | lengths
    y, lse = run(V2, **args, input_layout=layout, return_softmax_lse=True)
    assert y.is_contiguous()
    assert_rounded(y, laid_out(layout.split("_")[-1], want))
    assert_rounded(lse, want_lse[..., None])
    assert run(V2, **args, input_layout=layout)[1].shape == (0,)


@cases("shape", [(3, 5), (1, 3, 5), (2, 3, 32), (2, 1, 3, 5), (1, HEADS, 3, 5)])
def test_masks_and_pse_shift(shape):
    tensors, mask, bias = operands((2, 3), (2, 5)), signed(shape, I8) > 40, operand(1, HEADS, 4, 6)
    y, _ = run(FUSED, **tensors, **COMMON, input_layout="BSND", atten_mask=mask, pse_shift=bias)
    masks = (mask[:, None] if mask.ndim == 3 else mask)[..., :5].expand(2, HEADS, 3, 5)
    for b in range(2):
        want, _ = attend(*(x[b] for x in tensors.values()), ~masks[b], bias[0, :, :3, :5])
        assert_rounded(y[b], want)


def test_a_mask_makes_the_prompt_form_causal():
    tensors, mask = operands((2, 3), (2, 5)), torch.zeros(3, 5, dtype=torch.bool)
    y = run(PROMPT, **tensors, **COMMON_OLD, input_layout="BSND", atten_mask=mask)
    assert_rounded(y, attend_each(tensors, visible=visible_in(2, 3, 5))[0])


def as_nz(cache, run):
    return cache.unflatten(-1, (-1, run)).permute(0, 2, 3, 1, 4).contiguous()


CACHE_LAYOUTS = {
    3: lambda cache: cache.flatten(2),
    4: lambda cache: cache.transpose(1, 2).contiguous(),
    5: lambda cache: as_nz(cache, 32 // cache.itemsize),
}


@cases("rank", CACHE_LAYOUTS)
@cases("name", [FUSED, INCREMENTAL])
def test_a_single_query_heeds_only_key_lengths_and_a_mask(name, rank):
    query, key, value = operands((2, 1), (2, 40), sizes=(32, 32)).values()
    (keys, table), (values, _) = (paged([x[0], x[1, :7]], 16) for x in (key, value))
    args = dict(block_table=table, block_size=16, atten_mask=MASK[:2], input_layout="BSND")
    if name == FUSED:
        args |= COMMON | dict(actual_seq_lengths_kv=[40, 7], actual_seq_lengths=[0], sparse_mode=2)
    else:
        args |= COMMON_OLD | dict(actual_seq_lengths=[40, 7])
    result = run(name, query, *map(CACHE_LAYOUTS[rank], (keys, values)), **args)
    for b, n in enumerate([40, 7]):
        want, _ = attend(query[b], key[b, :n], value[b, :n], MASK[b, :n] == 0)
        assert_rounded((result[0] if name == FUSED else result)[b], want)


def test_sinks():
    sinks = operand(HEADS, dtype=torch.bfloat16)
    lengths = dict(actual_seq_qlen=totals(QUERIES), actual_seq_kvlen=KEYS)
    y, _ = run(V2, **DECODING, **COMMON_V2, **lengths, learnable_sink=sinks)
    assert_rounded(y, expected(causal, sinks=sinks)[0])


@cases("rank", [4, 5])
def test_latent_attention_decodes_from_one_cache(rank):
    query, key = operand(1, 1, HEADS, 576) / 4, operand(20, 1, 576, seed=1)
    cache, table = paged([key], 16)
    latent, rope = map(CACHE_LAYOUTS[rank], cache.split([512, 64], -1))
    q, q_rope = laid_out("BNSD", query).split([512, 64], -1)
    args = dict(query_rope=q_rope, key_rope=rope, block_table=table, block_size=16)
    args |= COMMON_V2 | dict(num_key_value_heads=1, actual_seq_kvlen=[20])
    y, _ = run(V2, q, latent, latent, **args, input_layout="BNSD_NBSD")
    assert_rounded(y, laid_out("NBSD", attend(query[0], key, key[..., :512])[0][None]))


def test_an_int8_cache():
    query = operand(1, 1, HEADS, 64)
    key, value = (signed((20, KEY_HEADS, 64), I8, seed) for seed in range(2))
    key_scale, value_scale = operand(KEY_HEADS, 1, 64) / 200, torch.tensor([0.01]).half()
    (keys, table), (values, _) = paged([key], 32), paged([value], 32)
    args = dict(key_antiquant_scale=key_scale, value_antiquant_scale=value_scale, block_table=table)
    args |= COMMON | dict(block_size=32, actual_seq_lengths_kv=[20], input_layout="BSND")
    y, _ = run(FUSED, query, as_nz(keys, 32), as_nz(values, 32), **args)
    want, _ = attend(query[0], key * key_scale[:, 0].double(), value * value_scale.double())
    assert_rounded(y[0], want)


def test_int4_keys_and_values():
    query, codes = operand(1, 1, HEADS, 16), signed((1, 5, KEY_HEADS, 2, 8), I8) >> 4
    words = ((codes.long() & 15) << torch.arange(0, 32, 4)).sum(-1).int()
    scale = torch.tensor([0.25]).half()
    args = dict(key_antiquant_scale=scale, value_antiquant_scale=scale, input_layout="BSND")
    y, _ = run(FUSED, query, words, words, **COMMON, **args)
    tokens = codes[0].flatten(-2) / 4
    assert_rounded(y[0], attend(query[0], tokens, tokens)[0])


def test_lengths_may_be_tensors_on_the_host():
    lengths = {name: torch.tensor(values) for name, values in LENGTHS.items()}
    y, _ = find(FUSED)(**on_npu(DECODING), **COMMON, **lengths)
    assert_equal(y.cpu(), run(FUSED, **CALLS[FUSED])[0])


def test_out_is_written_and_returned():
    want, args = run(FUSED, **CALLS[FUSED]), on_npu(CALLS[FUSED])
    out = [torch.empty_like(each).npu() for each in want]
    got = find(FUSED).out(**args, out=out)
    assert [x.data_ptr() for x in got] == [x.data_ptr() for x in out]
    assert_equal([each.cpu() for each in out], list(want))
    with pytest.raises(RuntimeError, match=f"{FUSED}: out must hold a tensor of shape"):
        find(FUSED).out(**args, out=[out[0], out[1][1:]])


@cases("name", [FUSED, V2])
def test_a_graph_takes_new_lengths(name):
    """vllm-ascend replays first, and then updates the step for which the replay waits."""
    args = on_npu(DECODING) | (COMMON if name == FUSED else COMMON_V2)
    names = list(LENGTHS) if name == FUSED else ["actual_seq_qlen", "actual_seq_kvlen"]
    y, stub = torch.zeros(sum(QUERIES), HEADS, 16).bfloat16().npu(), torch.ones(1).bfloat16().npu()
    workspace = find(f"_{name}_get_max_workspace")(**args)

    def attention(keys):
        lengths = dict(zip(names, (totals(QUERIES), keys), strict=True))
        find(name).out(**args, **lengths, workspace=workspace, out=[y, stub])

    graph, event, stream = torch.npu.NPUGraph(), torch.npu.ExternalEvent(), torch.npu.Stream()
    with torch.npu.graph(graph, stream=stream):
        event.wait(stream)
        event.reset(stream)
        torch.npu.graph_task_group_begin(stream)
        attention([1, 1, 1, 0])
        handle = torch.npu.graph_task_group_end(stream)
        doubled = 2 * y
    assert not y.any()
    for keys in KEYS, (14, 65, 2, 0):
        graph.replay()
        torch.npu.graph_task_update_begin(stream, handle)
        attention(keys)
        torch.npu.graph_task_update_end(stream)
        event.record(stream)
        assert_rounded(doubled.cpu(), 2 * expected(causal, keys)[0])
    assert stub.item() == 1


@pytest.mark.usefixtures("fresh_dynamo")
def test_out_and_symbolic_lengths_under_torch_compile():
    args = on_npu(DECODING) | COMMON

    @torch.compile(fullgraph=True, dynamic=True, backend="aot_eager")
    def attention(y, keys):
        lengths = dict(actual_seq_lengths=totals(QUERIES), actual_seq_lengths_kv=keys)
        torch.ops.npu.npu_fused_infer_attention_score.out(**args, **lengths, out=[y, y.new_ones(1)])

    y = torch.zeros(sum(QUERIES), HEADS, 16).bfloat16().npu()
    for keys in KEYS, (14, 65, 2, 0):
        attention(y, list(keys))
        assert_rounded(y.cpu(), expected(causal, keys)[0])


def test_a_single_query_with_the_causal_template_warns():
    query, key = (torch.ones(1, length, 1, 16).half().npu() for length in (1, 5))
    options = dict(input_layout="BSND", atten_mask=TEMPLATE[None, None].npu(), sparse_mode=3)
    with pytest.warns(foothill.SocWarning, match="ignores sparse_mode"):
        find(FUSED)(query, key, key, **options)


def test_rows_past_the_last_sequence_are_poisoned():
    foothill.npu.install(poison=True)
    x = torch.ones(10, 1, 16).half().npu()
    lengths = dict(actual_seq_lengths=[4, 6], actual_seq_lengths_kv=[4, 6])
    y, _ = find(FUSED)(x, x, x, input_layout="TND", **lengths)
    assert (y[:6] == 1).all() and y[6:].isnan().all()
