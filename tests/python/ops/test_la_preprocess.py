import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes

import foothill
from ops import la_preprocess as op
from support import (
    A2,
    BF16,
    CHIPS,
    F16,
    F32,
    I16,
    OK,
    WIDTHS,
    assert_same,
    bits,
    cases,
    every_value,
    formats,
    no_soc_warnings,
    poisoned,
    seeded,
    signed,
    wrong,
)
from support.layouts import placed

pytestmark = no_soc_warnings

NAMES = ("query", "key", "value")
SHAPE = (2, 3, 4, 128)
both_dtypes = cases("dtype", [F16, BF16])


def call(shape=SHAPE, dtype=F16, **changes):
    return {name: signed(shape, dtype, seed=name) for name in NAMES} | changes


def _prepare(x, align_len):
    batch, tokens, heads, size = x.shape
    out = np.zeros((batch, heads, tokens + -tokens % align_len, size), np.float16)
    halves = x if x.dtype == np.float16 else formats.narrow(x, "float16")
    out[:, :, :tokens] = halves.transpose(0, 2, 1, 3)
    return out


def oracle(query, key, value, *, align_len=256):
    """Turns [B, S, N, D] into float16 [B, N, P, D], where P is S padded with zeros."""
    return tuple(_prepare(x, align_len) for x in (query, key, value))


def sample(dtype, size=37):
    lengths = dict(query=5, key=3, value=8)
    args = {name: signed((2, tokens, 3, size), dtype) for name, tokens in lengths.items()}
    return args | dict(align_len=4)


SAMPLES = {"float16": sample(F16), "bfloat16": sample(BF16)}
GPU_CALLS = [sample(BF16, 128)]
OTHER_NAMES = ["torch.ops.mindiesd.la_preprocess"]


def draw_call(draw):
    if draw.soc is None:
        shapes = [draw.shape((4, 4)) for _ in NAMES]
    else:
        batch, heads = draw.one_of(0, 1, 1, 1, 2, 2), draw.integer(1, 4)
        shapes = [(batch, draw.integer(0, 40), heads, 128) for _ in NAMES]
    args = {
        name: draw.awkward(draw.tensor(name, shape))
        for name, shape in zip(NAMES, shapes, strict=True)
    }
    per_token = max(batch * heads * size for batch, _, heads, size in shapes)
    lengths = [n for n in (1, 2, 3, 16, 37, 256) if n == 1 or n * per_token < 2**18]
    return args | dict(align_len=draw.one_of(*lengths))


def faults(args, soc):
    yield from wrong.values("align_len", 0, -1)
    for name in NAMES:
        yield from wrong.ranks(args, name, 4, 4)
    if soc is not None:
        yield from wrong.longer(args, "query", "key", "value")
        yield from wrong.longer(args, "key", "value", axis=0)
        yield from wrong.longer(args, "key", "value", axis=2)


def growing(view, n):
    return "query", dict.fromkeys(NAMES, view("float16", 1, n, 1, 1))


def multiplying(view, n):
    return "align_len", dict.fromkeys(NAMES, view("float16", 1, 1, n, 1)) | dict(align_len=n)


@both_dtypes
@cases("tokens, padded", [(1, 256), (255, 256), (256, 256), (257, 512)])
def test_default_alignment(isa, dtype, tokens, padded):
    outputs = op.check(**call((2, tokens, 3, 8), dtype))
    assert [out.shape for out in outputs] == [(2, 3, padded, 8)] * 3


@cases("align_len", [1, 2, 3, 7, 12, 13, 1000])
def test_each_tensor_has_its_own_shape(align_len):
    key, value = signed((1, 5, 2, 9), F16), signed((3, 14, 1, 33), F16)
    op.check(**call((2, 12, 4, 16), key=key, value=value), align_len=align_len)


@both_dtypes
def test_every_head_size(isa, dtype):
    for size in WIDTHS:
        op.check(**call((2, 3, 2, size), dtype), align_len=4)


def test_float16_bits_are_copied_even_for_nan(isa):
    x = every_value(F16).reshape(1, 128, 4, 128)
    for out in op(x, x, x, align_len=1):
        assert_same(bits(out), bits(x).transpose(0, 2, 1, 3))


@cases("shape", [(1, 128, 4, 128), (1, 256, 256, 1)])
def test_every_bfloat16(isa, shape):
    x = every_value(BF16).reshape(shape)
    op.check(query=x, key=x, value=x, align_len=1)


def test_ends_of_the_float16_range(isa):
    x = np.array([[[[65280, 65536, -65536, np.nan, -(2.0**-25), 3 * 2.0**-25]]]], BF16)
    want = F16([[[[65280, np.inf, -np.inf, np.nan, -0.0, 2.0**-23]]]])
    assert_same(op(x, x, x, align_len=1), (want,) * 3)


@both_dtypes
def test_padding_overwrites_stale_memory(isa, dtype):
    out = tuple(poisoned((2, 3, 256, 128), F16) for _ in NAMES)
    op(**call((2, 1, 3, 128), dtype), out=out)
    assert not any(bits(array[:, :, 1:]).any() for array in out)


@cases("soc", [None, "ascend910b"])
@cases("shape", [(0, 3, 4, 128), (2, 0, 4, 128), (2, 3, 0, 128)])
def test_empty(soc, shape):
    assert not any(out.size for out in op.check(**call(shape), soc=soc))


@both_dtypes
@cases("shape", [(2, 301, 5, 128), (1, 2503, 1, 72), (1, 1, 700, 200)])
def test_same_bits_everywhere(dtype, shape):
    op.check_reproducible(**call(shape, dtype), align_len=4)


@seeded
@given(st.tuples(*[array_shapes(min_dims=4, max_dims=4, min_side=0)] * 3), st.integers(1, 9))
def test_any_shapes(shapes, align_len):
    args = {name: signed(shape, BF16) for name, shape in zip(NAMES, shapes, strict=True)}
    op.check(**args, align_len=align_len)


@cases(
    "verdict, args",
    [
        (OK, call((2, 3, 4, 0))),
        *((name, call(**{name: signed(SHAPE[1:], F16)})) for name in NAMES),
        *((name, call(**{name: signed((1, *SHAPE), F16)})) for name in NAMES),
        *((name, call(**{name: signed(SHAPE, F32)})) for name in NAMES),
        *((name, call(**{name: None})) for name in NAMES),
        ("query", call(dtype=F32)),
        ("query", call(dtype=I16)),
        ("key", call(query=signed(SHAPE, BF16))),
        ("key", call(key=signed(SHAPE, BF16))),
        ("value", call(value=signed(SHAPE, BF16))),
        *(("align_len", call(align_len=n)) for n in (0, -256, 2.5, 2**62, 2**63 - 1)),
        ("soc", call(soc="banana")),
    ],
)
def test_arguments(verdict, args):
    op.expect(verdict, **args)


@cases("soc", [*CHIPS, "ASCEND910B"])
def test_chips(soc):
    op.expect(OK if soc.lower() in A2 else "soc", **call(), soc=soc)


@cases("soc", A2)
@cases(
    "verdict, args",
    [
        (OK, call(dtype=BF16)),
        (OK, call(key=signed((2, 5, 4, 128), F16), value=signed((2, 7, 4, 128), F16))),
        ("query", call((2, 3, 4, 64))),
        ("query", call((2, 3, 4, 256))),
        *(
            (name, call(**{name: signed(shape, F16)}))
            for name in ("key", "value")
            for shape in [(1, 3, 4, 128), (2, 3, 2, 128), (2, 3, 4, 64)]
        ),
    ],
)
def test_chip_shapes(soc, verdict, args):
    op.check(**args)
    op.expect(verdict, soc=soc, **args)


@cases("soc", A2)
@cases("dtype, heads", [(BF16, 255), (F16, 767)])
def test_too_many_heads_for_the_chip_warn(soc, dtype, heads):
    op.check(**call((1, 1, heads, 128), dtype, align_len=1), soc=soc)
    too_many = call((1, 1, heads + 1, 128), dtype, align_len=1)
    op.check(**too_many)
    with pytest.warns(foothill.SocWarning):
        op.check(**too_many, soc=soc)


def test_outputs_may_be_column_blocks_of_one_buffer(isa):
    args = {name: signed((2, 3, 2, 37), BF16, seed=name) for name in NAMES}
    out = tuple(np.split(poisoned((2, 2, 4, 3 * 37), F16), 3, axis=-1))
    assert_same(op(**args, align_len=4, out=out), op(**args, align_len=4))


def test_it_does_not_work_in_place():
    args = call((1, 4, 4, 8), align_len=1)
    op.refuses("out", **args, out=(args["query"], args["key"].copy(), args["value"].copy()))


@cases("offset", [0, 2, 48])
@cases("dtype", [F16, BF16])
def test_streamed_heads(isa, offset, dtype):
    """Results of 16 MiB and more are stored in another way, and have the bits of their parts."""
    one = signed((1, 61, 8, 128), dtype)
    want = op(one, one, one, align_len=64)
    y, around = placed((128, 8, 64, 128), F16, offset)
    out = y, *map(np.empty_like, want[1:])
    op(np.tile(one, (128, 1, 1, 1)), one, one, align_len=64, out=out)
    assert_same(y, np.tile(want[0], (128, 1, 1, 1)))
    assert all((part == 0x7B).all() for part in around)
