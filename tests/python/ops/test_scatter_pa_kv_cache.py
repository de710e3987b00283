import ml_dtypes
import numpy as np

import foothill
from ops import scatter_pa_kv_cache as op
from support import (
    BF16,
    CHIPS,
    F16,
    F32,
    I8,
    I16,
    I32,
    I64,
    OK,
    WIDTHS,
    assert_same,
    bits,
    cases,
    every_value,
    no_soc_warnings,
    signed,
    uniform,
    wrong,
)
from support.draw import numpy_dtype

pytestmark = no_soc_warnings


DTYPES = [F32, F16, BF16, I8, np.uint8, I16, np.uint16, I32, np.uint32]
DTYPES += [ml_dtypes.float8_e4m3fn, ml_dtypes.float8_e5m2]

# "merged" is the NZ layout with the heads and their runs on one axis.
every_layout = cases("layout", ["plain", "nz", "merged"])


def run_length(dtype):
    """C, the number of a head's values that stay together in an NZ cache."""
    return 32 if np.dtype(dtype).itemsize == 1 else 16


def cache_shape(layout, tokens, blocks, block_size):
    _, heads, size = tokens.shape
    if layout == "plain":
        return blocks, block_size, heads, size
    run = run_length(tokens.dtype)
    runs = (heads, size // run) if layout == "nz" else (heads * size // run,)
    return blocks, *runs, block_size, run


def call(
    slots=(7, -1, 0, 11, 5),
    layout="plain",
    dtype=F16,
    heads=2,
    sizes=(32, 64),
    pages=(3, 4),
    **changes,
):
    """`sizes` are those of a key's and a value's head. `pages` are the blocks and their size."""
    args = {}
    for name, size in zip(("key", "value"), sizes, strict=True):
        args[name] = signed((len(slots), heads, size), dtype, seed=name)
        args[f"{name}_cache"] = signed(cache_shape(layout, args[name], *pages), dtype, seed=name)
    mode = "plain" if layout == "plain" else "nz"
    return args | dict(slot_mapping=I32(slots), cache_mode=mode) | changes


def _scattered(tokens, cache, slots, cache_mode):
    cache = cache.copy()
    for token, slot in zip(tokens, slots, strict=True):
        if slot < 0:
            continue
        if cache_mode == "plain":
            cache[divmod(slot, cache.shape[1])] = token
        else:
            block, place = divmod(slot, cache.shape[-2])
            runs = cache[block, ..., place, :]
            runs[...] = token.reshape(runs.shape)
    return cache


def oracle(key, value, key_cache, value_cache, slot_mapping, *, cache_mode="plain"):
    """Writes one token at a time, in order."""
    sides = (key, key_cache), (value, value_cache)
    return tuple(_scattered(*side, slot_mapping.tolist(), cache_mode) for side in sides)


SAMPLES = {
    "plain": call(dtype=BF16, sizes=(37, 5)),
    "nz": call(layout="nz", slot_mapping=I64([3, 4, -7, 10, 11])),
    "merged": call(layout="merged", dtype=I8),
    "mixed": call(layout="nz", dtype=I8)
    | {x: call(layout="nz")[x] for x in ("value", "value_cache")},
}
GPU_CALLS = [call(range(250, 0, -3), dtype=BF16, heads=8, sizes=(128, 128), pages=(2, 128))]
OTHER_NAMES = ["npu_scatter_pa_kv_cache"]


def draw_call(draw):
    mode, dtype = draw.choice("cache_mode"), draw.dtype("key")
    multiple = run_length(numpy_dtype(dtype)) if mode == "nz" else 1
    count, size = draw.shape((2, 2), multiple=multiple)
    heads, block_size = draw.one_of(1, 1, 2, 3), draw.one_of(1, 2, 5, 16)
    blocks = count // block_size + draw.integer(1, 3)
    slots = draw.uniform(count, draw.dtype("slot_mapping"), -2, blocks * block_size - 1)
    args = dict(slot_mapping=slots, cache_mode=mode)
    for name, width in ("key", size), ("value", draw.one_of(size, multiple * draw.integer(1, 4))):
        layout = "plain" if mode == "plain" else draw.one_of("nz", "merged")
        dtype = draw.dtype(name)
        args[name] = draw.signed((count, heads, width), dtype)
        shape = cache_shape(layout, args[name], blocks, block_size)
        args[f"{name}_cache"] = draw.signed(shape, dtype)
    return args


def _grown(args, name, axis):
    """A cache that is longer along an axis. It is writable, so only its shape is at fault."""
    shape = list(args[name].shape)
    shape[axis] += 1
    return name, {name: np.zeros(shape, args[name].dtype)}


def faults(args, soc):
    cache = args["key_cache"]
    block_axis = 1 if args["cache_mode"] == "plain" else -2
    for name in "key", "value":
        yield from wrong.ranks(args, name, 3, 3)
    yield from wrong.longer(args, "value", "slot_mapping", axis=0)
    yield from wrong.longer(args, "value", axis=1)
    yield from wrong.ranks(args, "slot_mapping", 1, 1)
    yield from wrong.entry(args, "slot_mapping", -1, len(cache) * cache.shape[block_axis])
    yield _grown(args, "key_cache", -1)
    yield from (_grown(args, "value_cache", axis) for axis in range(args["value_cache"].ndim))


def test_worked_example():
    key, value = I8([[[1, 2]], [[3, 4]], [[5, 6]]]), I8([[[-1]], [[-3]], [[-5]]])
    key_cache, value_cache = np.zeros((2, 2, 1, 2), I8), np.zeros((2, 2, 1, 1), I8)
    foothill.scatter_pa_kv_cache(key, value, key_cache, value_cache, I32([3, -1, 0]))
    assert key_cache.ravel().tolist() == [5, 6, 0, 0, 0, 0, 1, 2]
    assert value_cache.ravel().tolist() == [-5, 0, 0, -1]


@cases("dtype, run", [(F32, 16), (F16, 16), (I8, 32)])
def test_where_an_nz_cache_keeps_each_element(dtype, run):
    args = call([6], "nz", dtype, sizes=(64, 64))
    key_cache, _ = op(**args)
    for (head, d), element in np.ndenumerate(args["key"][0]):
        assert key_cache[1, head, d // run, 2, d % run] == element


@every_layout
@cases("dtype", DTYPES)
@cases("slot_dtype", [I32, I64])
def test_every_dtype(layout, dtype, slot_dtype):
    op.check(**call(layout=layout, dtype=dtype, slot_mapping=slot_dtype([7, -1, 0, 11, 5])))


@cases("dtype", [I8, F16, F32])
def test_every_head_size(dtype):
    for size in WIDTHS:
        op.check(**call(dtype=dtype, sizes=(size, 3)))


@cases("dtype", [F16, BF16])
def test_bits_are_copied_even_for_nan(dtype):
    tokens = every_value(dtype).reshape(128, 4, 128)
    args = call(range(128), dtype=dtype, heads=4, sizes=(128, 128), pages=(8, 16))
    for cache in op(**args | dict(key=tokens, value=tokens)):
        assert_same(bits(cache).ravel(), bits(tokens).ravel())


@every_layout
def test_any_negative_slot_is_skipped(layout):
    args = call(layout=layout, slot_mapping=I64([-1, -2, -12, -(2**32), -(2**63)]))
    assert_same(op(**args), (args["key_cache"], args["value_cache"]))


@every_layout
@cases("distinct", [1, 7, 320])
def test_the_last_token_of_a_repeated_slot_wins_on_any_threads(layout, distinct):
    slots = uniform(300, I32, -1, distinct - 1)
    op.check_reproducible(**call(slots, layout, heads=4, sizes=(128, 128), pages=(20, 16)))


def test_the_caches_may_be_halves_of_one_buffer():
    args = call(sizes=(32, 32))
    buffer = np.stack([args["key_cache"], args["value_cache"]], axis=1)
    op.function(**args | dict(key_cache=buffer[:, 0], value_cache=buffer[:, 1]))
    assert_same(buffer, np.stack(op.oracle(**args), axis=1))


@every_layout
@cases(
    "changes",
    [
        dict(slots=[]),
        dict(heads=0),
        dict(sizes=(0, 32)),
        dict(slots=[-1], pages=(0, 4)),
        dict(slots=[-1], pages=(3, 0)),
    ],
)
def test_empty(layout, changes):
    op.check(**call(layout=layout, **changes))


@every_layout
@cases("slot", [12, 2**31 - 1, 2**32, 2**63 - 1])
def test_a_slot_past_the_end_is_refused_before_anything_is_written(layout, slot):
    op.refuses("slot_mapping", **call(layout=layout, slot_mapping=I64([0, 1, 2, 3, slot])))


@cases(
    "verdict, args",
    [
        ("key", call(dtype=I64)),
        ("key", call(key=signed((5, 1, 2, 32), F16))),
        ("key", call(key=np.broadcast_to(F16(0), (2**57, 1, 1)))),
        ("key", call(layout="nz", sizes=(24, 32))),
        ("value", call(layout="nz", dtype=I8, sizes=(32, 48))),
        ("value", call(value=signed((5, 2, 64), BF16))),
        ("key_cache", call(key_cache=signed((3, 4, 2, 32), BF16))),
        ("key_cache", call(key_cache=signed((3, 4, 64), F16))),
        ("key_cache", call(cache_mode="nz")),
        ("key_cache", call(layout="nz", cache_mode="plain")),
        ("value_cache", call(value_cache=signed((4, 3, 2, 64), F16))),
        ("slot_mapping", call(slot_mapping=I16([0, 1, 2, 3, 4]))),
        ("slot_mapping", call(slot_mapping=I32([0, 1, 2, 3]))),
        ("slot_mapping", call([0], pages=(0, 4))),
        ("cache_mode", call(cache_mode="PA_NZ")),
        *((OK, call(soc=soc)) for soc in CHIPS),
    ],
)
def test_arguments(verdict, args):
    op.expect(verdict, **args)
