import numpy as np

from ops import dynamic_mx_quant as op
from support import BF16, F16, F32, OK, assert_same, cases, every_value, formats, signed, wrong
from support.blocks import largest_in_blocks, quotients, spread

FLOAT8 = ["float8_e4m3fn", "float8_e5m2"]
FLOAT4 = ["float4_e2m1", "float4_e1m2"]
MODES = ["rint", "round", "floor", "ceil", "trunc"]
RULES = [
    *(dict(dst_type=name, scale_alg=alg) for name in FLOAT8 for alg in ("floor", "round_up")),
    *(dict(dst_type=name, round_mode=mode) for name in FLOAT4 for mode in MODES),
]


@np.errstate(all="ignore")
def oracle(
    x,
    *,
    axis=-1,
    round_mode="rint",
    dst_type="float4_e2m1",
    block_size=32,
    scale_alg="floor",
    cuts_to_bfloat16=False,  # as routing does
):
    axis %= x.ndim
    a, top = largest_in_blocks(x, axis, block_size), formats.largest(dst_type)
    if cuts_to_bfloat16:
        fraction, exponent = np.frexp(a)
        a = np.ldexp(np.floor(fraction * 256) / 256, exponent)
    if scale_alg == "floor":
        e = np.maximum(np.frexp(a)[1] - np.frexp(top)[1], -127)
    else:
        fraction, exponent = np.frexp(np.maximum(F32(a) / F32(top), F32(2**-126)))
        e = exponent - (fraction == 0.5)
    special = [a == 0, ~np.isfinite(a)]
    scales = spread(np.select(special, [0, np.nan], 2.0**e), axis, block_size, x.shape[axis])
    codes = np.select(special, [0, 255], e + 127).astype(np.uint8)

    codes = np.pad(codes, [(0, n % 2 * (i == axis)) for i, n in enumerate(codes.shape)])
    pairs = np.stack([codes.take(np.arange(j, codes.shape[axis], 2), axis) for j in (0, 1)], -1)
    return formats.cast(quotients(x, scales), dst_type, round_mode), np.ascontiguousarray(pairs)


SAMPLES = {
    "rows": dict(x=signed((3, 70), BF16), dst_type="float8_e4m3fn"),
    "columns": dict(x=signed((2, 70, 6), F16), axis=1),
}
GPU_CALLS = [dict(x=signed((5, 256), BF16), dst_type="float8_e5m2", scale_alg="round_up")]
OTHER_NAMES = ["npu_dynamic_mx_quant"]


def draw_call(draw):
    dst_type = draw.dtype("dst_type")
    shape = draw.shape((1, 7), multiple=draw.one_of(2 if dst_type in FLOAT4 else 1, 2, 64))
    axis = draw.one_of(len(shape) - 1, draw.integer(0, len(shape) - 1))
    args = dict(
        x=draw.awkward(draw.tensor("x", shape)),
        axis=draw.axis(axis, len(shape)),
        dst_type=dst_type,
        block_size=draw.one_of(32, 32, 64, 96, 1024),
    )
    if dst_type in FLOAT8:
        return args | draw.choices("scale_alg")
    return args | dict(round_mode=draw.one_of(*MODES[: 3 if draw.soc else 5]))


def faults(args, soc):
    yield from wrong.ranks(args, "x", 1, 7)
    yield from wrong.axes("axis", args["x"])
    yield from wrong.values("block_size", 0, -32, 48, 1056)
    if args["dst_type"] in FLOAT8:
        yield from wrong.values("round_mode", "round")
    else:
        yield from wrong.values("scale_alg", "round_up")
        yield from wrong.size(args, "x", -1, args["x"].shape[-1] + 1)


def growing(view, n):
    return "x", dict(x=view("float16", n), dst_type="float8_e5m2")


@cases(
    "x, options, byte, want",
    [
        ([500, 1, -3, 0.26], dict(dst_type=FLOAT8[0]), 127, [448, 1, -3, 0.25]),
        ([500, 1, -3, 0.26], RULES[1], 128, [256, 0.5, -1.5, 0.125]),
        ([7, 1, -0.3, 0.26], dict(dst_type=FLOAT4[0]), 127, [6, 1, -0.5, 0.5]),
        ([0, -0.0], RULES[1], 0, [0, 0]),
        ([1, -np.inf], RULES[0], 255, [0, 0]),
        ([np.nan, -1], RULES[4], 255, [0, 0]),
    ],
)
def test_worked_examples(isa, x, options, byte, want):
    y, scale = op(F32(x), **options)
    assert scale.tolist() == [[byte, 0]]
    assert_same(formats.decode(y, options["dst_type"]), np.float64(want))


@cases("rule", RULES)
@cases("dtype", [F16, BF16])
def test_every_value(dtype, rule):
    """Each is the largest of one block, and lies among its neighbours in another."""
    values = every_value(dtype)
    op.check_reproducible(x=np.stack([values, np.roll(values, 700)], -1), **rule)
    op.check_reproducible(x=values, **rule)


@cases("rule", RULES)
def test_float32_is_rounded_once(isa, rule):
    grid = formats.grid(rule["dst_type"])
    points = F32([*grid, *(grid[1:] + grid[:-1]) / 2])
    near = np.concatenate([np.nextafter(points, F32(to)) for to in (-np.inf, np.inf)] + [points])
    op.check(x=np.stack([near, np.full_like(near, grid[-1])], -1), **rule)


@cases("dtype", [F32, F16, BF16])
def test_the_largest_value_is_found_anywhere(isa, dtype):
    for size in 32, 96:
        op.check(x=(np.eye(size * 3) * -100 + 1).astype(dtype), block_size=size, **RULES[0])


@cases("shape", [(0, 4), (4, 0), (3, 4162), (1100, 2), (70, 2, 2090), (65, 1)])
@cases("axis", [0, -1])
def test_empty_long_and_tall(shape, axis):
    op.check_reproducible(x=signed(shape, BF16), axis=axis, **RULES[2])


@cases(
    "verdict, changes",
    [
        (OK, dict(soc="ascend950")),
        ("soc", dict(soc="ascend910b")),
        ("x", dict(soc="ascend950", x=signed((3, 4), F32))),
        ("round_mode", dict(soc="ascend950", round_mode="ceil")),
        ("dst_type", dict(dst_type="int8")),
    ],
)
def test_refusals(verdict, changes):
    op.expect(verdict, **dict(x=signed((3, 4), F16)) | changes)
