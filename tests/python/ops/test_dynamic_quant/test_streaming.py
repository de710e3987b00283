"""Results of 16 MiB and more are stored in another way, and have the bits of their parts."""

import numpy as np

from ops import dynamic_quant as op
from support import BF16, F16, I8, assert_same, cases, signed, using
from support.layouts import placed

every_offset = cases("offset", [0, 2, 48])


@every_offset
@cases("width", [4096, 4099])
def test_codes(isa, offset, width):
    rows = signed((8, width), BF16)
    y, around = placed((4096, width), I8, offset)
    op(np.tile(rows, (512, 1)), out=(y, np.empty(4096, "f4"), None))
    assert_same(y, np.tile(op(rows)[0], (512, 1)))
    assert all((part == 0x7B).all() for part in around)


@every_offset
@cases("mode, width", [("perchannel", 2064), ("pertoken", 80)])
def test_codes_of_several_scales(isa, offset, mode, width):
    rows = signed((8, width), F16)
    repeats = 2**24 // rows.size + 1
    y, around = placed((8 * repeats, width), I8, offset)
    scale = np.empty(width if mode == "perchannel" else len(y), "f4")
    with using(threads=1):  # More would share the columns, in runs too short to stream.
        op(np.tile(rows, (repeats, 1)), quant_mode=mode, out=(y, scale, None))
    assert_same(y, np.tile(op(rows, quant_mode=mode)[0], (repeats, 1)))
    assert all((part == 0x7B).all() for part in around)
