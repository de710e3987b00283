import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from ops import ascend_dequant_s16 as op
from support import (
    CHIPS,
    F32,
    I16,
    I32,
    I64,
    OK,
    U64,
    WIDTHS,
    assert_same,
    cases,
    no_soc_warnings,
    seeded,
    signed,
    uniform,
)
from support.channels import draw_channels, draw_sums, per_channel_faults

pytestmark = no_soc_warnings

RELU = U64(1 << 47)


def shifts(*counts):
    return (U64(counts) - 1) << 32


def words(*shape):
    """Random in all 64 bits, most of which must be ignored."""
    return signed(shape, U64)


def bias(*shape):
    return signed(shape, I16)


def call(shape=(2, 4, 6), **changes):
    return dict(x0=uniform(shape, I32, -(2**20), 2**20), deq_scale=shifts(6)) | changes


def oracle(x0, deq_scale, x1=None, *, relu_flag=False):
    """Floor division by a power of two, then a bias, then ReLU, in 64-bit integers."""
    axis = min(1, x0.ndim - 1)
    for parameter in deq_scale, x1:
        if parameter is not None and parameter.size != 1 and parameter.ndim > 1:
            axis = parameter.shape.index(parameter.size)

    def per_channel(values):
        shape = [len(values) if a == axis else 1 for a in range(x0.ndim)]
        return np.array(values, np.int64).reshape(shape)

    words = deq_scale.ravel().tolist()
    divisors = [2 ** (word // 2**32 % 16 + 1) for word in words]
    t = np.clip(x0 // per_channel(divisors), -32768, 32767)
    if x1 is not None:
        t = np.clip(t + per_channel(x1.ravel()), -32768, 32767)
    if relu_flag or (len(words) == 1 and words[0] // 2**47 % 2):
        t = np.maximum(t, 0)
    return t.astype(np.int16)


def sample(*shape):
    x0 = uniform(shape, I32, -(10**6), 10**6)
    return dict(x0=x0, deq_scale=words(shape[1]), x1=bias(shape[1]))


SAMPLES = {"inner": sample(2, 5, 3, 7), "last": sample(3, 37)}
GPU_CALLS = [call((2, 5, 9), deq_scale=shifts(1, 2, 3, 4, 5))]


def draw_call(draw):
    shape, parameter = draw_channels(draw)
    args = dict(x0=draw_sums(draw, "x0", shape), deq_scale=draw.tensor("deq_scale", parameter()))
    if draw.chance():
        args["x1"] = draw.tensor("x1", parameter())
    return args | draw.choices("relu_flag")


def faults(args, soc):
    yield from per_channel_faults(args, "x0", "deq_scale", "x1")


def growing(view, n):
    return "x0", dict(x0=view("int32", n), deq_scale=view("uint64", 1))


def test_worked_example(isa):
    args = I32([[-9, 1000], [200000, -50]]), U64([0x1_0000_0000, 0x3_0000_0000])
    assert_same(op(*args), I16([[-3, 62], [32767, -4]]))
    assert_same(op(*args, I16([-100, 5])), I16([[-103, 67], [32667, 1]]))
    assert_same(op(*args, I16([-100, 5]), relu_flag=True), I16([[0, 67], [32667, 1]]))


@cases("n", range(1, 17))
def test_every_shift_floors_and_saturates(isa, n):
    edges = np.array([-(2**31), -32768 << n, -(1 << n), 0, 1 << n, 32767 << n, 32768 << n, 2**31])
    x0 = np.clip(edges[:, None] + np.arange(-2, 3), -(2**31), 2**31 - 1).astype(I32)
    for x1 in None, I16([-32768]), I16([32767]), I16([-32768, -1, 0, 1, 32767]):
        op.check(x0=x0, deq_scale=shifts(n), x1=x1)


@cases("bit", range(64))
def test_what_each_bit_of_a_word_means(bit):
    x0 = I32([[-4096, 4096]])
    n = 1 + (1 << (bit - 32) if 32 <= bit <= 35 else 0)
    want = I16(x0 >> n)
    assert_same(op(x0, U64([1 << bit] * 2)), want)
    assert_same(op(x0, U64([1 << bit])), np.maximum(want, 0) if bit == 47 else want)


def test_relu_bit_follows_a_per_channel_bias(isa):
    assert_same(op(I32([[-8, 8]]), shifts(1) | RELU, I16([5, -5])), I16([[1, 0]]))


@cases("relu", [False, True])
def test_every_width(isa, relu):
    for n in WIDTHS:
        op.check(**call((n,), relu_flag=relu))
        op.check(**call((3, n), deq_scale=words(n), x1=bias(n), relu_flag=relu))
        op.check(**call((2, 3, n), deq_scale=words(3), x1=bias(3), relu_flag=relu))


@cases("rank", range(1, 9))
def test_every_rank_and_channel_axis(isa, rank):
    shape = (3, 4, 2, 3, 2, 2, 2, 5)[:rank]
    channels = shape[min(1, rank - 1)]
    op.check(**call(shape, deq_scale=words(channels), x1=bias(channels)))
    for axis, channels in enumerate(shape):
        selecting = [channels if a == axis else 1 for a in range(rank)]
        for other in selecting, [channels], [1]:
            op.check(**call(shape, deq_scale=words(*selecting), x1=bias(*other)))
            op.check(**call(shape, deq_scale=words(*other), x1=bias(*selecting)))


@cases(
    "args",
    [
        call((2, 7, 151, 149), deq_scale=words(7), x1=bias(7)),
        call((1201, 257), deq_scale=words(257), x1=bias(257), relu_flag=True),
        call((300_007,), deq_scale=words(300_007)),
        call((300_007,), x1=bias(1)),
    ],
)
def test_same_bits_everywhere(args):
    op.check_reproducible(**args)


@seeded
@given(st.data(), array_shapes(min_dims=2, max_dims=4, min_side=0), st.booleans())
def test_any_bits(data, shape, relu):
    x0, x1 = data.draw(arrays(I32, shape)), data.draw(arrays(I16, shape[1]))
    op.check(x0=x0, deq_scale=data.draw(arrays(U64, shape[1])), x1=x1, relu_flag=relu)


@cases(
    "verdict, args",
    [
        (OK, call((0,))),
        (OK, call((0, 4), deq_scale=words(4))),
        (OK, call((2, 0), deq_scale=words(0), x1=bias(0))),
        (OK, call(deq_scale=words(), x1=bias())),
        (OK, call(deq_scale=words(1, 1, 1, 1, 1), x1=bias(1, 1))),
        (OK, call((2, 6, 6), deq_scale=words(1, 1, 6), x1=bias(6))),
        *(("x0", call(x0=signed((2, 4), dtype))) for dtype in (F32, I16, I64, np.uint32)),
        ("x0", call(())),
        ("x0", call((1,) * 9)),
        *(("deq_scale", call(deq_scale=signed(1, dtype))) for dtype in (I64, F32, np.uint32)),
        ("deq_scale", call(deq_scale=None)),
        ("x1", call(x1=signed(4, I32))),
        *(
            (name, call(**{name: make(*shape)}))
            for name, make in [("deq_scale", words), ("x1", bias)]
            for shape in [
                (0,),
                (3,),
                (6,),
                (1, 4),
                (4, 1),
                (1, 1, 4),
                (1, 4, 6),
                (2, 4, 6),
                (1, 4, 1, 1),
            ]
        ),
        ("x1", call(deq_scale=words(1, 1, 6), x1=bias(4))),
        ("x1", call((2, 6, 6), deq_scale=words(1, 1, 6), x1=bias(1, 6, 1))),
        ("relu_flag", call(relu_flag="no")),
        # Of several faults, the first in the signature is reported.
        ("x0", call((), deq_scale=signed(1, I64), x1=signed(4, I32))),
        ("deq_scale", call(deq_scale=signed(1, I64), x1=signed(4, I32))),
        ("deq_scale", call(deq_scale=words(3), x1=signed(4, I32))),
        *((OK, call(soc=soc)) for soc in (*CHIPS, "Ascend950")),
        ("soc", call(soc="banana")),
    ],
)
def test_arguments(verdict, args):
    op.expect(verdict, **args)
