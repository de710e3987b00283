"""Attention in float64, one sequence and head at a time, with the bounds of docs/attention.md."""

from typing import NamedTuple

import ml_dtypes
import numpy as np

from . import wrong
from .arrays import I32, uniform
from .compare import assert_everywhere, paired

UNIT = 2.0**-24
LEAST_WEIGHT = 2.0**-115  # Smaller weights may be dropped.


def wide(array):
    return np.asarray(array, np.float64)


class Head(NamedTuple):
    """One query head of one sequence."""

    rows: tuple  # selects its queries in query and y
    statistics: tuple  # the same in lse
    keys: tuple  # selects its keys in key and value
    index: int
    key_head: int
    scores: np.ndarray  # -inf where a key is hidden
    sizes: np.ndarray  # the scores with every term made positive, and 0 where a key is hidden
    scale: float
    depth: int


def _tokens(tensor, totals, lengths, b):
    """Returns the index of a sequence's tokens, and their number."""
    begin, end = (0, tensor.shape[1]) if totals is None else totals[b : b + 2]
    count = int(end - begin if lengths is None else lengths[b])
    tokens = begin + np.arange(count)
    return ((b, tokens) if totals is None else (tokens,)), count


def rows_of(tensor, index):
    """Returns [tokens, head size], whether or not a head is cut into runs."""
    rows = wide(tensor[index])
    return rows.reshape(len(rows), np.prod(rows.shape[1:]))


def _part(table, b, head, queries, keys):
    return table[b % len(table), head % table.shape[1], :queries, :keys]


def _band(queries, keys, causal=False, window_left=None, window_right=None, top_left=False, **_):
    ahead = np.arange(keys) - np.arange(queries)[:, None] - (0 if top_left else keys - queries)
    visible = ahead <= 0 if causal else np.ones(ahead.shape, bool)
    if window_left is not None:
        visible &= -ahead <= window_left
    if window_right is not None:
        visible &= ahead <= window_right
    return visible


def heads_of(args):
    query, key, get = args["query"], args["key"], args.get
    totals, table = get("cu_seqlens_q"), get("block_table")
    heads, key_heads = query.shape[-2], key.shape[1 if key.ndim == 3 else 2]
    for b in range(len(query) if totals is None else len(totals) - 1):
        rows, queries = _tokens(query, totals, get("seqlens_q"), b)
        if table is None:
            places, keys = _tokens(key, get("cu_seqlens_k"), get("seqlens_k"), b)
        else:
            keys = int(args["seqlens_k"][b])
            blocks, within = np.divmod(np.arange(keys), key.shape[1])
            places = table[b, blocks], within
        band = _band(queries, keys, **args)
        for head in range(heads):
            key_head = head // (heads // key_heads)
            q, k = wide(query[(*rows, head)]), rows_of(key, (*places, key_head))
            if "key_scale" in args:
                k = k * wide(args["key_scale"][key_head])
            if "query_rope" in args:
                q = np.hstack([q, wide(args["query_rope"][(*rows, head)])])
                k = np.hstack([k, rows_of(args["key_rope"], (*places, key_head))])
            scale = float(np.float32(get("scale", q.shape[1] ** -0.5)))
            bias = wide(_part(args["bias"], b, head, queries, keys)) if "bias" in args else 0.0
            visible = band & (bias != -np.inf)
            if "hide_mask" in args:
                visible = visible & (_part(args["hide_mask"], b, head, queries, keys) == 0)
            yield Head(
                (*rows, head),
                (*rows[:-1], head, rows[-1]),
                (*places, key_head),
                head,
                key_head,
                np.where(visible, scale * q @ k.T + bias, -np.inf),
                np.where(visible, abs(scale) * abs(q) @ abs(k).T + np.abs(bias), 0),
                scale,
                q.shape[1],
            )


def visible_product(weights, visible, rows):
    """weights @ rows, without the terms that are hidden."""
    if np.isfinite(rows).all():
        return np.where(visible, weights, 0) @ rows
    return np.where(visible[..., None], weights[..., None] * rows, 0).sum(1)


def lse_shape(query):
    *batch, tokens, heads, _ = query.shape
    return *batch, heads, tokens


@np.errstate(all="ignore")
def forward(args):
    """Returns y and lse in float64, and a bound for the error of each before it is rounded."""
    query, value = args["query"], args["value"]
    size = value.shape[-1] * (value.shape[-2] if value.ndim == 5 else 1)
    y, y_error = np.zeros((2, *query.shape[:-1], size))
    z, error = np.zeros((2, *lse_shape(query)))
    m = np.full(z.shape, -np.inf)
    for head in heads_of(args):
        v = rows_of(value, head.keys)
        if "value_scale" in args:
            v = v * wide(args["value_scale"][head.key_head])
        sink = float(args["sinks"][head.index]) if "sinks" in args else -np.inf
        most = np.fmax.reduce(head.scores, axis=1, initial=sink)
        reference = np.where(most == -np.inf, 0, most)
        weights, visible = np.exp(head.scores - reference[:, None]), head.scores != -np.inf
        total = weights.sum(1) + np.exp(sink - reference)
        weights /= np.where(total == 0, 1, total)[:, None]
        largest = head.sizes.max(axis=1, initial=0 if sink == -np.inf else abs(sink))
        epsilon = UNIT * (2 * (head.depth + 8) * largest + len(v) / 8 + 128)
        y[head.rows] = visible_product(weights, visible, v)
        slack = epsilon[:, None] * weights + LEAST_WEIGHT
        y_error[head.rows] = visible_product(slack, visible, abs(v))
        m[head.statistics], z[head.statistics], error[head.statistics] = most, total, epsilon
    if args.get("split_lse"):
        return (y, np.stack([m, z], -1)), (y_error, np.stack([error, error * z], -1))
    return (y, m + np.log(z)), (y_error, error)


@np.errstate(all="ignore")
def backward(args):
    """The same for the gradients of query, key and value."""
    query, key, value = args["query"], args["key"], args["value"]
    grads, errors = ([np.zeros(x.shape) for x in (query, key, value)] for _ in range(2))
    group = query.shape[-2] // key.shape[-2]
    for head in heads_of(args):
        q, y, dy = (wide(args[name][head.rows]) for name in ("query", "y", "dy"))
        k, v = wide(key[head.keys]), wide(value[head.keys])
        lse = wide(args["lse"][head.statistics])
        m, z = (lse[:, :1], lse[:, 1:]) if args.get("split_lse") else (lse[:, None], 1)
        p, visible = np.exp(head.scores - m) / z, head.scores != -np.inf
        ds = head.scale * p * (dy @ v.T - (dy * y).sum(1, keepdims=True))
        terms = v.shape[1] + (len(k) + group * len(q)) / 64 + 256
        p_error = UNIT * ((head.depth + 8) * head.sizes + abs(m) + terms) * p + LEAST_WEIGHT
        sizes = abs(dy) @ abs(v).T + abs(dy * y).sum(1, keepdims=True)
        ds_error = abs(head.scale) * p_error * sizes
        for (dq, dk, dv), a, b, size in (grads, p, ds, wide), (errors, p_error, ds_error, abs):
            dq[head.rows] = visible_product(b, visible, size(k))
            dk[head.keys] += visible_product(b.T, visible.T, size(q))
            dv[head.keys] += visible_product(a.T, visible.T, size(dy))
    return tuple(grads), tuple(errors)


@np.errstate(all="ignore")
def assert_within_bounds(got, want, exact, errors):
    """Each result must be the rounding of a number within its bound of the exact one."""
    for (result, _), right, error in zip(paired(got, want), exact, errors, strict=True):
        limits = ml_dtypes.finfo(result.dtype)
        rounding = float(limits.eps) / 2 * (abs(right) + error) + float(limits.smallest_subnormal)
        near = np.isfinite(right) & (abs(wide(result) - right) <= error + rounding)
        same = (wide(result) == right) | np.isnan(wide(result)) & np.isnan(right)
        assert_everywhere(near | same, result, right)


def values(shape, dtype, seed=0):
    """Operands whose scores spread the weights over many keys, but far from evenly."""
    return uniform(shape, dtype, -2, 2, seed)


def operands(queries, keys, dtype, *, heads=(4, 2), sizes=(24, 16)):
    """`queries` and `keys` are the axes before the heads."""
    return dict(
        query=values((*queries, heads[0], sizes[0]), dtype),
        key=values((*keys, heads[1], sizes[0]), dtype, 1),
        value=values((*keys, heads[1], sizes[1]), dtype, 2),
    )


def totals_of(lengths):
    return np.cumsum([0, *lengths]).astype(I32)


def paged(args, lengths, block_size):
    """Moves batched keys into shuffled blocks. Unused slots and table entries hold rubbish."""
    per_row = -(-max(lengths) // block_size) + 1
    blocks = np.random.default_rng(0).permutation(len(lengths) * per_row).reshape(-1, per_row)
    used = np.arange(per_row) * block_size < np.array(lengths)[:, None]
    changes = dict(block_table=np.where(used, blocks, -(2**31)).astype(I32), seqlens_k=I32(lengths))
    for name in {"key", "value", "key_rope"} & args.keys():
        tokens = args[name]
        rubbish = -128 if tokens.dtype == np.int8 else np.nan
        cache = np.full((blocks.size, block_size, *tokens.shape[2:]), rubbish, tokens.dtype)
        for b, length in enumerate(lengths):
            block, within = np.divmod(np.arange(length), block_size)
            cache[blocks[b, block], within] = tokens[b, :length]
        changes[name] = cache
    return args | changes


def _draw_side(draw, side, sequences, most):
    """Returns the axes before the heads, the tables, and the longest sequence."""
    tables = {}
    if sequences > 0 and draw.chance(0.4):
        room = [draw.integer(0, most) for _ in range(sequences)]
        axes = (sum(room) + draw.integer(0, 2),)
        tables[f"cu_seqlens_{side}"] = totals_of(room).astype(draw.dtype(f"cu_seqlens_{side}"))
    else:
        axes = sequences, draw.integer(0, most)
        room = [axes[1]] * sequences
    if draw.chance(0.3):
        room = [draw.integer(0, each) for each in room]
        tables[f"seqlens_{side}"] = np.array(room, draw.dtype(f"seqlens_{side}"))
    return axes, tables, max(room, default=0)


def draw_shared(draw):
    """Draws the arguments that attention and its gradient both take."""
    sequences, key_heads = draw.one_of(0, *[1, 2, 3] * 5), draw.integer(1, 2)
    heads = key_heads * draw.one_of(1, 1, 2, 3)
    queries, query_tables, most_queries = _draw_side(draw, "q", sequences, draw.one_of(2, 9, 9, 70))
    keys, key_tables, most_keys = _draw_side(draw, "k", sequences, draw.one_of(5, 20, 140))
    size, value_size = (draw.one_of(draw.integer(1, 9), draw.integer(1, 40), 32) for _ in range(2))
    args = query_tables | key_tables | draw.choices("causal", "top_left", "split_lse")
    args["query"] = draw.tensor("query", (*queries, heads, size), (-2, 2))
    args["key"] = draw.tensor("key", (*keys, key_heads, size), (-2, 2))
    args["value"] = draw.tensor("value", (*keys, key_heads, value_size), (-2, 2))

    def table_shape():
        whole = sequences, heads, most_queries + draw.integer(0, 2), most_keys + draw.integer(0, 2)
        return tuple(1 if draw.chance(0.3) else n for n in whole)

    if draw.chance(0.3):
        hidden = draw.uniform(table_shape(), "int8", -9, 3).clip(0)
        args["hide_mask"] = hidden.astype(draw.dtype("hide_mask"))
    if draw.chance(0.3):
        args["bias"] = draw.tensor("bias", table_shape(), (-3, 3))
        args["bias"][args["bias"] < -2] = -np.inf
    for name in "window_left", "window_right":
        if draw.chance(0.3):
            args[name] = draw.one_of(draw.integer(-3, 70), 2**63 - 1, draw.integer(0, 5))
    if draw.chance():
        args["scale"] = draw.one_of(1.0, 0.1, -0.5, 0.0, 9.0)
    return args


def shared_faults(args):
    yield from wrong.ranks(args, "query", 3, 4)
    yield from wrong.values("scale", *wrong.NOT_FINITE)
    yield from wrong.longer(args, "key", "seqlens_q", "seqlens_k")
    yield from wrong.longer(args, "value", axis=1)
    for name in {"seqlens_q", "seqlens_k"} & args.keys():
        yield from wrong.entry(args, name, 0, -1)
        yield from wrong.entry(args, name, -1, 10**6)
    for name in {"cu_seqlens_q", "cu_seqlens_k"} & args.keys():
        for index, total in (0, 1), (-1, -1), (-1, 10**6):
            yield from wrong.entry(args, name, index, total)
    for name in {"hide_mask", "bias"} & args.keys():
        yield from wrong.ranks(args, name, 4, 4)
        yield from wrong.size(args, name, 0, 7)
        yield from wrong.size(args, name, 1, 7)
