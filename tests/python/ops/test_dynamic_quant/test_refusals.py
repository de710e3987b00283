"""What is refused, with no chip named and on each."""

import re

import numpy as np

from ops import dynamic_quant as op
from support import (
    A2,
    A5,
    BF16,
    CHIPS,
    F16,
    F32,
    I32,
    I64,
    KIRIN,
    OK,
    cases,
    no_soc_warnings,
    signed,
)
from support.out import blank

from .calls import call

pytestmark = no_soc_warnings


@cases(
    "verdict, args",
    [
        ("x", call(dtype=F32)),
        ("x", call(dtype=I32)),
        ("x", call((32,))),
        ("x", call(())),
        ("x", call((1,) * 9)),
        ("x", call((0, 8), F32)),
        ("x", call(x=None)),
        ("smooth_scales", call(smooth_scales=signed(32, BF16))),
        ("smooth_scales", call(smooth_scales=signed(32, F32))),
        *(
            ("smooth_scales", call(smooth_scales=signed(s, F16)))
            for s in [1, 6, 31, (1, 32), (6, 32)]
        ),
        ("smooth_scales", call(mode="pertensor", smooth_scales=signed(6, F16))),
        ("smooth_scales", call(mode="perchannel", smooth_scales=signed(32, F16))),
        ("smooth_scales", call((2, 3, 32), mode="perchannel", smooth_scales=signed(6, F16))),
        ("smooth_scales", call(ends=[6], smooth_scales=signed(32, F16))),
        ("smooth_scales", call(ends=[2, 6], smooth_scales=signed((2, 31), F16))),
        ("smooth_scales", call((0, 8), smooth_scales=signed(4, F16))),
        ("group_index", call(ends=[2, 6], group_index=I64([2, 6]))),
        ("group_index", call(ends=[2, 6], group_index=I32([[2], [6]]))),
        ("group_index", call(ends=[6], group_index=np.array(6, I32))),
        *(
            ("group_index", call(ends=e))
            for e in ([], [6] * 1025, [-1, 6], [4, 3, 6], [2, 4], [2, 7])
        ),
        ("group_index", call(ends=[9, 6])),
        ("group_index", call((0, 8), ends=[1])),
        (OK, call((0, 8), ends=[0, 0])),
        ("group_index", call(mode="perchannel", smooth=True, group_index=I32([6]))),
        ("group_index", call(mode="perchannel", group_index=I32([6]))),
        # Without smooth_scales the table is not even looked at.
        (OK, call(group_index=I32([9, -1]))),
        (OK, call(group_index=I64([[9, -1]]))),
        *(("dst_type", call(dst_type=name)) for name in ("float4_e2m1", "float16", "banana", 99)),
        ("is_symmetrical", call(is_symmetrical="no")),
        *(("quant_mode", call(mode=mode)) for mode in ("perblock", "PerToken", "")),
        *(
            ("dst_type_max", call(dst_type=name, dst_type_max=top))
            for name in ("hifloat8", "int8")
            for top in (-1.0, 32769.0, np.inf, np.nan)
        ),
        ("soc", call(soc="banana")),
    ],
)
def test_arguments(verdict, args):
    op.expect(verdict, **args)


@cases(
    "first, second, args",
    [
        ("x", "dst_type", call((6, 31), dst_type="int4")),
        ("x", "dst_type", call((6, 36), dst_type="int32")),
        ("smooth_scales", "group_index", call(ends=[2, 6], smooth_scales=signed((3, 32), F16))),
    ],
)
def test_a_conflict_names_both_parameters(first, second, args):
    message = op.refuses(f"{first}|{second}", **args)
    assert {first, second} <= set(re.findall(r"\w+", message))


@cases("soc", [*CHIPS, "Ascend310P", "KirinX90"])
@cases(
    "parameter, accepted_by, args",
    [
        ("x", CHIPS, call()),
        ("x", A5 + A2, call(dtype=BF16)),
        ("x", A5 + A2 + KIRIN, call((6, 48))),
        *(("dst_type", A5 + A2, call(dst_type=name)) for name in ("int4", "int32")),
        *(("dst_type", A5, call(dst_type=n)) for n in ("float8_e4m3fn", "float8_e5m2", "hifloat8")),
        ("quant_mode", A5, call(mode="pertensor")),
        ("quant_mode", A5, call(mode="perchannel")),
        ("is_symmetrical", A5 + A2 + KIRIN, call(is_symmetrical=False)),
        ("smooth_scales", A5 + A2 + KIRIN, call(smooth=True)),
        ("group_index", A5 + A2 + KIRIN, call(group_index=I32([6]))),
        ("smooth_scales|group_index", A5 + A2 + KIRIN, call(ends=[2, 6])),
        ("dst_type_max", A5, call(dst_type_max=15.0)),
    ],
)
def test_chips(soc, parameter, accepted_by, args):
    op.expect(OK if soc.lower() in accepted_by else parameter, soc=soc, **args)


@cases("symmetric", [True, False])
def test_offset_slot_must_match_the_symmetry(symmetric):
    out = blank(op(**call(is_symmetrical=not symmetric)))
    op.refuses("out", **call(is_symmetrical=symmetric), out=out)


def test_a_refused_group_table_leaves_out_untouched():
    out = blank(op(**call(ends=[3, 6])))
    op.refuses("group_index", **call(ends=[3, 7]), out=out)
