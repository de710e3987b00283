import numpy as np

from ops import quant_matmul_float as op
from support import F32, I64, OK, assert_same, cases, factors, low_bit, signed, uniform, wrong
from support.draw import numpy_dtype
from support.formats import VALUES
from support.low_bit import E8M0, SIZES, U8, check_layouts, codes, decoded, is_4_bit
from support.norms import fused_multiply_add
from support.products import draw_product_scale

E4M3, E5M2, HIF8, E2M1, E1M2 = FORMATS = (
    "float8_e4m3fn", "float8_e5m2", "hifloat8", "float4_e2m1", "float4_e1m2",
)  # fmt: skip


def spread(scale, k):
    """MX scales [lines, pairs, 2] as a value for each of [lines, k]."""
    return E8M0[scale].reshape(len(scale), 2 * scale.shape[1]).repeat(32, 1)[:, :k]


@np.errstate(all="ignore")
def in_float64(x, weight, *, group_list=None, scale=None, pertoken_scale=None, bias=None,
               x_format="auto", weight_format="auto", packed_axis=-1, group_list_type="totals",
               each=np.asarray, **_):  # fmt: skip
    """Computes the formula, after `each` has been applied to every operand."""
    x = decoded(x, low_bit.format_of(x, x_format))
    if pertoken_scale is not None:
        is_mx = pertoken_scale.dtype == U8
        x = x * (spread(pertoken_scale, x.shape[1]) if is_mx else pertoken_scale[:, None])

    def product(rows, w, scale, bias):
        if scale is not None and scale.dtype == U8:
            w = w * spread(scale.swapaxes(0, 1), len(w)).T
        elif scale is not None:
            w = w * low_bit.scale_values(scale)
        return each(x[rows]) @ each(w) + (0 if bias is None else each(bias.astype(float)))

    weight = decoded(weight, low_bit.format_of(weight, weight_format), packed_axis)
    table = group_list, group_list_type
    return low_bit.by_expert(product, len(x), weight, *table, scale=scale, bias=bias)


@np.errstate(all="ignore")
def oracle(x, weight, *, output_dtype="bfloat16", **options):
    return in_float64(x, weight, **options).astype(numpy_dtype(output_dtype))


def assert_close(got, want, args):
    k = decoded(args["x"], low_bit.format_of(args["x"], args.get("x_format", "auto"))).shape[1]
    exact, magnitude = in_float64(**args), in_float64(**args, each=np.abs)
    low_bit.assert_within_bound(got, want, exact, magnitude, k + 4)


def formats(left, right):
    names = (low_bit.format_argument(each, low_bit.storage_of(each)) for each in (left, right))
    return dict(zip(("x_format", "weight_format"), names, strict=True))


def mx_scales(rows, k, n, lead=()):
    pairs = -(-k // 64)
    scale, of_x = (
        uniform(shape, U8, 122, 130) for shape in ((*lead, pairs, n, 2), (rows, pairs, 2))
    )
    return dict(scale=scale, pertoken_scale=of_x)


def call(left=E4M3, right=E4M3, rows=3, k=64, n=8, axis=-1, mx=False, lead=(), **changes):
    x, weight = codes((rows, k), left, largest=99), codes((*lead, k, n), right, axis, largest=99)
    plain = dict(scale=factors(*lead, n), pertoken_scale=factors(rows))
    args = dict(x=x, weight=weight, **mx_scales(rows, k, n, lead) if mx else plain)
    return args | formats(left, right) | dict(packed_axis=axis, output_dtype="float32") | changes


SAMPLES = {
    "hifloat8": call(HIF8, HIF8, 3, 40, 70, bias=signed(70, F32)),
    "mx experts": call(E2M1, E2M1, 5, 70, 6, -2, True, (2,), group_list=I64([1, 4])),
}
TABLES = ["group_list"]


def draw_call(draw):
    args = dict(output_dtype=draw.dtype("output_dtype"))
    left, right = draw.one_of(*FORMATS), draw.one_of(*FORMATS)
    mx_x, mx_weight = draw.chance(), draw.chance()
    if draw.soc:
        left, right = draw.one_of((E4M3, E5M2), (HIF8, HIF8), (E2M1, E1M2), (E4M3, E2M1))
        mx_x = mx_weight = is_4_bit(right) or (right != HIF8 and mx_x)
    step = 2 if is_4_bit(left) or is_4_bit(right) else 1
    rows, k, n = low_bit.draw_sizes(draw, 64 if (left, right) == (E4M3, E2M1) else step, step)
    lead, weight = low_bit.draw_weight(draw, rows, k, n, right, None, largest=8)
    args |= dict(x=codes((rows, k), left, largest=8), **weight, **formats(left, right))
    args |= mx_scales(rows, k, n, lead)
    if not mx_weight:
        args["scale"] = draw_product_scale(draw, draw.one_of((*lead, n), (1,)), without=["uint8"])
    if not mx_x:
        args["pertoken_scale"] = factors(draw.one_of(rows, 1))
    if not mx_x and draw.chance():
        del args["pertoken_scale"]
    return args | (dict(bias=draw.tensor("bias", (*lead, n))) if draw.chance() else {})


def faults(args, soc):
    yield from low_bit.shared_faults(args)
    yield from wrong.values("x_format", "int4", "auto" if args["x"].dtype == U8 else HIF8)
    for name in "scale", "pertoken_scale":
        yield from wrong.size(args, name, -1, 999) if name in args else ()


def growing(view, n):
    return "x", dict(x=view("float8_e5m2", n, 1), weight=view("float8_e5m2", 1, 1))


@cases("mx", [False, True])
@cases("axis", [-1, -2])
@cases("left, right", [*zip(FORMATS, FORMATS, strict=True), (E4M3, E2M1), (E5M2, E4M3)])
def test_sizes_on_either_side_of_each_block(isa, left, right, axis, mx):
    for rows, k, n in SIZES:
        k += k % 2 * (is_4_bit(left) or (is_4_bit(right) and axis == -2))
        n += n % 2 * (is_4_bit(right) and axis == -1)
        check_layouts(op, **call(left, right, rows, k, n, axis, mx))


@cases("name", FORMATS)
def test_every_code(isa, name):
    """One code meets a 1, and so comes out as it is, whether infinite, subnormal or NaN."""
    every = np.arange(256, dtype=U8).view(low_bit.storage_of(name))
    want = (decoded(every, name) + 0).astype(F32)
    ones, options = np.ones((1, 1), low_bit.storage_of(E5M2)), dict(output_dtype="float32")
    y = op(ones, every[None], **formats(E5M2, name), **options)
    np.testing.assert_array_equal(y[0], want)

    alone = op(ones, every.repeat(64)[None], **formats(E5M2, name), **options)  # among its like
    np.testing.assert_array_equal(alone.reshape(256, 64, -1)[:, 9].ravel(), want)

    finite = every[np.isfinite(VALUES[name])] if not is_4_bit(name) else every
    identity = np.eye(len(want[np.isfinite(want)])).astype(ones.dtype)
    y = op(finite[None], identity, **formats(name, E5M2), **options)
    np.testing.assert_array_equal(y[0], want[np.isfinite(want)])


@cases("name", [E4M3, E2M1])
def test_every_scale_and_not_its_padding(isa, name):
    """Byte 0 is 2^-127 and byte 255 is NaN. The values are 0.5, so that no product overflows."""
    scales = np.stack([np.arange(256), np.full(256, 255)], -1).astype(U8)
    half = (
        np.full((256, 2), 0.5, low_bit.storage_of(E4M3))
        if name == E4M3
        else np.full((256, 1), 0x11, U8)
    )
    ones, options = (
        np.ones((1, 2), low_bit.storage_of(E5M2)),
        dict(output_dtype="float32", packed_axis=-2),
    )
    y = op(ones, half.T, scale=scales[None], **formats(E5M2, name), **options)
    np.testing.assert_array_equal(y[0], E8M0.astype(F32))
    y = op(half, ones.T, pertoken_scale=scales[:, None], **formats(name, E5M2), **options)
    np.testing.assert_array_equal(y[:, 0], E8M0.astype(F32))


@cases("axis", [-1, -2])
def test_the_sum_is_one_chain_for_any_number_of_rows(isa, axis):
    """The bound is far above the usual error, so this is the test that sees a small mistake."""
    args = call(E4M3, E2M1, 270, 160, 66, axis, True)
    x = decoded(args["x"], E4M3) * spread(args["pertoken_scale"], 160)
    w = decoded(args["weight"], E2M1, axis) * spread(args["scale"].swapaxes(0, 1), 160).T
    sums = np.zeros((270, 66), F32)
    for column, row in zip(x.astype(F32).T, w.astype(F32), strict=True):
        sums = fused_multiply_add(column[:, None], row, sums)
    for rows in slice(None), slice(0, 1), slice(100, 103), slice(250, 270):
        some = {name: args[name][rows] for name in ("x", "pertoken_scale")}
        assert_same(op(**args | some), sums[rows])


@cases("rows, k, n, axis", [(260, 70, 330, -1), (1, 70, 4200, -1), (20, 300, 330, -2)])
def test_same_bits_on_any_threads(rows, k, n, axis):
    op.check_reproducible(**call(E4M3, E4M3, rows, k, n, axis, True))


@cases(
    "verdict, args",
    [
        ("weight", call(HIF8, E4M3)),
        ("weight", call(E5M2, E2M1, mx=True)),
        ("scale", call(E2M1, E2M1)),
        ("scale", call(HIF8, HIF8, mx=True)),
        ("scale", call(scale=None)),
        ("pertoken_scale", call(mx=True, pertoken_scale=factors(3))),
        ("x", call(E4M3, E2M1, k=32, mx=True)),
    ],
)
def test_what_only_the_950_refuses(verdict, args):
    op.expect(OK, **args)
    op.expect(verdict, **args, soc="ascend950")
