"""Where `foothill check` says that errors lie, what it blames, and that it invents neither."""

import numpy as np
import pytest
from numpy import s_

from foothill._cli import main
from ops import OPERATORS, dequant_swiglu_quant, dynamic_quant, quant_matmul, swiglu
from support import BF16, F16, F32, cases, factors, signed

from .dumps import named

X = signed((64, 200), BF16)
Y, SCALE, _ = dynamic_quant.oracle(X)


def overwritten(array, *changes):
    array = array.copy()
    for where, value in changes:
        array[where] = value
    return array


@cases(
    ("changes", "sentence"),
    [
        ([(s_[:, 192:], 0)], "The errors are all in columns 192 to 199, and all zero"),
        ([(s_[:, -1], -128)], "The errors are all in column 199, and all -128"),
        ([(s_[48:], ~Y[48:])], "The errors are all in rows 48 to 63"),
        ([(s_[5], 0), (s_[20:24], 0)], "The errors are all in rows 5 and 20 to 23, and all zero"),
        ([(s_[3::8], ~Y[3::8])], "The errors are all in rows 3 and 11 and so on, every 8"),
        ([(s_[8:16, :32], ~Y[8:16, :32])], "The errors are all in rows 8 to 15, columns 0 to 31"),
        (
            [(s_[48:], 0), (s_[:, 192:], 0)],
            "The errors are all in rows 48 to 63 or columns 192 to 199, and all zero",
        ),
        (
            [(s_[:, 192:], 0), (s_[[1, 30, 50, 9], [7, 70, 120, 33]], -128)],
            "The errors are all but 4 in columns 192 to 199",
        ),
        ([(s_[8:16], Y[:8])], "Rows 8 to 15 repeat rows 0 to 7"),
        ([(s_[8:], np.tile(Y[:8], (7, 1)))], "Rows 8 to 63 repeat rows 0 to 7"),
        ([(s_[63], Y[62])], "Row 63 repeats row 62"),
        ([(s_[:, 192:], Y[:, 160:168])], "Columns 192 to 199 repeat columns 160 to 167"),
        (
            [(s_[:8], Y[32:40]), (s_[32:40], Y[:8])],
            "Rows 0 to 7 hold what belongs in rows 32 to 39",
        ),
    ],
)
def test_errors_are_located(check, changes, sentence):
    report = check("dynamic_quant", dict(x=X), dict(y=overwritten(Y, *changes), scale=SCALE))
    assert sentence in report["outputs"]["y"]["location"]
    assert (report["failed"], report["likely_causes"], report["chip_variant"]) == (["y"], [], None)


def test_errors_in_a_vector_in_packed_codes_and_in_a_head(check):
    report = check("dynamic_quant", dict(x=X), dict(scale=overwritten(SCALE, (s_[48:], np.nan))))
    assert report["outputs"]["scale"]["location"] == [
        "The errors are all in elements 48 to 63, and all NaN"
    ]
    y = overwritten(dynamic_quant.oracle(X, dst_type="int4")[0], (s_[:, 96:], 0))
    report = check("dynamic_quant", dict(x=X, dst_type="int4"), dict(y=y))
    assert "columns 192 to 199" in report["outputs"]["y"]["location"][0]

    x = X.reshape(2, 4, 8, 200)
    y = overwritten(Y.reshape(x.shape), (s_[:, 3], 0))
    assert check("dynamic_quant", dict(x=x), dict(y=y))["outputs"]["y"]["location"] == [
        "The errors are all in slice 3 of axis 1, and all zero"
    ]


def codes(scale):
    return np.clip(np.rint(X.astype(F32) / scale[:, None]), -128, 127).astype(np.int8)


def mistaken(op, args, **mistake):
    results = OPERATORS[op].oracle(**args | mistake)
    return op, args, named(results) if isinstance(results, tuple) else dict(y=results)


def in_float16(scale):
    return scale.astype(F16).astype(F32)


QUANT = "dynamic_quant", dict(x=X)
SWIGLU = dequant_swiglu_quant.module.call((32, 128))
STATIC = dict(x=X.astype(F32), scale=factors(200) / 9)
ANTI = dict(x=Y, scale=0.3, offset=0.0)
GATED = dict(x=X[:8, :16].copy())
CUBE = dict(x=X.reshape(4, 16, 200))

MISTAKES = {
    "y is transposed": (*QUANT, dict(y=Y.T.ravel(), scale=SCALE)),
    "y is transposed: its axes are in the order [1, 0, 2]": (
        "dynamic_quant",
        CUBE,
        dict(y=Y.reshape(4, 16, 200).swapaxes(0, 1).ravel()),
    ),
    "scale is the reciprocal of the expected one": (*QUANT, dict(y=Y, scale=1 / SCALE)),
    "the reciprocal of activation_scale was used in its place": mistaken(
        "dequant_swiglu_quant", SWIGLU, activation_scale=1 / SWIGLU["activation_scale"]
    ),
    "the reciprocal of scale was used in its place": mistaken(
        "ascend_anti_quant", ANTI, scale=1 / 0.3
    ),
    "the scale is a reciprocal, as the dump matches --div-mode false": mistaken(
        "quantize", STATIC, scale=1 / STATIC["scale"]
    ),
    "scale is kept in float16": (*QUANT, dict(y=Y, scale=SCALE.astype(F16))),
    "scale is kept in bfloat16": (*QUANT, dict(y=Y, scale=SCALE.astype(BF16).astype(F32))),
    "weight_scale is kept in float16": mistaken(
        "dequant_swiglu_quant", SWIGLU, weight_scale=in_float16(SWIGLU["weight_scale"])
    ),
    "the scale that divides x is kept in float16": (
        *QUANT,
        dict(y=codes(in_float16(SCALE)), scale=SCALE),
    ),
    "x is bfloat16 read as float16, unless the dtype given here is wrong": mistaken(
        *QUANT, x=X.view(F16)
    ),
    "x is float16 read as bfloat16, unless the dtype given here is wrong": (
        "swiglu",
        dict(x=GATED["x"].view(F16)),
        dict(y=swiglu.oracle(**GATED)),
    ),
    "y should be bfloat16, but its bits are float16": (
        "swiglu",
        GATED,
        dict(y=swiglu.oracle(GATED["x"].astype(F16)).view(np.uint16)),
    ),
}


@cases("cause", MISTAKES)
def test_a_mistake_is_named_and_no_other(check, cause):
    assert check(*MISTAKES[cause], "--share=0.001")["likely_causes"] == [cause]


@cases("saved_as", [F16, F32])
def test_an_output_that_a_script_read_as_float16(capsys, saved_as):
    np.save("x.npy", GATED["x"])
    np.save("y.npy", swiglu.oracle(**GATED).view(F16).astype(saved_as))
    assert main(["check", "swiglu", "--x", "x.npy", "--y", "y.npy"]) == 2
    assert "It is bfloat16 read as float16" in capsys.readouterr().err


@cases("shape", [(2, 8), (64, 200), (3, 5, 34), (300, 2)])
@cases("dst_type", ["int8", "int4"])
def test_random_errors_get_no_diagnosis(check, shape, dst_type):
    rng = np.random.default_rng(0)
    args = dict(x=signed(shape, BF16), dst_type=dst_type)
    for share in 0, 0.001, 0.05, 0.5, 1:
        dump = named(dynamic_quant.oracle(**args))
        for y in dump.values():
            words = y.reshape(-1).view(f"u{y.itemsize}")
            at = rng.choice(y.size, max(2, int(share * y.size)), replace=False)
            bits = [1, 2, 3, 5, 6, 7] if y.itemsize == 1 else range(5, 26)  # of more than a step
            words[at] ^= (1 << rng.choice(bits, at.size)).astype(words.dtype)
        report = check("dynamic_quant", args, dump)
        assert (report["failed"], report["likely_causes"]) == (["y", "scale"], [])
        assert [each["location"] for each in report["outputs"].values()] == [[], []]


@pytest.mark.filterwarnings("error")
@cases("dtype", [F16, BF16, F32])
def test_a_dump_of_arbitrary_bits_raises_no_warning(check, dtype):
    y = np.random.default_rng(0).integers(0, 256, 2**14, np.uint8).view(dtype)
    assert check("swiglu", dict(x=signed(2 * y.size, dtype)), dict(y=y))["likely_causes"] == []


def test_a_stray_error_is_not_blamed_on_a_table_that_would_skip_its_row(check):
    args = dequant_swiglu_quant.module.call(
        groups=[4, 0, 2]
    )  # which as cumulative sums covers only 4 rows
    y = dequant_swiglu_quant.oracle(**args)[0]
    stray, lost = overwritten(y, (s_[5, 3], ~y[5, 3] ^ 64)), overwritten(y, (s_[4:], -128))
    report = check("dequant_swiglu_quant", args, dict(y=stray))
    assert (report["pass"], report["likely_causes"]) == (False, [])
    report = check("dequant_swiglu_quant", args, dict(y=lost))
    assert "cumulative sums" in report["likely_causes"][0]


def test_no_chip_variant_is_read_into_a_dump_that_is_all_wrong(check):
    x = np.linspace(-3, 3, 10**5, dtype=F32)
    y = x + 1
    y[::1000] = np.exp(x[::1000]) - 1
    assert check("foreach_expm1", dict(x=[x]), {"y.0": y})["chip_variant"] is None


MATMUL = dict(x1=signed((48, 96), np.int8), x2=signed((96, 64), np.int8))
COLUMN_SCALE = np.linspace(1e-4, 1e-3, 64, dtype=F32)
CUT_SCALE = (COLUMN_SCALE.view(np.int32) >> 13 << 13).view(F32)
OFFSET = np.linspace(-9, 9, 64, dtype=F32)


@cases("soc", ["ascend910b", "ascend950"])
@cases(
    ("given", "variant"),
    [
        (dict(scale=COLUMN_SCALE, output_dtype="float16"), "keeps the top 19 bits of scale"),
        (
            dict(scale=COLUMN_SCALE, offset=OFFSET, output_dtype="int8"),
            "keeps the top 19 bits of scale and rounds offset to an integer",
        ),
        (
            dict(
                scale=CUT_SCALE.view(np.int32) | (np.rint(OFFSET).astype(np.int64) & 511) << 37,
                output_dtype="int8",
            ),
            "adds the offset in the int64 scale",
        ),
    ],
)
def test_a_product_with_torch_npus_encoded_scale_passes(check, soc, given, variant):
    dtype = given["output_dtype"]
    offset = np.rint(OFFSET) if dtype == "int8" else None
    y = quant_matmul.oracle(**MATMUL, scale=CUT_SCALE, offset=offset, output_dtype=dtype)
    report = check("quant_matmul", MATMUL | given, dict(y=y), "--soc", soc)
    assert (report["pass"], report["chip_variant"]) == (True, variant)


def test_a_scale_is_not_cut_beside_a_pertoken_scale(check):
    args = MATMUL | dict(pertoken_scale=np.ones(48, F32), output_dtype="float16")
    y = quant_matmul.oracle(**args, scale=CUT_SCALE)
    assert not check("quant_matmul", args | dict(scale=COLUMN_SCALE), dict(y=y))["pass"]


@cases(("due", "twin"), [(F16, BF16), (BF16, F16)])
def test_bits_of_the_other_16_bit_float_are_named(check, due, twin):
    x = signed((64, 400), due)
    x[0, 200:] *= due(2**-12)  # These results are subnormal in float16.
    y = swiglu.oracle(x.astype(F32)).astype(twin).view(np.uint16)
    cause = f"y should be {np.dtype(due)}, but its bits are {np.dtype(twin)}"
    assert check("swiglu", dict(x=x), dict(y=y))["likely_causes"] == [cause]
    y[5, 5] ^= 0x4000
    assert check("swiglu", dict(x=x), dict(y=y))["likely_causes"] == []


@cases("dtype", [F16, F32])
def test_slight_noise_does_not_hide_a_lost_tail(check, dtype):
    def location(y):
        return check("swiglu", dict(x=x), dict(y=y.astype(dtype)))["outputs"]["y"]["location"]

    x = signed((64, 400), dtype)
    x[:8] /= 16  # Added noise is large beside these rows.
    y, noise = swiglu.oracle(x), 3e-3 * np.random.default_rng(0).standard_normal((64, 200))
    for noisy in y * (1 + noise), y + np.abs(y).mean(dtype=F32) * noise:
        assert location(noisy) == []
        lost, stale = (overwritten(noisy, (s_[:, 192:], value)) for value in (0, 7))
        assert location(lost) == ["Columns 192 to 199 are all zero"]
        assert location(stale) == ["The gross errors are all in columns 192 to 199, and all 7"]


def test_cores_that_all_write_the_first_rows(check):
    y = overwritten(Y, (s_[:8], Y[56:]), (s_[8:], 0))
    assert check("dynamic_quant", dict(x=X), dict(y=y))["outputs"]["y"]["location"] == [
        "Rows 0 to 7 hold what belongs in rows 56 to 63",
        "Rows 8 to 63 are all zero",
    ]


@cases("share", [0.05, 0.2, 1])
def test_random_errors_are_not_located_where_values_are_large(check, share):
    scale = overwritten(COLUMN_SCALE / 100, (s_[8:12], 0.01))
    args = MATMUL | dict(scale=scale, output_dtype="float16")
    y = quant_matmul.oracle(**args)
    y[np.random.default_rng(0).random(y.shape) < share] *= -1
    assert check("quant_matmul", args, dict(y=y))["outputs"]["y"]["location"] == []
