import numpy as np

from ops import rotary_mul as op
from support import BF16, F16, F32, assert_same, bits, cases, every_value, signed, uniform, using
from support.layouts import LAYOUTS, laid_out
from support.rotations import draw_tables, rotate, table_faults

both_modes = cases("mode", ["half", "interleave"])


def call(shape=(2, 3, 4, 8), table=(1, 3, 1, 8), dtype=F16, **changes):
    tables = {name: uniform(table, dtype, -1, 1, seed=name) for name in ("cos", "sin")}
    return dict(x=signed(shape, dtype), **tables) | changes


def oracle(x, cos, sin, *, mode="half"):
    return rotate(x, cos, sin, mode)


SAMPLES = {
    "BSND": call((2, 3, 4, 38), (1, 3, 1, 38), BF16),
    "BNSD": call((2, 3, 5, 41), (5, 34), F32, mode="interleave"),
}
GPU_CALLS = [call((2, 9, 8, 128), (9, 1, 128), BF16, mode=mode) for mode in ("half", "interleave")]
OTHER_NAMES = ["npu_rotary_mul", "npu_apply_rotary_pos_emb", "aclnnRotaryPositionEmbedding"]


def draw_call(draw):
    x = draw.awkward(draw.tensor("x", draw.shape((1, 8))))
    return dict(x=x, **draw_tables(draw, x.shape))


def faults(args, soc):
    yield from table_faults(args, "x")


def growing(view, n):
    return "x", dict(x=view("float16", n // 8, 8), cos=view("float16", 8), sin=view("float16", 8))


@cases("mode, want", [("half", [-3, -4, 1, 2, 5]), ("interleave", [-2, 1, -4, 3, 5])])
def test_a_quarter_turn(isa, mode, want):
    assert_same(op(F32([1, 2, 3, 4, 5]), np.zeros(4, F32), np.ones(4, F32), mode=mode), F32(want))


@both_modes
@cases("dtype", [F32, F16, BF16])
def test_every_width(isa, mode, dtype):
    for width in range(2, 104, 2):
        op.check(**call((2, 3, width), (2, 1, width), dtype, mode=mode))


@both_modes
@cases("dtype", [F16, BF16])
def test_every_value(isa, mode, dtype):
    op.check(**call(table=64, dtype=dtype, mode=mode, x=every_value(dtype).reshape(-1, 64)))


def test_columns_beyond_the_tables_keep_their_bits(isa):
    x = every_value(BF16).reshape(-1, 64)
    assert (bits(op(**call(table=2, dtype=BF16, x=x)))[:, 2:] == bits(x)[:, 2:]).all()


@cases("table", [(1, 40, 1, 64), (2, 40, 1, 64), (1, 1, 70, 64), (2, 40, 70, 64)])
def test_same_bits_on_any_threads(table):
    op.check_reproducible(**call((2, 40, 70, 64), table, BF16))


@both_modes
@cases("layout", LAYOUTS)
def test_in_place(mode, layout):
    args = call((700, 3, 66), (700, 1, 64), mode=mode)
    x = laid_out(layout, args["x"])
    with using(threads=3):
        assert op(**args | dict(x=x), out=x) is x
    assert_same(x, oracle(**args))
