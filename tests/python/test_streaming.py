"""Results of 16 MiB and more are stored in another way, and have the bits of their parts."""

import numpy as np

import foothill
from support import BF16, F16, I8, assert_same, cases, signed, using

every_offset = cases("offset", [0, 2, 48])


def placed(shape, dtype, offset):
    """An array that starts so many bytes into a cache line, and the memory around it."""
    size = np.prod(shape) * np.dtype(dtype).itemsize
    memory = np.full(size + 192, 0x7B, np.uint8)
    start = -memory.ctypes.data % 64 + 64 + offset
    return memory[start : start + size].view(dtype).reshape(shape), (
        memory[:start],
        memory[start + size :],
    )


@every_offset
@cases("width", [4096, 4099])
def test_codes(isa, offset, width):
    rows = signed((8, width), BF16)
    y, around = placed((4096, width), I8, offset)
    foothill.dynamic_quant(np.tile(rows, (512, 1)), out=(y, np.empty(4096, "f4"), None))
    assert_same(y, np.tile(foothill.dynamic_quant(rows)[0], (512, 1)))
    assert all((part == 0x7B).all() for part in around)


@every_offset
@cases("mode, width", [("perchannel", 2064), ("pertoken", 80)])
def test_codes_of_several_scales(isa, offset, mode, width):
    rows = signed((8, width), F16)
    repeats = 2**24 // rows.size + 1
    y, around = placed((8 * repeats, width), I8, offset)
    scale = np.empty(width if mode == "perchannel" else len(y), "f4")
    with using(threads=1):  # More would share the columns, in runs too short to stream.
        foothill.dynamic_quant(np.tile(rows, (repeats, 1)), quant_mode=mode, out=(y, scale, None))
    assert_same(y, np.tile(foothill.dynamic_quant(rows, quant_mode=mode)[0], (repeats, 1)))
    assert all((part == 0x7B).all() for part in around)


@every_offset
@cases("dtype", [F16, BF16])
def test_heads(isa, offset, dtype):
    one = signed((1, 61, 8, 128), dtype)
    want = foothill.la_preprocess(one, one, one, align_len=64)
    y, around = placed((128, 8, 64, 128), F16, offset)
    out = y, *map(np.empty_like, want[1:])
    foothill.la_preprocess(np.tile(one, (128, 1, 1, 1)), one, one, align_len=64, out=out)
    assert_same(y, np.tile(want[0], (128, 1, 1, 1)))
    assert all((part == 0x7B).all() for part in around)
