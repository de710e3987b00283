import numpy as np

from ops import add_rms_norm_dynamic_quant as op
from ops import dynamic_quant
from support import (
    BF16,
    CHIPS,
    F16,
    F32,
    I8,
    OK,
    WIDTHS,
    assert_same,
    cases,
    formats,
    no_soc_warnings,
    signed,
    wrong,
)
from support.draw import CODES_PER_ELEMENT
from support.norms import EDGE_ROWS, LONG_ROWS, draw_epsilon, norm_faults, normalize

pytestmark = no_soc_warnings


SMOOTHINGS = "smooth_scale1", "smooth_scale2"
both_dtypes = cases("dtype", [F16, BF16])


def call(shape=(3, 8), dtype=F16, vectors=(), **changes):
    args = {name: signed(shape, dtype, seed=name) for name in ("x1", "x2")}
    args |= {name: signed(shape[-1], dtype, seed=name) for name in ("gamma", *vectors)}
    return args | changes


@np.errstate(all="ignore")
def oracle(
    x1,
    x2,
    gamma,
    *,
    smooth_scale1=None,
    smooth_scale2=None,
    beta=None,
    epsilon=1e-6,
    output_mask=None,
    dst_type="int8",
):
    """Normalizes the unrounded sum, and gives the float32 result to dynamic_quant's oracle."""
    x = x1.astype(F32) + x2.astype(F32)
    y, _ = normalize(x, gamma, beta, epsilon)
    if output_mask is None:
        output_mask = True, smooth_scale1 is not None and smooth_scale2 is not None
    (y1, scale1), (y2, scale2) = (
        dynamic_quant.oracle(y, smooth_scales=smoothing, dst_type=dst_type)[:2]
        if wanted
        else (None, None)
        for wanted, smoothing in zip(output_mask, (smooth_scale1, smooth_scale2), strict=True)
    )
    return y1, y2, formats.narrow(x, x1.dtype.name), scale1, scale2


SAMPLES = {
    "second": call((2, 3, 40), F16, ["smooth_scale2"], output_mask=[0, 1], dst_type="int32"),
    "plain": call((5, 37), BF16),
    "both": call((2, 3, 74), F16, [*SMOOTHINGS, "beta"], dst_type="int4"),
    "long": call((2, 65536 + 37), BF16, ["smooth_scale1", "beta"]),
}
GPU_CALLS = [call((9, 7168), BF16, SMOOTHINGS)]
OTHER_NAMES = ["npu_add_rms_norm_dynamic_quant"]


def draw_call(draw):
    dst_type = draw.dtype("dst_type")
    multiple = CODES_PER_ELEMENT.get(dst_type, 1)
    *leading, width = draw.shape((2, 8), multiple=multiple, empty=draw.soc is None)
    shape = (*leading, width or multiple)
    args = {name: draw.awkward(draw.tensor(name, shape)) for name in ("x1", "x2")}
    mask = draw.one_of(None, None, [1, 0], [0, 1], [1, 1])
    vectors = ["gamma", *["beta"] * draw.chance()]
    for name, wanted in zip(SMOOTHINGS, mask or [1, 1], strict=True):
        allowed = wanted and (mask or name == "smooth_scale1" or "smooth_scale1" in vectors)
        vectors += [name] * bool(allowed and draw.chance(0.6))
    args |= {name: draw.awkward(draw.tensor(name, shape[-1])) for name in vectors}
    return args | dict(epsilon=draw_epsilon(draw), output_mask=mask, dst_type=dst_type)


def faults(args, soc):
    yield from wrong.ranks(args, "x1", 2)
    yield from wrong.longer(args, "x2", *SMOOTHINGS)
    yield from wrong.shapes(args, "gamma", (1, *args["gamma"].shape))
    yield from norm_faults(args)
    yield from wrong.values("output_mask", [], [1], [1, 1, 1], [0, 0], [2, 1], [1, -1])
    for name, mask in zip(SMOOTHINGS, [[0, 1], [1, 0]], strict=True):
        if name in args:
            yield name, dict(output_mask=mask)


def growing(view, n):
    x = view("float16", n // 8, 8)
    return "x1", dict(x1=x, x2=x, gamma=view("float16", 8))


def test_worked_example(isa):
    # The normalized row is [1.25, -0.875].
    smoothing = dict(smooth_scale1=F16([1, 1]), smooth_scale2=F16([0.5, 2]))
    got = op(F16([[3, -3]]), F16([[-2, -4]]), F16([10, 1]), **smoothing, epsilon=39)
    scales = (F32([peak]) * (1 / F32(127)) for peak in (1.25, 1.75))
    assert_same(got, (I8([[127, -89]]), I8([[45, -127]]), F16([[1, -7]]), *scales))


def test_the_unrounded_sum_is_normalized(isa):
    # Rounded, the sum is [256, 256] and gives equal codes.
    x1, x2 = np.array([[256, 256]], BF16), np.array([[1, -0.5]], BF16)
    y, _, x, _, _ = op(x1, x2, np.ones(2, BF16))
    assert (y.tolist(), x.tolist()) == ([[127, 126]], [[256, 256]])


@both_dtypes
@cases("dst_type", ["int8", "int4", "int32"])
@cases("vectors", [(), (*SMOOTHINGS, "beta")])
def test_every_width(isa, dtype, dst_type, vectors):
    for n in WIDTHS:
        if n % CODES_PER_ELEMENT.get(dst_type, 1) == 0:
            op.check(**call((3, n), dtype, vectors), dst_type=dst_type)


@cases("n", LONG_ROWS)
def test_the_sum_has_one_order(n):
    op.check_reproducible(**call((2, n), BF16, [*SMOOTHINGS, "beta"]))


@cases("column", [0, 65535, 65536, 70000])
def test_a_long_row_finds_its_peak(isa, column):
    args = call((1, 70001))
    args["x1"][0, column] = args["gamma"][column] = 64
    assert op.check(**args)[0][0, column] == 127


@both_dtypes
@cases("n", [37, 7168, 65537])
def test_the_error_against_float64(dtype, n):
    args = call((3, n), dtype, ["smooth_scale1"])
    codes, _, _, scale, _ = op(**args)
    x1, x2, gamma, smoothing = map(formats.widen, args.values())
    x = x1 + x2
    y = x / np.sqrt((x * x).mean(axis=1, keepdims=True) + 1e-6) * gamma * smoothing
    step = np.abs(y).max(axis=1) / 127
    # rstd is a factor of a whole row, so its error reaches the scale and cancels in the codes.
    np.testing.assert_allclose(scale, step, rtol=(min(n, 65536) / 512 + 16) * 2.0**-24)
    assert np.abs(codes - y / step[:, None]).max() <= 0.5 + 127 * 11 * 2.0**-24


@cases("epsilon", [0.0, 1e-6])
@cases("factor", [1, 0, -3e38, 1e-39, np.inf, np.nan])
def test_edge_rows(isa, epsilon, factor):
    x = np.tile(EDGE_ROWS, 35).astype(BF16)
    args = call(x.shape, BF16, smooth_scale2=np.full(70, factor, BF16), output_mask=[1, 1])
    for x2 in x, x[::-1], np.zeros_like(x):
        op.check(**args | dict(x1=x, x2=x2), epsilon=epsilon)


def test_same_bits_on_any_threads():
    op.check_reproducible(**call((301, 1032), F16, [*SMOOTHINGS, "beta"]), dst_type="int4")


@cases(
    "mask, vectors, made",
    [
        (None, (), [True, False]),
        (None, SMOOTHINGS[:1], [True, False]),
        (None, SMOOTHINGS, [True, True]),
        ([1, 0], (), [True, False]),
        ((True, False), SMOOTHINGS[:1], [True, False]),
        ([0, 1], (), [False, True]),
        ([0, 1], SMOOTHINGS[1:], [False, True]),
        ([1, 1], (), [True, True]),
        ([1, 1], SMOOTHINGS[1:], [True, True]),
    ],
)
def test_which_pairs_are_made(mask, vectors, made):
    y1, y2, _, scale1, scale2 = op.check(**call(vectors=vectors), output_mask=mask)
    assert [y is not None for y in (y1, y2, scale1, scale2)] == made * 2


@cases(
    "verdict, args",
    [
        ("x1", call(dtype=F32)),
        ("x1", call((8,))),
        ("x1", call((3, 0))),
        (OK, call((0, 8))),
        ("x1", call((0, 8), soc="ascend910b")),
        ("x1", call((3, 7), dst_type="int4")),
        ("x1", call((3, 12), dst_type="int32")),
        ("x2", call(x2=signed(8, F16))),
        ("gamma", call(gamma=signed((3, 8), F16))),
        *((name, call(**{name: signed(8, F32)})) for name in ("gamma", *SMOOTHINGS, "beta")),
        ("smooth_scale2", call(vectors=SMOOTHINGS[1:])),
        ("smooth_scale2", call(vectors=SMOOTHINGS, output_mask=[1, 0])),
        ("smooth_scale1", call(vectors=SMOOTHINGS, output_mask=[0, 1])),
        ("output_mask", call(output_mask=[False, False])),
        ("dst_type", call(dst_type="float8_e4m3fn")),
        *((OK, call(soc=soc)) for soc in CHIPS),
    ],
)
def test_arguments(verdict, args):
    op.expect(verdict, **args)
