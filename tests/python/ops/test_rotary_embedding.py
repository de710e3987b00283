import numpy as np

from ops import rotary_embedding as op
from support import BF16, F16, F32, I32, I64, OK, assert_same, cases, signed, uniform, using, wrong
from support.rotations import rotate

ROWS = 50


def call(tokens=3, heads=(4, 2), head_size=16, width=16, dtype=F16, **changes):
    sections = [len(changes["sections"])] if "sections" in changes else []
    args = dict(
        query=signed((tokens, heads[0] * head_size), dtype),
        key=signed((tokens, heads[1] * head_size), dtype, seed=1),
        positions=uniform((*sections, tokens), I64, 0, ROWS - 1),
        cos_sin_cache=uniform((ROWS, width), dtype, -1, 1),
        head_size=head_size,
    )
    return args | changes


def oracle(
    query,
    key,
    positions,
    cos_sin_cache,
    *,
    head_size,
    mode="half",
    sections=None,
    interleave_sections=False,
):
    pairs = np.arange(cos_sin_cache.shape[1] // 2)
    if sections is None:
        positions, followed = positions[None], np.zeros_like(pairs)
    elif interleave_sections:
        followed = np.where(pairs < 3 * sections[1], pairs % 3, 0)
    else:
        followed = np.repeat(np.arange(len(sections)), sections)
    per_pair = (half[positions[followed].T, pairs] for half in np.split(cos_sin_cache, 2, axis=1))
    cos, sin = (np.tile(t, 2) if mode == "half" else t.repeat(2, axis=1) for t in per_pair)

    def turned(x):
        heads = x.reshape(len(x), np.prod(x.shape[1:]) // head_size, head_size)
        return rotate(heads, cos[:, None], sin[:, None], mode).reshape(x.shape)

    return turned(query), turned(key)


SAMPLES = {
    "plain": call(5, (3, 2), 38, 38, BF16),
    "sections": call(4, (2, 1), 41, 34, F32, mode="interleave", sections=[5, 6, 6]),
}
GPU_CALLS = [call(9, (8, 2), 128, 128, BF16), call(9, (8, 2), 128, 64, sections=[8, 12, 12])]
OTHER_NAMES = ["npu_mrope", "_npu_rotary_embedding"]


def draw_call(draw):
    tokens, size = draw.shape((2, 2))
    size = min(max(size, 1), 150)
    args = dict(head_size=size) | draw.choices("mode")
    for name in "query", "key":
        heads = draw.one_of(0, 1, 1, 2, 3, 3)
        args[name] = draw.tensor(name, draw.one_of((tokens, heads * size), (tokens, heads, size)))
    pairs, shape = draw.one_of(size // 2, draw.integer(0, size // 2)), (tokens,)
    if draw.chance():
        count = draw.one_of(1, 2, 3, 3, 3, 4)
        args["sections"] = draw.counts(count, pairs).tolist()
        args["interleave_sections"] = count == 3 and draw.chance()
        shape = count, tokens
    args["positions"] = draw.tensor("positions", shape, (0, ROWS - 1))
    return args | dict(cos_sin_cache=draw.tensor("cos_sin_cache", (ROWS, 2 * pairs), (-1, 1)))


def faults(args, soc):
    size = args["head_size"]
    yield from wrong.values("head_size", 0, -size, 65537)
    yield from wrong.shapes(args, "query", (3,), (len(args["query"]), 1, size + 1))
    yield from wrong.longer(args, "key", axis=0)
    yield from wrong.longer(args, "positions")
    yield from wrong.entry(args, "positions", -1, ROWS)
    yield from wrong.entry(args, "positions", 0, -1)
    yield from wrong.shapes(args, "cos_sin_cache", (ROWS, 1), (0, 0), (ROWS, 2 * size), (ROWS,))
    yield from wrong.values("sections", [], [0] * 5, [size, 0, 0], [-1, 1, 0], [2**62] * 3)


def growing(view, n):
    tensors = dict(query=view("float16", 1, n), key=view("float16", 1, 8))
    tables = dict(positions=view("int32", 1), cos_sin_cache=view("float16", 1, 8))
    return "query", dict(**tensors, **tables, head_size=8)


@cases(
    "options, followed",
    [
        (dict(sections=[2, 1, 3]), [0, 0, 1, 2, 2, 2]),
        (dict(sections=[1, 0, 3, 2]), [0, 2, 2, 2, 3, 3]),
        (dict(sections=[4, 1, 1], interleave_sections=True), [0, 1, 2, 0, 0, 0]),
    ],
)
def test_which_position_each_pair_follows(isa, options, followed):
    # Row p of this cache multiplies by p.
    cache = F32([[p] * 6 + [0] * 6 for p in range(4)])
    x, positions = np.ones((1, 12), F32), np.arange(len(options["sections"]), dtype=I32)[:, None]
    query, _ = op(x, x, positions, cache, head_size=12, **options)
    assert_same(query, F32([followed * 2]))


@cases("mode", ["half", "interleave"])
def test_in_place_on_slices_of_a_fused_projection(isa, mode):
    args = call(300, (6, 2), 64, 32, BF16, mode=mode)
    value = signed((300, 128), BF16, seed=2)
    qkv = np.concatenate([args["query"], args["key"], value], axis=1)
    query, key, _ = np.split(qkv, [384, 512], axis=1)
    with using(threads=3):
        op(**args | dict(query=query, key=key), out=(query, key))
    assert_same(qkv, np.concatenate([*oracle(**args), value], axis=1))


def test_a_bad_position_is_refused_before_anything_turns():
    args = call(positions=I32([1, 2, ROWS]))
    assert "got 50 at entry 2" in op.refuses("positions", **args, out=(args["query"], args["key"]))


def test_same_bits_on_any_threads():
    op.check_reproducible(**call(40, (70, 3), 128, 128, BF16, sections=[16, 24, 24]))


@cases(
    "verdict, args",
    [
        (OK, call(cos_sin_cache=uniform((ROWS, 16), F32, -1, 1))),
        (OK, call(interleave_sections=True)),
        ("key", call(key=signed((3, 24), F16))),
        ("sections", call(sections=[2, 2, 2, 2], interleave_sections=True)),
        ("positions", call(sections=[2, 3, 3], positions=I32([0, 1, 2]))),
        ("positions", call(positions=np.zeros((3, 3), I32))),
    ],
)
def test_arguments(verdict, args):
    op.expect(verdict, **args)
