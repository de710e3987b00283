import numpy as np

from ops import quant_matmul_int4 as op
from support import BF16, F32, I8, I32, I64, OK, assert_same, cases, factors, low_bit, signed, wrong
from support.draw import numpy_dtype
from support.low_bit import SIZES, U8, check_layouts, codes, decoded
from support.process import python
from support.products import draw_product_scale


@np.errstate(all="ignore")
def oracle(x, weight, scale, *, group_list=None, offset=None, pertoken_scale=None, bias=None,
           output_dtype="bfloat16", zero_point=0, packed_axis=-1,
           group_list_type="totals"):  # fmt: skip
    """The sums are made in float64, where they are exact, and then scaled in float32."""
    x = (x.astype(float) if x.dtype == I8 else decoded(x, "int4")) - zero_point

    def product(rows, w, scale, offset, bias):
        scales = np.atleast_2d(low_bit.scale_values(scale)).astype(F32)
        y = F32(-0.0) if offset is None else offset
        groups = np.split(x[rows], len(scales), 1), np.split(w, len(scales)), scales
        for left, right, factor in zip(*groups, strict=True):
            sums = (left @ right).astype(I64)
            sums += bias if bias is not None and bias.dtype == I32 else 0
            y = y + sums.astype(I32).astype(F32) * factor
        y = y if pertoken_scale is None else y * pertoken_scale[rows, None]
        return y if bias is None or bias.dtype == I32 else y + bias.astype(F32)

    weight, parameters = (
        decoded(weight, "int4", packed_axis),
        dict(scale=scale, offset=offset, bias=bias),
    )
    y = low_bit.by_expert(product, len(x), weight, group_list, group_list_type, **parameters)
    return y.astype(F32).astype(numpy_dtype(output_dtype))


def call(rows=3, k=16, n=8, groups=1, axis=-1, lead=(), **changes):
    operands = dict(x=signed((rows, k), I8), weight=codes((*lead, k, n), "int4", axis))
    scale = factors(*lead, groups, n)
    return operands | dict(scale=scale, packed_axis=axis, output_dtype="float32") | changes


SAMPLES = {
    "groups": call(3, 32, 70, 2, offset=signed(70, F32), pertoken_scale=factors(3), zero_point=8),
    "experts": call(
        5, 24, 6, 1, -2, (2,), x=codes((5, 24), "int4", dtype=I32), group_list=I64([1, 4]),
        bias=signed((2, 6), I32),
    ),
}  # fmt: skip
TABLES = ["group_list"]


def draw_call(draw):
    args = dict(output_dtype=draw.dtype("output_dtype"), zero_point=draw.one_of(0, 8, -127, 100))
    x_dtype, dtype, groups = draw.dtype("x"), draw.dtype("weight"), draw.one_of(1, 1, 2, 3)
    step = 8 if "int32" in (x_dtype, dtype) else 2
    rows, k, n = low_bit.draw_sizes(draw, 8 * groups if groups > 1 else step, step)
    lead, weight = low_bit.draw_weight(draw, rows, k, n, "int4", dtype)
    shape = (groups, n) if groups > 1 and k else draw.one_of((n,), (1,), (1, n))
    x = codes((rows, k), "int8" if x_dtype == "int8" else "int4", dtype=x_dtype)
    args |= dict(x=x, **weight, scale=draw_product_scale(draw, (*lead, *shape)))
    for name, shape in ("offset", (*lead, n)), ("pertoken_scale", rows), ("bias", (*lead, n)):
        if draw.chance():
            args[name] = draw.tensor(name, shape, without=["int32"] * (groups > 1))
    return args


def faults(args, soc):
    yield from low_bit.shared_faults(args)
    yield from wrong.longer(args, "scale", "offset", "pertoken_scale")
    yield from wrong.values("zero_point", -128, 128)


def growing(view, n):
    return "x", dict(x=view("int8", n, 1), weight=view("uint8", 1, 1), scale=view("float32", 1))


@cases("axis", [-1, -2])
@cases("x_format", ["int8", "int4"])
def test_sizes_on_either_side_of_each_block(isa, axis, x_format):
    for rows, k, n in SIZES:
        k += k % 2 * (axis == -2 or x_format == "int4")
        n += n % 2 * (axis == -1)
        check_layouts(op, **call(rows, k, n, axis=axis, x=codes((rows, k), x_format), zero_point=8))


@cases("axis", [-1, -2])
@cases("size", [8, 40, 256, 264])
def test_groups(isa, axis, size):
    for rows in 1, 7:
        args = call(rows, 3 * size, 130, 3, axis, zero_point=8, offset=signed(130, F32))
        check_layouts(op, **args)


@cases("axis", [-1, -2])
@cases("x, code, zero_point", [(-128, 0x88, 127), (127, 0x77, -127), (-128, 0x77, 0)])
def test_the_largest_sums_are_exact(isa, axis, x, code, zero_point):
    k = 131070
    weight = np.full((k, 1) if axis == -1 else (k // 2, 2), code, U8)
    want = (x - zero_point) * (7 if code == 0x77 else -8) * k
    args = dict(x=np.full((1, k), x, I8), weight=weight, bias=I32([5 - want, 0]), scale=F32([1]))
    y = op(**args, zero_point=zero_point, packed_axis=axis, output_dtype="float32")
    assert_same(y, F32([[5, want]]))


@cases("code, x", [(0x77, -128), (0x77, 127), (0x88, -128)])
def test_runs_of_16_bit_sums_do_not_overflow(isa, code, x):
    for rows in 1, 5:
        op.check(
            **call(k=512, n=64, x=np.full((rows, 512), x, I8), weight=np.full((512, 32), code, U8))
        )


@cases("rows, k, n, axis", [(150, 64, 1100, -1), (1, 200, 4200, -1), (70, 600, 330, -2)])
def test_same_bits_on_any_threads(rows, k, n, axis):
    table = I64([rows // 3, rows])
    op.check_reproducible(**call(rows, k, n, 1, axis, (2,), group_list=table, zero_point=8))


def test_the_weight_is_never_decoded_whole():
    """As int8 it would take 1 GiB, and the process may grow by only half of that."""
    code = """
        import foothill, numpy as np
        from contracts.huge_calls import limit_address_space

        foothill.set_num_threads(1)
        weight = np.broadcast_to(np.full(2**14, 0x11, np.uint8), (2**15, 2**14))
        limit_address_space()
        y = foothill.quant_matmul_int4(np.ones((1, 2**15), np.int8), weight, np.float32([1]))
        print(np.unique(y).item())
    """
    assert python(code) == "32768.0"


@cases(
    "verdict, args",
    [
        (OK, call(k=0)),
        ("scale", call(k=0, groups=2)),
        ("scale", call(k=24, groups=2)),
        ("scale", call(groups=0)),
        ("bias", call(groups=2, bias=signed(8, I32))),
        (OK, call(groups=2, bias=signed(8, BF16))),
        ("weight", call(packed_axis=-2)),
        ("x", call(1, 131072, 2)),
        ("output_dtype", call(soc="ascend910b")),
    ],
)
def test_limits(verdict, args):
    op.expect(verdict, **args)
