import numpy as np

from ops import dynamic_block_quant as op
from support import A2, BF16, F16, F32, I8, assert_same, cases, every_value, formats, signed, wrong
from support.blocks import largest_in_blocks, quotients, spread

OUTPUTS = ["int8", "float8_e4m3fn", "float8_e5m2", "hifloat8"]


@np.errstate(all="ignore")
def oracle(x, *, dst_type="int8", row_block_size=1, col_block_size=128):
    a = largest_in_blocks(largest_in_blocks(x, -1, col_block_size), -2, row_block_size)
    scale = a.astype(F32, order="C") / F32(formats.largest(dst_type))
    scales = spread(spread(scale, -1, col_block_size, x.shape[-1]), -2, row_block_size, x.shape[-2])
    return formats.cast(quotients(x, scales), dst_type), scale


SAMPLES = {
    "rows": dict(x=signed((3, 200), BF16)),
    "tiles": dict(x=signed((2, 7, 70), F16), row_block_size=4, col_block_size=32),
}
GPU_CALLS = [dict(x=signed((2, 200, 128), BF16), dst_type="float8_e4m3fn", row_block_size=128)]
OTHER_NAMES = ["npu_dynamic_block_quant"]


def draw_call(draw):
    rows, columns = [1, 128, 256, 512], [64, 128, 192, 256]
    if draw.soc is None:
        rows, columns = [1, 1, 2, 7, 128], [32, 96, 128, 1024]
    elif draw.soc in A2:
        rows, columns = [1], [128]
    return dict(
        dst_type=draw.dtype("dst_type"),
        x=draw.awkward(draw.tensor("x", draw.shape((2, 3), multiple=draw.one_of(1, 1, 128)))),
        row_block_size=draw.one_of(*rows),
        col_block_size=draw.one_of(*columns),
    )


def faults(args, soc):
    yield from wrong.ranks(args, "x", 2, 3)
    yield from wrong.values("row_block_size", 0, 1025, *[2] * (soc is not None))
    yield from wrong.values("col_block_size", 0, 1, 48, 1056, *[32] * (soc is not None))


def growing(view, n):
    return "x", dict(x=view("float16", 1, n))


def test_worked_example(isa):
    y, scale = op(F32([[254, 3], [-100, 1], [0, -0.0]]), row_block_size=2)
    assert_same((y, scale), (I8([[127, 2], [-50, 0], [0, 0]]), F32([[2], [0]])))


@cases("dst_type", OUTPUTS)
@cases("dtype", [F16, BF16])
def test_every_value(dtype, dst_type):
    values = every_value(dtype)
    op.check_reproducible(x=values.reshape(-1, 256), dst_type=dst_type)
    op.check_reproducible(x=np.stack([values, np.roll(values, 300)], -1), dst_type=dst_type)


@cases("shape", [(0, 4), (4, 0), (0, 3, 3), (130, 2200), (3, 300, 128), (700, 3)])
@cases("rows, columns", [(1, 128), (128, 128), (256, 192)])
def test_edges(shape, rows, columns):
    sizes = dict(row_block_size=rows, col_block_size=columns)
    x = (signed(shape, F32) ** 9).astype(BF16)  # so that few values are near a block's largest
    op.check_reproducible(x=x, dst_type="float8_e4m3fn", **sizes)
