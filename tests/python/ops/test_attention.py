import numpy as np
import pytest
import torch

from ops import attention as op
from support import BF16, F16, F32, I8, I32, I64, assert_same, cases, signed, uniform, using, wrong
from support.attention import (
    assert_within_bounds,
    draw_shared,
    forward,
    operands,
    paged,
    shared_faults,
    totals_of,
    values,
)


def oracle(**args):
    (y, lse), _ = forward(args)
    return y.astype(args["query"].dtype), lse.astype(F32)


def assert_close(got, want, args):
    assert_within_bounds(got, want, *forward(args))


def in_runs(args, run):
    """Cuts the heads of paged caches into runs, which lie apart as in an NZ cache."""

    def cut(cache):
        runs = cache.reshape(*cache.shape[:3], -1, run)
        return np.ascontiguousarray(np.moveaxis(runs, 1, 3)).transpose(0, 3, 1, 2, 4)

    return args | {name: cut(args[name]) for name in {"key", "value", "key_rope"} & args.keys()}


def quantized(args):
    changes = {}
    for name in "key", "value":
        changes[name] = signed(args[name].shape, I8, len(name))
        changes[f"{name}_scale"] = uniform(args[name].shape[-2:], F16, 0.005, 0.02, len(name))
    return args | changes


def with_rope(args, size):
    dtype = args["query"].dtype
    shapes = {name: (*args[name].shape[:-1], size) for name in ("query", "key")}
    return args | {f"{name}_rope": values(shape, dtype, 3) for name, shape in shapes.items()}


SAMPLES = {
    "masked": operands((2, 5), (2, 67), F16)
    | dict(hide_mask=uniform((2, 1, 5, 67), I8, 0, 1), bias=values((1, 4, 5, 67), F32)),
    "packed": operands((9,), (12,), BF16, sizes=(32, 32))
    | dict(cu_seqlens_q=I32([0, 5, 8]), cu_seqlens_k=I64([0, 8, 12]), seqlens_q=I32([4, 3]))
    | dict(sinks=values(4, BF16), causal=True, split_lse=True),
    "paged": quantized(with_rope(operands((2, 1), (5, 4), F32), 8))
    | dict(block_table=I32([[4, 0], [1, 3]]), seqlens_k=I32([7, 8])),
}
TABLES = ["cu_seqlens_q", "cu_seqlens_k", "seqlens_q", "seqlens_k", "block_table"]
OTHER_NAMES = ["npu_fused_infer_attention_score", "npu_fusion_attention"]


def draw_call(draw):
    args = draw_shared(draw)
    query, key = args["query"], args["key"]
    if key.dtype == I8:
        for name in "key", "value":
            args[f"{name}_scale"] = draw.tensor(f"{name}_scale", args[name].shape[-2:], (0.5, 1.5))
    if draw.chance(0.3):
        args["sinks"] = draw.tensor("sinks", query.shape[-2], (-4, 4))
    if draw.chance(0.2):
        size = draw.integer(1, 20)
        args["query_rope"] = draw.tensor("query_rope", (*query.shape[:-1], size), (-2, 2))
        args["key_rope"] = draw.tensor("key_rope", (*key.shape[:-1], size), (-2, 2))
    if key.ndim == 4 and len(key) > 0 and draw.chance():
        lengths = args.get("seqlens_k", [key.shape[1]] * len(key))
        args = paged(args, list(lengths), draw.one_of(1, 5, 16, 128))
        return in_runs(args, 1) if draw.chance(0.2) else args
    return args


def faults(args, soc):
    yield from shared_faults(args)
    yield from wrong.longer(args, "sinks", "key_rope", "key_scale", "value_scale")
    for name in {"key_rope", "key_scale", "value_scale"} & args.keys():
        yield name, {name: None}
    if "block_table" in args:
        yield "seqlens_k", dict(seqlens_k=None)
        yield from wrong.longer(args, "block_table", axis=0)
        if args["seqlens_k"][0] > 0:
            for block in -1, len(args["key"]):
                yield from wrong.entry(args, "block_table", 0, block)


def growing(view, n):
    one = view("float16", 1, 1, 1, 1)
    return "query", dict(query=view("float16", 1, n, 1, 1), key=one, value=one)


def multiplying(view, n):
    query, key = view("float16", 1, n, 1, 1), view("float16", 1, 1, 1, 1)
    return "value", dict(query=query, key=key, value=view("float16", 1, 1, 1, n))


@cases("causal", [False, True])
def test_the_oracle_is_torchs_attention(causal):
    args = operands((2, 7), (2, 11), F32) | dict(causal=causal, top_left=True)
    q, k, v = (torch.tensor(args[x]).double().transpose(1, 2) for x in ("query", "key", "value"))
    k, v = (x.repeat_interleave(2, dim=1) for x in (k, v))
    want = torch.nn.functional.scaled_dot_product_attention(q, k, v, is_causal=causal)
    np.testing.assert_allclose(forward(args)[0][0], want.transpose(1, 2), atol=1e-6)


@cases("dtype", [F32, F16, BF16])
def test_every_head_size(isa, dtype):
    for size in 1, 7, 15, 16, 17, 32, 33, 48, 64, 80, 96, 112, 128, 192:
        op.check(**operands((1, 9), (1, 21), dtype, heads=(1, 1), sizes=(size, 200 - size)))


def test_every_number_of_rows_and_keys(isa):
    for n in *range(1, 18), 63, 64, 65, 129, 191, 192, 193:
        op.check(**operands((1, n), (1, n + 1), BF16, heads=(1, 1), sizes=(8, 4)), causal=True)


def test_a_long_sequence_is_far_inside_the_bound():
    args = operands((1, 3), (1, 20000), F32, heads=(2, 1), sizes=(128, 128))
    for got, want in zip(op.check(**args), forward(args)[0], strict=True):
        assert abs(got - want).max() < 2e-6 * abs(want).max()


def keys_seen(queries, keys, **options):
    """With equal scores and a one-hot value for each key, the result shows who sees whom."""
    query, key = np.zeros((1, queries, 1, 1), F32), np.zeros((1, keys, 1, 1), F32)
    y, _ = op(query, key, np.eye(keys, dtype=F32)[None, :, None], **options)
    return ["".join("x" if weight else "." for weight in row) for row in y[0, :, 0]]


@cases(
    "options, want",
    [
        (dict(causal=True), ["xxx..", "xxxx.", "xxxxx"]),
        (dict(causal=True, top_left=True), ["x....", "xx...", "xxx.."]),
        (dict(causal=True, window_left=1, window_right=9), [".xx..", "..xx.", "...xx"]),
        (dict(window_left=0, window_right=1, top_left=True), ["xx...", ".xx..", "..xx."]),
        (dict(window_left=-1), ["...xx", "....x", "....."]),
        (dict(window_right=-3), [".....", "x....", "xx..."]),
        (dict(window_left=-2, window_right=1), ["....."] * 3),
        (dict(window_left=2**63 - 1, window_right=-(2**63)), ["....."] * 3),
        (dict(causal=True, seqlens_q=I32([2]), seqlens_k=I32([3])), ["xx...", "xxx..", "....."]),
    ],
)
def test_bands(options, want):
    assert keys_seen(3, 5, **options) == want


@cases("rubbish", [np.nan, np.inf])
@cases("how", ["causal", "window", "hide_mask", "bias"])
def test_a_hidden_key_never_enters_a_sum(isa, how, rubbish):
    args = operands((1, 70), (1, 70), BF16)
    blind = np.arange(70) < 40 if how != "window" else np.arange(70) > 45
    hidden = (blind[:, None] & (np.arange(70) == 40))[None, None]
    args |= dict(
        causal=dict(causal=True),
        window=dict(window_left=5),
        hide_mask=dict(hide_mask=hidden),
        bias=dict(bias=np.where(hidden, -np.inf, 0).astype(F16)),
    )[how]
    clean, _ = op(**args)
    args["value"][0, 40] = rubbish
    assert not np.isfinite(op(**args)[0][0, ~blind].astype(F32)).any()
    args["key"][0, 40] = np.nan
    y, lse = op.check(**args)
    assert_same(y[0, blind], clean[0, blind])
    assert np.isnan(lse[0][:, ~blind]).all()


@cases("block_size", [1, 24, 128])
def test_a_paged_cache_gives_the_bits_of_plain_keys(isa, block_size):
    args, lengths = operands((3, 2), (3, 150), F16, sizes=(32, 16)), [150, 0, 65]
    want = op.check(**args, seqlens_k=I32(lengths), causal=True)
    cached = paged(args, lengths, block_size)
    assert_same(op(**cached, causal=True), want)
    assert_same(op(**in_runs(cached, 16), causal=True), want)


@cases("window", [None, 70])
def test_decoding_and_chunks_give_the_bits_of_one_prefill(isa, window):
    args = operands((1, 210), (1, 210), BF16) | dict(causal=True, window_left=window)
    y, lse = op(**args)
    for begin, end in (0, 1), (63, 64), (64, 65), (209, 210), (30, 133):
        part = op(**args | dict(query=args["query"][:, begin:end], seqlens_k=I32([end])))
        assert_same(part, (y[:, begin:end], lse[..., begin:end]))


def test_a_sequence_has_the_same_bits_in_any_batch_on_any_threads_and_instruction_set():
    queries, keys = totals_of([1, 130, 0, 3]), totals_of([200, 130, 5, 70])
    args = operands((134,), (405,), BF16, heads=(6, 3), sizes=(32, 40))
    packed = args | dict(cu_seqlens_q=queries, cu_seqlens_k=keys, causal=True)
    op.check_reproducible(**packed)
    y, _ = op(**packed)
    with using(isa="portable"):
        for b in range(4):
            rows, columns = slice(*queries[b : b + 2]), slice(*keys[b : b + 2])
            alone = args["query"][None, rows], *(args[x][None, columns] for x in ("key", "value"))
            assert_same(op(*alone, causal=True)[0][0], y[rows])


def test_scores_far_beyond_the_range_of_exp(isa):
    """The largest score rises from block to block for one head, and falls for the other."""
    query, key = F32([1, -1]).reshape(1, 1, 2, 1), np.arange(200, dtype=F32).reshape(1, -1, 1, 1)
    y, lse = op(query, key, key + 1, scale=1000.0)
    assert (y.ravel().tolist(), lse.ravel().tolist()) == ([200, 1], [199000, 0])


def test_a_sink_takes_weight_and_has_no_value(isa):
    query, ones = np.zeros((1, 2, 2, 1), F32), np.ones((1, 3, 1, 1), F32)
    y, lse = op(query, ones, ones, sinks=F32([0, -np.inf]), window_right=-2, split_lse=True)
    assert y[0, ..., 0].tolist() == [[0, 0], [0.5, 1]]
    assert lse[0].tolist() == [[[0, 1], [0, 2]], [[-np.inf, 0], [0, 1]]]


def test_latent_attention_is_that_of_the_joined_heads(isa):
    args = with_rope(operands((1, 2), (1, 70), BF16, heads=(8, 1), sizes=(72, 72)), 24)
    joined = {x: np.concatenate([args[x], args[f"{x}_rope"]], -1) for x in ("query", "key")}
    assert_same(op.check(**args), op(**joined, value=args["value"]))


def test_int8_caches(isa):
    op.check(
        **in_runs(paged(quantized(operands((2, 1), (2, 99), F16, sizes=(64, 32))), [99, 3], 16), 32)
    )


@cases("queries, keys", [((0, 3), (0, 4)), ((2, 0), (2, 4)), ((2, 3), (2, 0))])
def test_empty(queries, keys):
    op.check(**operands(queries, keys, F16))


def test_no_work_is_done_for_sequences_without_rows():
    nothing = np.empty((2**40, 0, 1, 8), F16)
    assert op(nothing, nothing, nothing)[0].shape == nothing.shape


@pytest.mark.exhaustive
def test_a_window_takes_time_in_proportion_to_the_length():
    """The whole score matrix would have 2^40 entries."""
    ones = np.broadcast_to(F16(1), (1, 2**20, 1, 8))
    assert (op(ones, ones, ones, causal=True, window_left=3)[0] == 1).all()


@cases(
    "verdict, changes",
    [
        ("query", dict(cu_seqlens_q=I32([0, 1, 2]))),
        ("query", dict(query=values((2, 3, 4, 0), F16))),
        ("key", dict(key=values((2, 5, 3, 24), F16))),
        ("key", dict(key=values((3, 5, 2, 24), F16))),
        ("key", dict(key=values((2, 5, 2, 24), BF16))),
        ("key", dict(key=values((2, 5, 2, 3, 8), F16))),
        ("value", dict(value=values((2, 5, 2, 0), F16))),
        ("hide_mask", dict(hide_mask=np.zeros((1, 1, 2, 5), bool))),
        ("bias", dict(bias=values((1, 1, 3, 4), F32))),
        ("seqlens_k", dict(block_table=I32([[0], [1]]), seqlens_k=I32([5, 6]))),
        ("cu_seqlens_k", dict(block_table=I32([[0], [1]]), cu_seqlens_k=I32([0, 1, 2]))),
        ("query_rope", dict(key_rope=values((2, 5, 2, 8), F16))),
        ("key_scale", dict(key_scale=values((2, 24), F16))),
    ],
)
def test_refusals(verdict, changes):
    op.refuses(verdict, **operands((2, 3), (2, 5), F16) | changes)
