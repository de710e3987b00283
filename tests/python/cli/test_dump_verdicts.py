"""`foothill check`, on dumps that the oracle makes with and without faults."""

import matplotlib.image
import numpy as np
import pytest
from matplotlib.figure import Figure

from foothill._cli import main
from foothill._dumps.formats import Format
from ops import (
    OPERATORS,
    ascend_anti_quant,
    ascend_dequant_s16,
    dequant_swiglu_quant,
    dynamic_quant,
    la_preprocess,
    quantize,
)
from support import BF16, F16, F32, I32, I64, cases, factors, formats, signed, uniform

from .dumps import as_flags, named

X = signed((16, 64), BF16)


@cases("name", ["int4", "hifloat8", "float4_e2m1", "float4_e1m2"])
def test_codes_have_the_oracles_values_and_neighbours_are_a_step_apart(name):
    form, values = Format(name), formats.VALUES[name]
    codes = np.arange(len(values), dtype=np.uint8)
    np.testing.assert_array_equal(form.values(codes), values)
    _, distinct = np.unique(values[~np.isnan(values)], return_index=True)
    assert set(np.diff(form.steps(codes[~np.isnan(values)][distinct]))) == {1}


def test_the_worst_elements_and_the_tolerance(check):
    dump = named(dynamic_quant.oracle(X))
    want = dump["y"].copy()
    dump["y"][2, 5] -= np.sign(want[2, 5])
    assert check("dynamic_quant", dict(x=X), dump)["pass"]
    assert not check("dynamic_quant", dict(x=X), dump, "--share=0")["pass"]

    dump["y"][9, 1] -= 3 * np.sign(want[9, 1])
    dump["scale"].view(I32)[4] += 17
    dump["scale"][7] = np.nan
    report = check("dynamic_quant", dict(x=X), dump)
    assert (report["pass"], report["likely_causes"]) == (False, [])
    y, scale = report["outputs"].values()
    assert (y["differing"], y["beyond_tolerance"]) == (2, 1)
    assert y["worst"][0] == dict(index=[9, 1], expected=want[9, 1], got=dump["y"][9, 1], distance=3)
    assert [(row["index"], row["distance"]) for row in scale["worst"]] == [
        ([7], "Infinity"),
        ([4], 17),
    ]
    assert check("dynamic_quant", dict(x=X), dict(y=dump["y"]), "--steps=3")["unchecked"] == [
        "scale"
    ]


def test_the_worst_of_a_large_output_are_those_of_a_full_sort(check):
    args = dict(x=signed(10**5, F32), scale=F32([1]), dst_type="int32")
    errors = uniform(10**5, I32, -(10**4), 10**4)
    report = check("quantize", args, dict(y=quantize.oracle(**args) + errors), "--worst=40")
    found = report["outputs"]["y"]
    order = np.argsort(-np.abs(errors), kind="stable")[:40]
    assert [row["index"] for row in found["worst"]] == order[:, None].tolist()
    assert found["differing"] == np.count_nonzero(errors)


@cases(("rtol", "atol"), [(0.01, None), (None, 0.01), (0.002, 0.003), (0.1, 0), (0, 0)])
def test_rtol_and_atol_are_numpys(check, rtol, atol):
    args = dict(x=signed((16, 64), np.int8), scale=0.03125, offset=0.0)
    want = ascend_anti_quant.oracle(**args)
    got = want * uniform(want.shape, F32, 0.98, 1.02)
    flags = [f"--{k}={v}" for k, v in dict(rtol=rtol, atol=atol).items() if v is not None]
    found = check("ascend_anti_quant", args, dict(y=got), *flags)["outputs"]["y"]
    got, want = got.astype(float), want.astype(float)
    far = ~np.isclose(got, want, rtol or 0, atol or 0)
    assert (found["beyond_tolerance"], found["pass"]) == (far.sum(), not far.any())
    assert all(far[tuple(row["index"])] for row in found["worst"][: far.sum()])
    assert found["max_absolute_error"] == np.abs(got - want).max()
    assert found["max_relative_error"] == pytest.approx(
        np.abs(got[want != 0] / want[want != 0] - 1).max()
    )


def test_rtol_forgives_no_infinity_and_no_code(check):
    dump = named(dynamic_quant.oracle(X))
    dump["scale"][3], dump["y"][0] = np.inf, 0
    report = check("dynamic_quant", dict(x=X), dump, "--rtol=1e308", "--atol=1e308")
    assert report["failed"] == ["y", "scale"] and "y is judged by --steps" in report["notes"][0]


def test_relative_error_is_shown_beside_ulps(capsys):
    np.save("x.npy", np.int8([64]))
    np.save("y.npy", F32([65]))
    assert (
        main(["check", "AscendAntiQuant", "--x=x.npy", "--scale=1", "--offset=0", "--y=y.npy"]) == 1
    )
    summary, titles, row = capsys.readouterr().out.splitlines()[:3]
    assert f"by up to {2**17} ulps and 0.016 relative" in summary
    assert (titles.split()[-2:], row.split()[-2:]) == (["ulps", "relative"], [str(2**17), "0.016"])


def test_an_exact_operator_is_allowed_nothing(check):
    args = dict(x0=signed((4, 4), I32) >> 20, deq_scale=np.uint64([0]))
    y = ascend_dequant_s16.oracle(**args)
    y[0, 0] += 1
    assert not check("ascend_dequant_s16", args, dict(y=y))["pass"]
    assert check("ascend_dequant_s16", args, dict(y=y), "--steps=1")["pass"]


def test_what_a_device_leaves_unwritten_is_not_compared(check):
    args = dequant_swiglu_quant.module.call(
        groups=[1, 3], quant_mode="static", quant_scale=factors(2, 32) / 9
    )
    dump = named(dequant_swiglu_quant.oracle(**args))
    dump["y"][4:], dump["scale"][:] = 77, np.nan
    assert check("dequant_swiglu_quant", args, dump)["pass"]
    dump["y"][3] = 77
    assert not check("dequant_swiglu_quant", args, dump)["pass"]


def test_a_negative_count_hides_no_row(check):
    args = dequant_swiglu_quant.module.call(groups=[6, -6])
    assert not check("dequant_swiglu_quant", args, dict(y=np.full((6, 32), 99, np.int8)))["pass"]


def test_comparing_nothing_is_no_pass(capsys):
    np.save("scale.npy", np.full(6, np.nan, F32))
    flags = as_flags(dequant_swiglu_quant.module.call(quant_mode="static"))
    assert main(["check", "dequant_swiglu_quant", *flags, "--scale", "scale.npy"]) == 2
    assert "nothing to compare" in capsys.readouterr().err


def test_an_offset_may_have_the_error_of_the_terms_that_cancel_in_it(check):
    v = X.astype(np.float64)
    offset = (127 - v.max(1) * 255 / np.ptp(v, axis=1)).astype(F32)
    args = dict(x=X, is_symmetrical=False, soc="ascend950")
    assert check("dynamic_quant", args, dict(offset=offset))["pass"]
    assert not check("dynamic_quant", args, dict(offset=offset + F32(0.001)))["pass"]


def test_a_few_wrong_codes_fail_if_they_are_a_column(check):
    x = signed((64, 512), BF16)
    y = dynamic_quant.oracle(x)[0]
    y[:, -1] -= np.sign(y[:, -1])
    report = check("dynamic_quant", dict(x=x), dict(y=y))
    assert not report["pass"] and report["outputs"]["y"]["cluster"].endswith("column 511")


def test_padding_must_be_positive_zero(check):
    args = dict.fromkeys(["query", "key", "value"], signed((1, 1, 1, 2), F16)) | dict(align_len=2)
    y = la_preprocess.oracle(**args)[0]
    y[0, 0, 1] = -0.0
    assert not check("la_preprocess", args, dict(out_query=y))["pass"]


SWIGLU = dequant_swiglu_quant.module.call((12, 64))
GROUPED = dequant_swiglu_quant.module.call((12, 64), groups=[2, 3, 7])
EXPERTS = dict(x=X, smooth_scales=signed((3, 64), BF16), group_index=I32([4, 6, 16]))


@cases(
    ("cause", "op", "args", "mistake"),
    [
        ("halves are swapped", "dequant_swiglu_quant", SWIGLU, dict(activate_left=True)),
        (
            "--swiglu-mode 2",
            "dequant_swiglu_quant",
            SWIGLU | dict(swiglu_mode=1),
            dict(swiglu_mode=2),
        ),
        (
            "--round-mode floor",
            "dequant_swiglu_quant",
            SWIGLU | dict(dst_type="float4_e2m1"),
            dict(round_mode="floor"),
        ),
        (
            "read as cumulative sums",
            "dequant_swiglu_quant",
            GROUPED,
            dict(group_index=I64([2, 1, 4])),
        ),
        ("read as counts", "dynamic_quant", EXPERTS, dict(group_index=I32([4, 10, 16]))),
    ],
)
def test_a_mistake_in_the_call_is_named(check, cause, op, args, mistake):
    report = check(op, args, named(OPERATORS[op].oracle(**args | mistake)))
    assert not report["pass"]
    assert cause in report["likely_causes"][0]


def test_totals_that_are_refused_as_counts_are_named_too(capsys):
    np.savez("dump.npz", **named(dequant_swiglu_quant.oracle(**GROUPED)))
    flags = as_flags(GROUPED | dict(group_index=I64([2, 5, 12])))
    assert main(["check", "dequant_swiglu_quant", *flags, "--outputs", "dump.npz"]) == 2
    assert "The dump shows that group_index was read as cumulative sums" in capsys.readouterr().err


@cases("dst_type", ["int4", "int32"])
def test_swapped_nibbles(check, dst_type):
    y = dynamic_quant.oracle(X, dst_type=dst_type)[0]
    pairs = y.view(np.uint8)
    report = check(
        "dynamic_quant",
        dict(x=X, dst_type=dst_type),
        dict(y=(pairs << 4 | pairs >> 4).view(y.dtype)),
    )
    assert "nibbles" in report["likely_causes"][0]


@cases(
    ("word", "whole"),
    [
        ("down", np.floor),
        ("up", np.ceil),
        ("toward zero", np.trunc),
        ("ties away", lambda t: np.trunc(t + np.copysign(0.5, t))),
    ],
)
def test_another_rounding(check, word, whole):
    x = np.arange(-400, 400, dtype=F32) / 4
    (cause,) = check("quantize", dict(x=x, scale=F32([1])), dict(y=whole(x).astype(np.int8)))[
        "likely_causes"
    ]
    assert f"rounding {word}" in cause


def test_the_910bs_reciprocal_is_not_blamed(check):
    v = signed((64, 512), BF16).astype(F32)
    k = F32(127) / np.abs(v).max(1, keepdims=True)
    args, dump = dict(x=v.astype(BF16)), dict(y=np.rint(v * k).astype(np.int8), scale=1 / k)
    report = check("dynamic_quant", args, dump, "--steps=0", "--ulps=0")
    assert report["pass"] and "reciprocal" in report["chip_variant"]
    assert not check("dynamic_quant", args, dump, "--steps=0", "--ulps=0", "--soc=ascend950")[
        "pass"
    ]


@cases("dtype", [F32, F16, BF16])
def test_the_910bs_exp_less_one_is_not_blamed(check, dtype):
    x = np.geomspace(1e-7, 3, 200).astype(dtype)
    y = (np.exp(x if dtype == F16 else x.astype(F32)) - 1).astype(dtype)
    report = check("foreach_expm1", dict(x=[x]), {"y.0": y})
    assert report["pass"] and "exp(x) - 1" in report["chip_variant"]
    y[-1] *= 1.1
    report = check("foreach_expm1", dict(x=[x]), {"y.0": y})
    assert not report["pass"]
    assert [row["index"] for row in report["outputs"]["y.0"]["worst"]] == [[199]]


def test_raw_dumps_the_text_and_the_plot(capsys, monkeypatch):
    def save(figure, *args, real=Figure.savefig, **kwargs):
        titles.append(figure.texts[0].get_text())
        real(figure, *args, **kwargs)

    titles = []
    monkeypatch.setattr(Figure, "savefig", save)
    y, scale, _ = dynamic_quant.oracle(X)
    np.save("x.npy", X)
    np.save("scale.npy", scale[:, None])
    command = ["check", "dynamic_quant", "--x", "x.npy", "--y", "y.bin", "--scale", "scale.npy"]
    pictures = []
    for status in 0, 1:
        y.tofile("y.bin")
        assert main([*command, "--plot", "errors.png"]) == status
        pictures.append(matplotlib.image.imread("errors.png"))
        y[:8] = 0
    out = capsys.readouterr().out
    assert "y, int8[16, 64]: passes, 0 of 1024 differ (allowed: 1 step in 1% of them)" in out
    assert "\n  The errors are all in rows 0 to 7, and all zero\n" in out
    assert out.endswith("scale, float32[16]: passes, 0 of 16 differ (allowed: 16 ulps)\nFAIL: y\n")
    assert titles == ["PASS (dynamic_quant)", "FAIL: y (dynamic_quant)"]
    assert (pictures[0] != pictures[1]).any(-1).mean() > 0.1

    y[:-1].tofile("y.bin")
    assert main(command) == 2
    assert "960 bytes" in capsys.readouterr().err
