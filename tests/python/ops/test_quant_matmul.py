import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import mutually_broadcastable_shapes

import foothill
from ops import quant_matmul as op
from support import (
    A2,
    BF16,
    CHIPS,
    F16,
    F32,
    I8,
    I32,
    I64,
    OK,
    WIDTHS,
    assert_same,
    bits,
    cases,
    factors,
    formats,
    no_soc_warnings,
    seeded,
    signed,
    uniform,
    using,
    wrong,
)
from support.draw import FACTORS
from support.layouts import LAYOUTS, copied
from support.out import blank
from support.products import draw_product_scale, draw_product_sizes, pack_weight

pytestmark = no_soc_warnings

FLOATS = ["bfloat16", "float16"]
OUTPUTS = ["int32", *FLOATS, "int8"]
MAX_K = 131071


def scales(n, dtype=F32):
    values = uniform(n, F32, -0.004, 0.004)
    if dtype == I64:
        return bits(values).astype(I64) + (1 << 46)  # Only the low word is the scale.
    return values.astype(dtype)


def call(left=(5, 12), right=(12, 7), output="int32", **changes):
    args = dict(x1=signed(left, I8), x2=signed(right, I8, seed=1), output_dtype=output)
    if output != "int32":
        args["scale"] = scales(right[-1])
    return args | changes


def check(**args):
    """Checks x2 as given, as a transposed view, and packed."""
    want, x2 = op.check(**args), args["x2"]
    assert_same(op(**args | dict(x2=x2.swapaxes(-1, -2).copy().swapaxes(-1, -2))), want)
    if x2.ndim <= 3:
        assert_same(op(**args | dict(x2=pack_weight(x2))), want)
    return want


@np.errstate(all="ignore")
def oracle(
    x1, x2, *, scale=None, pertoken_scale=None, bias=None, offset=None, output_dtype="int32"
):
    """Multiplies exactly, applies the float32 operations from left to right, and rounds once."""
    total = x1.astype(np.int64) @ x2.astype(np.int64)
    if bias is not None and bias.dtype == np.int32:
        total, bias = total + bias, None
    total = total.astype(np.int32)  # Wraps.
    if output_dtype == "int32":
        return total

    if scale.dtype == np.int64:
        scale = (scale % 2**32).astype(np.uint32).view(np.float32)
    v = total.astype(np.float32) * scale.astype(np.float32)
    if pertoken_scale is not None:
        v = v * pertoken_scale[..., None]
    for term in bias, offset:
        if term is not None:
            v = v + term.astype(np.float32)
    if output_dtype == "int8":
        return formats.pack(formats.encode(v, "int8"), "int8")
    return formats.narrow(v, output_dtype)


def sample(**changes):
    return dict(x1=signed((2, 5, 37), I8), x2=signed((37, 67), I8)) | changes


SCALE = uniform(67, F32, 0.001, 0.002)
SAMPLES = {
    "int32": sample(x2=signed((2, 37, 67), I8), bias=signed(67, I32)),
    "int8": sample(scale=SCALE, offset=signed(67, F32), output_dtype="int8"),
    "bfloat16": sample(
        scale=SCALE, pertoken_scale=factors(2, 5), bias=signed(67, F16), output_dtype="bfloat16"
    ),
}
GPU_CALLS = [call((1, 37), (37, 13), "bfloat16")]
OTHER_NAMES = ["aclnnQuantMatmulV5"]


def draw_call(draw):
    t, k, n = draw_product_sizes(draw)
    batch = [draw.one_of(1, 2, 2) for _ in range(draw.one_of(0, 0, 1, 2, 4 * (t * n < 999)))]
    output = draw.dtype("output_dtype")
    args = dict(output_dtype=output)
    for name, matrix in ("x1", (t, k)), ("x2", (k, n)):
        own = [draw.one_of(1, size, size) for size in batch[draw.one_of(0, 0, 1, 4) :]]
        args[name] = draw.tensor(name, (*own, *matrix))

    per_token = output in FLOATS and draw.chance()
    if per_token:
        rows = args["x1"].shape[:-1] if draw.soc is None and draw.chance() else t
        args["pertoken_scale"] = draw.tensor("pertoken_scale", rows, FACTORS)
    if output != "int32" or draw.chance(0.2):
        args["scale"] = draw_product_scale(draw, [draw.one_of(n, n, 1)], ["int64"] * per_token)
    if output == "int8" and draw.chance():
        args["offset"] = draw.tensor("offset", draw.one_of(n, 1))
    if draw.chance():
        on_910s = {"bfloat16": ["float16"], "float16": [] if per_token else ["float32", *FLOATS]}
        refused = on_910s.get(output, ()) if draw.soc in A2 else ()
        args["bias"] = draw.tensor("bias", n, (-999, 999), without=refused)
    return args


def faults(args, soc):
    x1, x2, output = args["x1"], args["x2"], args["output_dtype"]
    yield from wrong.ranks(args, "x1", 2, 6)
    yield from wrong.ranks(args, "x2", 2, 6)
    yield from wrong.longer(args, "x2", axis=-2)
    yield from wrong.too_many(args, x2.shape[-1], "scale", "offset")
    yield from wrong.longer(args, "bias", "pertoken_scale")
    if x1.ndim > 2 and x1.shape[-3] > 1:
        yield from wrong.shapes(args, "x2", (x1.shape[-3] + 1, *x2.shape[-2:]))
    if output != "int32":
        yield from wrong.values("scale", None)
    if output != "int8":
        yield from wrong.values("offset", np.ones(1, np.float32))
    if output in ("int8", "int32"):
        yield from wrong.values("pertoken_scale", np.ones(x1.shape[-2], np.float32))


def growing(view, n):
    return "x1", dict(x1=view("int8", n, 1), x2=view("int8", 1, 1))


def multiplying(view, n):
    return "x2", dict(x1=view("int8", n, 1), x2=view("int8", 1, n))


def test_default_is_the_bare_product():
    assert_same(op(I8([[1, -2], [3, 4]]), I8([[5, 6], [-7, 8]])), I32([[19, -10], [-13, 50]]))


def test_every_row_count(isa):
    for rows in [*range(1, 20), 31, 32, 33, 63, 64, 65, 127, 128, 129]:
        check(**call((rows, 13), (13, 70), "bfloat16", pertoken_scale=factors(rows)))


def test_every_depth(isa):
    for k in [*WIDTHS, 1023, 1024, 1025, 4099]:
        check(**call((7, k), (k, 19)))


@cases("output", OUTPUTS)
def test_every_column_count(isa, output):
    for n in WIDTHS:
        check(**call((3, 9), (9, n), output, bias=uniform(n, I32, -9999, 9999)))


@cases("k", [64, MAX_K])
@cases("a, b", [(127, 127), (-128, -128), (127, -128), (-128, 127)])
def test_extreme_products_do_not_saturate(isa, k, a, b):
    y = check(x1=np.full((1, k), a, I8), x2=np.full((k, 16), b, I8))
    assert y.tolist() == [[k * a * b] * 16]


@cases("output", OUTPUTS)
def test_int32_bias_wraps(isa, output):
    args = call((4, 9), (9, 38), output, bias=I32([2**31 - 1, -(2**31)] * 19))
    check(**args | dict(scale=F32([2.0**-25])))


@cases("output", FLOATS)
@cases("n", [1, 70])
@cases("pertoken", [None, factors(9), factors(2, 9)])
@cases("bias", [None, uniform(70, I32, -9999, 9999), *(signed(70, t) for t in (F32, F16, BF16))])
def test_float_epilogue(isa, output, n, pertoken, bias):
    check(**call((2, 9, 33), (33, 70), output, scale=scales(n), pertoken_scale=pertoken, bias=bias))


@cases("scale", [scales(1), scales(70), scales(1, I64), scales(70, I64)])
@cases("offset", [None, signed(1, F32), signed(70, F32)])
def test_int8_epilogue(isa, scale, offset):
    check(**call((9, 33), (33, 70), "int8", scale=scale, offset=offset))


@cases("output", [*FLOATS, "int8"])
def test_ties_underflow_and_overflow(isa, output):
    # Small integers times powers of two land on ties throughout each type's range.
    x1, x2 = np.arange(-128, 128, dtype=I8)[:, None], np.full((1, 277), 17, I8)
    check(x1=x1, x2=x2, scale=F32(2.0 ** np.arange(-149, 128)), output_dtype=output)


@cases("output", [*FLOATS, "int8"])
def test_each_step_is_rounded_to_float32(isa, output):
    # The last term cancels the rounded product. Fusing or reordering would leave a remainder.
    args = call((1, 33), (33, 70), output, scale=uniform(70, F32, 1e4, 2e4))
    product = oracle(args["x1"], args["x2"])[0].astype(F32) * args["scale"]
    if output == "int8":
        assert not check(**args, offset=-product).any()
    else:
        token = factors(1)
        assert not bits(check(**args, bias=-product)).any()
        assert not bits(check(**args, bias=-product * token, pertoken_scale=token)).any()


@cases(
    "left, right",
    [
        ((3,), ()),
        ((), (3,)),
        ((3,), (3,)),
        ((1,), (3,)),
        ((3,), (1,)),
        ((2, 3), (3,)),
        ((2, 1), (1, 3)),
        ((3,), (2, 1)),
        ((2, 1, 3, 2), (3, 1, 2)),
        ((), (2, 1, 2, 3)),
    ],
)
def test_batches_broadcast(isa, left, right):
    args = call((*left, 5, 9), (*right, 9, 7), "bfloat16")
    check(**args, pertoken_scale=factors(5))
    check(**args, pertoken_scale=factors(*left, 5))


@cases("output", OUTPUTS)
@cases(
    "left, right",
    [
        ((0, 4), (4, 3)),
        ((2, 4), (4, 0)),
        ((2, 0), (0, 3)),
        ((0, 2, 4), (4, 3)),
        ((2, 4), (0, 4, 3)),
    ],
)
def test_empty(isa, output, left, right):
    check(**call(left, right, output))
    check(**call(left, right, output, bias=uniform(right[-1], I32, -9999, 9999)))


@cases(
    "args",
    [
        call(
            (131, 259), (259, 197), "bfloat16", pertoken_scale=factors(131), bias=signed(197, F32)
        ),
        call((1, 1027), (1027, 1091)),
        call((1091, 515), (515, 3), "float16"),
        call((5, 1, 33, 130), (3, 130, 67), "int8"),
    ],
)
def test_same_bits_everywhere(args):
    op.check_reproducible(**args)
    with using(threads=3):
        check(**args)


@cases("shape", [(37, 67), (3, 37, 67)])
@cases("layout", LAYOUTS)
def test_packed_weight_owns_its_data(shape, layout):
    args = call((5, 37), shape)
    w = copied(args["x2"], LAYOUTS[layout](shape, I8))
    packed = pack_weight(w)
    w[...] = 0
    assert isinstance(packed, foothill.PackedWeight)
    assert packed.shape == shape
    assert_same(op(args["x1"], packed), op.check(**args))


def test_packed_weight_serves_every_instruction_set(isa):
    args = call((5, 37), (37, 67))
    packed, want = pack_weight(args["x2"]), op.check(**args)
    for other in foothill.available_isas():
        with using(isa=other):
            assert_same(op(args["x1"], packed), want)


@cases(
    "w", [signed(4, I8), signed((2, 2, 4, 4), I8), signed((4, 4), np.uint8), factors(4, 4), None]
)
def test_bad_weights(w):
    pack_weight.refuses("w", w=w)


@cases("shape", [(13, 7), (3, 12, 7)])
def test_packed_weight_must_fit(shape):
    op.refuses("x2", x1=signed((2, 5, 12), I8), x2=pack_weight(signed(shape, I8)))


def test_only_x2_may_be_packed():
    op.refuses("x1", **call(x1=pack_weight(signed((5, 12), I8))))


@seeded
@given(
    mutually_broadcastable_shapes(num_shapes=2, max_dims=4, max_side=2),
    st.tuples(*[st.integers(0, 70)] * 3),
    st.sampled_from(OUTPUTS),
)
def test_any_shapes(batches, sizes, output):
    (left, right), (rows, k, n) = batches.input_shapes, sizes
    check(**call((*left, rows, k), (*right, k, n), output))


@cases(
    "output, spelling",
    [
        ("int32", 3),
        ("int32", I32),
        ("bfloat16", 27),
        ("bfloat16", BF16),
        ("float16", 1),
        ("float16", np.dtype(F16)),
        ("int8", 2),
    ],
)
def test_output_dtype_spellings(output, spelling):
    assert_same(op(**call(output=output, output_dtype=spelling)), op(**call(output=output)))


@cases("dtype", [F32, BF16, I64, F16, I32, np.float64])
@cases(
    "accepted, args",
    [
        ((F32, BF16), call(output="int32")),
        ((F32, BF16), call(output="bfloat16")),
        ((F32, BF16), call(output="bfloat16", pertoken_scale=factors(5))),
        ((F32,), call(output="float16", pertoken_scale=factors(5))),
        ((F32, I64), call(output="float16")),
        ((F32, I64), call(output="int8")),
    ],
)
def test_scale_dtypes(dtype, accepted, args):
    op.expect(OK if dtype in accepted else "scale", **args | dict(scale=scales(7, dtype)))


@cases("output", OUTPUTS)
@cases(
    "parameter, value, accepted_for",
    [
        ("scale", None, ["int32"]),
        ("pertoken_scale", factors(5), FLOATS),
        ("offset", factors(7), ["int8"]),
        ("bias", signed(7, I32), OUTPUTS),
        *(("bias", signed(7, dtype), FLOATS) for dtype in (F32, F16, BF16)),
    ],
)
def test_what_each_output_takes(output, parameter, value, accepted_for):
    verdict = OK if output in accepted_for else parameter
    op.expect(verdict, **call(output=output, **{parameter: value}))


@cases(
    "parameter, args",
    [
        ("x1", call(x1=signed((5, 12), np.uint8))),
        ("x1", call(x1=signed((5, 12), F16))),
        ("x1", call(left=(12,))),
        ("x1", call(left=(1, 1, 1, 1, 1, 5, 12))),
        ("x1", call((1, MAX_K + 1), (MAX_K + 1, 1))),
        ("x2", call(x2=signed((12, 7), I32))),
        ("x2", call(x2=None)),
        ("x2", call(right=(12,))),
        ("x2", call(right=(1, 1, 1, 1, 1, 12, 7))),
        ("x2", call(right=(13, 7))),
        ("x2", call((2, 5, 12), (3, 12, 7))),
        *(("scale", call(output="float16", scale=factors(*s))) for s in [(), (5,), (1, 7)]),
        *(
            ("pertoken_scale", call((2, 5, 12), output="float16", pertoken_scale=value))
            for value in (
                factors(1),
                factors(10),
                factors(5, 1),
                factors(5, 2),
                factors(5, dtype=F16),
            )
        ),
        *(("bias", call(bias=signed(shape, I32))) for shape in [1, 5, (1, 7), (5, 7)]),
        ("bias", call(bias=signed(7, I64))),
        *(("offset", call(output="int8", offset=factors(*s))) for s in [(5,), (1, 7)]),
        ("offset", call(output="int8", offset=factors(7, dtype=F16))),
        *(("output_dtype", call(output=name)) for name in ("float32", "int4", "banana")),
        ("soc", call(soc="banana")),
    ],
)
def test_refusals(parameter, args):
    op.refuses(parameter, **args)


@cases("soc", [None, *CHIPS, "Ascend910B"])
@cases(
    "parameter, refused_by, args",
    [
        ("x1", (), call((1, 65535), (65535, 1))),
        ("x2", (), call((1, 1), (1, 65535))),
        ("x1", (), call((65536, 1), (1, 1))),
        ("x1", A2, call((1, 65536), (65536, 1))),
        ("x2", A2, call((1, 1), (1, 65536))),
        ("pertoken_scale", (), call((2, 5, 12), output="float16", pertoken_scale=factors(5))),
        ("pertoken_scale", CHIPS, call((2, 5, 12), output="float16", pertoken_scale=factors(2, 5))),
    ],
)
def test_chips(soc, parameter, refused_by, args):
    op.expect(parameter if str(soc).lower() in refused_by else OK, soc=soc, **args)


def test_out_is_filled_when_the_depth_is_zero():
    args = call((3, 0), (0, 5))
    want = op.check(**args)
    assert_same(op(**args, out=blank(want, 0x55)), want)


def test_it_does_not_work_in_place():
    args = call((4, 4), (4, 4), "int8")
    op.refuses("out", **args, out=args["x1"])
