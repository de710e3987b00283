"""What is refused, with no chip named and on each."""

import numpy as np
import pytest

import foothill
from ops import dequant_swiglu_quant as op
from support import (
    A2,
    A5,
    BF16,
    F16,
    F32,
    I8,
    I32,
    I64,
    KIRIN,
    OK,
    assert_same,
    cases,
    factors,
    no_soc_warnings,
    signed,
)
from support.out import blank

from .calls import CASTS, COUNTS, DST_TYPES, PAIRS, ROUND_MODES, bias, call, static

pytestmark = no_soc_warnings


@cases(
    "verdict, args",
    [
        ("x", call(x=signed((6, 64), F32))),
        ("x", call(x=signed((6, 64), I64))),
        ("x", call(x=signed((6, 64), I8))),
        ("x", call((64,), F16)),
        ("x", call((1,) * 8 + (2,), F16)),
        ("x", call((6, 63), F16)),
        ("x", call((5, 64), F16, activate_dim=0)),
        ("x", call((6, 0), F16)),
        ("x", call((6, 0), F16, activate_dim=0)),
        ("x", call(x=None)),
        ("weight_scale", call(weight_scale=None)),
        ("weight_scale", call((0, 64), weight_scale=None)),
        ("weight_scale", call(weight_scale=factors(32))),
        ("weight_scale", call(weight_scale=factors(1))),
        ("weight_scale", call(weight_scale=factors(64, dtype=F16))),
        ("weight_scale", call(groups=COUNTS, weight_scale=factors(64))),
        ("weight_scale", call(groups=COUNTS, weight_scale=factors(2, 64))),
        ("weight_scale", call(groups=COUNTS, weight_scale=factors(3 * 64))),
        ("weight_scale", call(groups=COUNTS, weight_scale=factors(3, 32))),
        (OK, call(activation_scale=factors(6, 1))),
        (OK, call((2, 3, 64), activation_scale=factors(6))),
        (OK, call((2, 3, 64), activation_scale=factors(3, 2))),
        ("activation_scale", call(activation_scale=factors(1))),
        ("activation_scale", call(activation_scale=factors(6, dtype=BF16))),
        ("activation_scale", call(groups=COUNTS, activation_scale=factors(3))),
        ("activation_scale", call(activate_dim=0, activation_scale=factors(3))),
        ("bias", call(bias=bias(32))),
        ("bias", call(bias=signed(64, I64))),
        ("bias", call(groups=COUNTS, bias=bias(64))),
        ("bias", call(groups=COUNTS, bias=bias(4, 64))),
        ("quant_scale", call(quant_scale=factors(64))),
        ("quant_scale", call(quant_scale=factors(32, dtype=F16))),
        ("quant_scale", call(**static(2))),
        ("quant_scale", call(activate_dim=0, quant_scale=factors(32))),
        ("quant_scale", call(groups=COUNTS, quant_scale=factors(32))),
        ("quant_scale", call(groups=COUNTS, quant_scale=factors(3))),
        ("quant_scale", call(groups=COUNTS, **static(1))),
        ("quant_scale", call(groups=COUNTS, **static(2, 32))),
        ("quant_offset", call(**static(32) | dict(quant_offset=factors(1)))),
        ("quant_offset", call(**static(1) | dict(quant_offset=factors(32)))),
        ("quant_offset", call(**static(32) | dict(quant_offset=factors(32, dtype=F16)))),
        ("quant_offset", call(groups=COUNTS, **static(3, 32) | dict(quant_offset=factors(3)))),
        ("quant_offset", call(groups=COUNTS, **static(3, 32) | dict(quant_offset=factors(32, 3)))),
        # An unused input has its dtype checked, but not its shape.
        (OK, call(dtype=F16, weight_scale=factors(5), activation_scale=factors(5), bias=bias(5))),
        (OK, call(dtype=BF16, groups=COUNTS, weight_scale=factors(5))),
        (OK, call(quant_offset=factors(5))),
        (OK, call(quant_mode="static", quant_offset=factors(5))),
        (OK, call(quant_mode="static", quant_offset=factors(32))),
        ("weight_scale", call(dtype=F16, weight_scale=factors(64, dtype=F16))),
        ("activation_scale", call(dtype=F16, activation_scale=factors(6, dtype=F16))),
        ("bias", call(dtype=F16, bias=bias(64, dtype=F16))),
        ("bias", call(dtype=BF16, bias=bias(64, dtype=I32))),
        ("quant_offset", call(quant_offset=factors(32, dtype=F16))),
        ("group_index", call(dtype=F16, groups=F32(COUNTS))),
        ("group_index", call(dtype=F16, groups=np.int16(COUNTS))),
        ("group_index", call(dtype=F16, groups=I64([]))),
        ("group_index", call(dtype=F16, groups=6)),
        ("group_index", call(dtype=F16, groups=[[6]])),
        ("group_index", call(dtype=F16, groups=[[0, 1, 2]])),
        ("group_index", call(dtype=F16, groups=[[[0, 6]]])),
        ("group_index", call(dtype=F16, groups=[3], activate_dim=0)),
        ("group_index", call(groups=[3, 4])),
        ("group_index", call(groups=[-5, 7])),
        ("group_index", call(groups=[2**32])),
        ("group_index", call(groups=[2**63 - 1, 2**63 - 1, 2])),
        ("group_index", call(groups=I32([2**31 - 1, 2**31 - 1, 2]))),
        ("group_index", call(groups=[[0, 3], [1, 4]])),
        ("group_index", call(groups=[[0, 3], [2, 1]])),
        ("group_index", call(groups=[[-1, 3], [1, 1]])),
        ("group_index", call((0, 64), groups=[1])),
        ("quant_mode", call(quant_mode="pertoken")),
        ("dst_type", call(dst_type="int4")),
        ("dst_type", call(dst_type="float16")),
        ("dst_type", call(dst_type="banana")),
        ("dst_type", call(dst_type=99)),
        ("dst_type", call((6, 14), dst_type="float4_e2m1")),
        ("dst_type", call((6, 7), activate_dim=0, dst_type="float4_e1m2")),
        ("round_mode", call(round_mode="hybrid", dst_type="hifloat8")),
        ("round_mode", call(dst_type="hifloat8")),
        ("activate_dim", call(activate_dim=2)),
        ("activate_dim", call(activate_dim=-3)),
        ("swiglu_mode", call(swiglu_mode=4)),
        ("swiglu_mode", call(swiglu_mode=-1)),
        *(("clamp_limit", call(clamp_limit=v)) for v in (0.0, -1.0, np.inf, np.nan)),
        *(("glu_alpha", call(glu_alpha=v)) for v in (np.inf, -np.inf, np.nan)),
        *(("glu_bias", call(glu_bias=v)) for v in (np.inf, -np.inf, np.nan)),
        # The reals are rounded to float32, where these are infinite or zero.
        *((name, call(**{name: 1e39})) for name in ("clamp_limit", "glu_alpha", "glu_bias")),
        ("clamp_limit", call(clamp_limit=1e-50)),
        ("soc", call(soc="banana")),
        ("soc", call(soc="ascend310p")),
    ],
)
def test_arguments(verdict, args):
    op.expect(verdict, **args)


@cases("dst_type", DST_TYPES)
@cases("round_mode", ROUND_MODES)
def test_round_mode_must_suit_dst_type(dst_type, round_mode):
    verdict = OK if (dst_type, round_mode) in CASTS else "round_mode"
    op.expect(verdict, **call(dst_type=dst_type, round_mode=round_mode))


@cases("soc", [None, *A2, *A5, *KIRIN, "Ascend910B", "ASCEND910_95"])
@cases(
    "on_910b, on_950, args",
    [
        (OK, OK, call((6, 62))),
        (OK, OK, call(dtype=F16)),
        (OK, OK, call(groups=COUNTS)),
        (OK, "x", call((0, 64))),
        ("x", OK, call(dtype=F16, groups=COUNTS)),
        ("x", OK, call((6, 96), groups=COUNTS)),
        *(
            (
                OK if name == "int8" else "dst_type",
                OK,
                call(groups=g, dst_type=name, round_mode=mode),
            )
            for name, mode in DST_TYPES.items()
            for g in (None, COUNTS)
        ),
        (OK, OK, call(activate_dim=1)),
        ("activate_dim", OK, call(activate_dim=0)),
        ("activate_dim|swiglu_mode", "swiglu_mode", call(activate_dim=0, swiglu_mode=1)),
        ("activate_dim", "quant_mode", call(activate_dim=0, **static(64))),
        ("swiglu_mode", OK, call(swiglu_mode=1)),
        ("swiglu_mode", "swiglu_mode", call(swiglu_mode=2)),
        ("swiglu_mode", "swiglu_mode", call(swiglu_mode=3)),
        (OK, OK, call(groups=COUNTS, swiglu_mode=1)),
        (OK, "swiglu_mode", call(groups=COUNTS, swiglu_mode=2)),
        (OK, "swiglu_mode", call(groups=COUNTS, swiglu_mode=3)),
        (OK, "weight_scale", call(dtype=F16, weight_scale=factors(64))),
        (OK, "activation_scale", call(dtype=F16, activation_scale=factors(6))),
        (OK, "bias", call(dtype=F16, bias=bias(64))),
        (OK, OK, call(weight_scale=factors(1, 64) / 400, bias=bias(1, 64))),
        (OK, OK, call(weight_scale=factors(64, 1) / 400, bias=bias(64))),
        (OK, "weight_scale", call(weight_scale=factors(2, 32) / 400)),
        (OK, "weight_scale", call(groups=[6], weight_scale=factors(64) / 400)),
        (OK, "bias", call(bias=bias(64, 1))),
        (OK, "bias", call(groups=[6], bias=bias(64))),
        (OK, OK, call(groups=COUNTS, bias=bias(3, 64), quant_scale=factors(3, 32))),
        *((OK, OK, call(quant_scale=factors(*shape))) for shape in [(32,), (1, 32)]),
        *((OK, "quant_scale", call(quant_scale=factors(*shape))) for shape in [(32, 1), (1,), ()]),
        (OK, "quant_scale", call(groups=[6], quant_scale=factors(32))),
        (OK, "quant_scale", call(quant_mode="static")),
        *((OK, OK, call(**static(*shape))) for shape in [(32,), (1, 32), (), (1,), (1, 1)]),
        (OK, "quant_scale", call(**static(32) | dict(quant_scale=factors(32, 1)))),
        (OK, "quant_scale", call(**static(1) | dict(quant_scale=factors(1, 1, 1)))),
        (OK, "quant_offset", call(**static(32) | dict(quant_offset=factors(32, 1)))),
        ("quant_offset", OK, call(quant_mode="static", quant_scale=factors(32))),
        (OK, "quant_offset", call(quant_offset=factors(32))),
        (OK, OK, call(groups=COUNTS, **static(3, 32))),
        (OK, OK, call(groups=COUNTS, **static(3))),
        ("quant_scale", "quant_scale", call(groups=COUNTS, **static(3) | dict(quant_scale=None))),
        ("quant_scale", OK, call(groups=COUNTS, **static(3) | dict(quant_scale=factors(3, 1)))),
        ("quant_offset", OK, call(groups=COUNTS, **static(3) | dict(quant_offset=factors(3, 1)))),
        ("quant_offset", OK, call(groups=COUNTS, **static(3) | dict(quant_offset=None))),
        ("quant_offset", "quant_offset", call(groups=COUNTS, quant_offset=factors(3, 32))),
        ("group_index", OK, call(groups=I32(COUNTS))),
        (OK, OK, call(groups=PAIRS)),
        ("group_index", OK, call(groups=PAIRS, bias=bias(3, 64))),
        ("group_index", OK, call(groups=PAIRS, swiglu_mode=1)),
    ],
)
def test_chips(soc, on_910b, on_950, args):
    # The Kirins differ from the 910B in bfloat16 alone, which has its own table.
    verdict = OK if soc is None else on_950 if soc.lower() in A5 else on_910b
    op.expect(verdict, soc=soc, **args)


@cases(
    "on_910b, on_kirin, on_950, args",
    [
        (OK, "x", OK, call(dtype=BF16)),
        (OK, "x", OK, call(dtype=BF16, groups=COUNTS)),
        (OK, "x", "weight_scale", call(dtype=BF16, groups=COUNTS, weight_scale=factors(3, 64))),
        ("group_index", "x|group_index", OK, call(dtype=BF16, groups=PAIRS)),
        (OK, "bias", OK, call(bias=bias(64, dtype=BF16))),
        *((OK, OK, OK, call(bias=bias(64, dtype=dtype))) for dtype in (I32, F32, F16)),
    ],
)
def test_chip_dtypes(on_910b, on_kirin, on_950, args):
    for chips, verdict in (A2, on_910b), (KIRIN, on_kirin), (A5, on_950):
        for soc in chips:
            op.expect(verdict, soc=soc, **args)


@cases("soc", [None, *A2, *A5, *KIRIN])
@cases("count", [0, -1])
def test_an_empty_pair_ends_the_list_on_the_910b(soc, count):
    _, scale = op.check(**call(groups=[[1, 2], [0, count], [2, 4]]), soc=soc)
    assert np.count_nonzero(scale) == (2 if soc in A2 + KIRIN else 6)
    _, scale = op.check(**call(groups=[2, count, 4]), soc=soc)
    assert np.count_nonzero(scale) == 6


@cases("soc", A2 + KIRIN)
def test_a_zero_group_scale_acts_as_one_on_the_910b(soc):
    args = call(groups=COUNTS, soc=soc, **static(3))
    zero, one = dict(quant_scale=F32([2, 0, 3])), dict(quant_scale=F32([2, 1, 3]))
    assert_same(op.check(**args | zero), op(**args | one))


@cases(
    "soc, groups, widest, step",
    [
        *((soc, groups, 2 * 5120, 2) for soc in A5 for groups in (None, [1])),
        *((soc, None, 2 * 10496, 2) for soc in A2 + KIRIN),
        *((soc, [1], 7232, 64) for soc in A2 + KIRIN),
    ],
)
def test_rows_too_wide_for_the_chip_warn(soc, groups, widest, step):
    op.check(**call((1, widest), groups=groups), soc=soc)
    too_wide = call((1, widest + step), groups=groups)
    op.check(**too_wide)
    with pytest.warns(foothill.SocWarning):
        op.check(**too_wide, soc=soc)


def test_a_refused_group_table_leaves_out_untouched():
    out = blank(op(**call(groups=[3, 3])))
    op.refuses("group_index", **call(groups=[3, 4]), out=out)
