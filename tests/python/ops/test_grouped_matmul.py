import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from ops import grouped_matmul as op
from ops import quant_matmul
from support import (
    BF16,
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
    map_arrays,
    seeded,
    signed,
    uniform,
    wrong,
)
from support.draw import FACTORS
from support.products import draw_product_scale, draw_product_sizes, pack_weight

OUTPUTS = ["int32", "bfloat16", "float16", "int8"]


def call(counts=(2, 0, 3), k=12, n=7, output="int32", spare=0, **changes):
    experts, rows = len(counts), sum(counts) + spare
    args = dict(
        x=signed((rows, k), I8),
        weight=signed((experts, k, n), I8),
        group_list=np.cumsum(counts, dtype=I64),
        output_dtype=output,
    )
    if output != "int32":
        args["scale"] = uniform((experts, n), F32, -0.004, 0.004)
    if "float" in output:
        args["pertoken_scale"] = factors(rows)
    return args | changes


def check(**args):
    """Checks the weight as given, dense along K, packed, and as lists."""
    want, weight = op.check(**args), args["weight"]
    packed = [pack_weight(w) for w in weight]
    for form in weight.swapaxes(1, 2).copy().swapaxes(1, 2), pack_weight(weight), [*weight], packed:
        assert_same(op(**args | dict(weight=form)), want)
    return want


def _runs(group_list, group_list_type):
    """Each run's expert and its number of rows."""
    if group_list_type == "pairs":
        return group_list.tolist()
    return enumerate(np.diff(group_list, prepend=0) if group_list_type == "totals" else group_list)


def oracle(
    x,
    weight,
    group_list,
    *,
    scale=None,
    pertoken_scale=None,
    bias=None,
    group_list_type="totals",
    output_dtype="int32",
):
    """Multiplies one run of rows at a time."""
    parts, start = [], 0
    for expert, count in _runs(group_list, group_list_type):
        rows = slice(start, start := start + count)
        parts.append(
            quant_matmul.oracle(
                x[rows],
                weight[expert],
                scale=None if scale is None else scale[expert],
                pertoken_scale=None if pertoken_scale is None else pertoken_scale[rows],
                bias=None if bias is None else bias[expert],
                output_dtype=output_dtype,
            )
        )
    return np.concatenate([*parts, np.zeros((len(x) - start, parts[0].shape[1]), parts[0].dtype)])


PRODUCT = dict(x=signed((9, 70), I8), group_list=I64([3, 3, 8]), bias=signed((3, 67), I32))
SCALES = dict(scale=factors(3, 67), pertoken_scale=factors(9), output_dtype="bfloat16")
SAMPLES = {
    "stack": dict(weight=signed((3, 70, 67), I8), **PRODUCT, **SCALES),
    "list": dict(weight=list(signed((3, 70, 67), I8)), **PRODUCT),
}
GPU_CALLS = [call((4, 0, 4), k=64, n=40, spare=1)]
TABLES = ["group_list"]
OTHER_NAMES = ["npu_grouped_matmul"]


def draw_call(draw):
    (t, k, n), experts = draw_product_sizes(draw), draw.integer(1, 5)
    form, output = draw.choice("group_list_type"), draw.dtype("output_dtype")
    weight = draw.tensor("weight", (experts, k, n))
    args = dict(
        x=draw.tensor("x", (t, k)),
        weight=list(weight) if draw.chance() else weight,
        group_list=draw.group_table(experts, t, form).astype(draw.dtype("group_list")),
        group_list_type=form,
        output_dtype=output,
    )
    if output != "int32":
        args["scale"] = draw_product_scale(draw, (experts, n))
    if "float" in output and draw.chance():
        args["pertoken_scale"] = draw.tensor("pertoken_scale", t, FACTORS)
    if draw.chance():
        args["bias"] = draw.tensor("bias", (experts, n), (-999, 999))
    return args


def faults(args, soc):
    yield from wrong.ranks(args, "x", 2, 2)
    yield from wrong.ranks(args, "weight", 2, 3)
    yield from wrong.ranks(args, "group_list", 1, 2)
    yield from wrong.values(
        "weight", map_arrays(lambda w: np.insert(w, 0, 0, axis=-2), args["weight"])
    )
    yield from wrong.longer(args, "group_list", "scale", "bias", "pertoken_scale")
    yield from wrong.longer(args, "group_list", "scale", "bias", axis=0)
    for count in -1, len(args["x"]) + 1:
        yield from wrong.entry(args, "group_list", -1, count)
    if args["group_list_type"] == "pairs" and args["group_list"][0, 1] > 0:
        yield from wrong.entry(args, "group_list", 0, len(args["weight"]))
    yield from wrong.values("scale", None if "scale" in args else np.ones(1, np.float32))


def growing(view, n):
    return "x", dict(
        x=view("int8", n, 1), weight=view("int8", 1, 1, 1), group_list=view("int64", 1)
    )


def multiplying(view, n):
    return "weight", dict(
        x=view("int8", n, 1), weight=view("int8", 1, 1, n), group_list=view("int64", 1)
    )


@cases(
    "form, table",
    [("totals", [1, 1, 3]), ("counts", [1, 0, 2]), ("pairs", [[0, 1], [2, 2], [0, 0]])],
)
def test_an_empty_expert_takes_no_row(form, table):
    x, weight = I8([[1], [2], [3], [4]]), I8([[[10]], [[20]], [[30]]])
    assert_same(op(x, weight, I64(table), group_list_type=form), I32([[10], [60], [90], [0]]))


def test_pairs_may_name_experts_in_any_order():
    table = I64([[2, 1], [0, 3], [2, 1]])
    check(**call(output="bfloat16", group_list=table, group_list_type="pairs"))


def test_every_run_length(isa):
    check(**call([*range(20), 63, 64, 65, 129], k=70, n=70, output="bfloat16"))


def test_every_depth(isa):
    for k in [0, *WIDTHS, 1023, 1025]:
        check(**call(k=k, n=19))


@cases("output", OUTPUTS)
def test_every_column_count(isa, output):
    for n in [0, *WIDTHS, 2047, 2049, 4200]:
        check(**call(n=n, output=output, bias=uniform((3, n), I32, -9999, 9999)))


def test_scale_types(isa):
    check(**call(output="bfloat16", scale=factors(3, 7, dtype=BF16)))
    check(**call(output="int8", scale=bits(factors(3, 7) / 999).astype(I64) + (1 << 46)))


def test_extreme_codes_do_not_saturate(isa):
    for a, b in (-128, -128), (127, -128), (127, 127):
        x, weight = np.full((9, 4100), a, I8), np.full((1, 4100, 64), b, I8)
        assert (op(x, weight, I64([9])) == 4100 * a * b).all()


@cases("counts", [(0, 0), (1, 0), (0, 4)])
def test_rows_past_the_last_run_are_zero(counts):
    args = call(counts, output="float16", spare=3)
    args["pertoken_scale"][-3:] = np.nan
    assert not bits(check(**args)[-3:]).any()


def test_no_rows():
    assert check(**call((0, 0))).shape == (0, 7)


def test_a_changed_weight_is_seen():
    args = call()
    before = op(**args)
    args["weight"] //= 2
    assert (op.check(**args) != before).any()


@cases("counts", [(1, 0, 1, 1), (40, 7, 0, 150)])
def test_same_bits_on_any_threads(counts):
    op.check_reproducible(**call(counts, k=520, n=2200, output="bfloat16"))


@seeded
@given(
    st.lists(st.integers(0, 12), min_size=1, max_size=9),
    st.integers(0, 200),
    st.integers(1, 200),
    st.sampled_from(OUTPUTS),
    st.integers(0, 2),
)
def test_random_calls(counts, k, n, output, spare):
    check(**call(counts, k, n, output, spare))


def table(form, values):
    return call(group_list_type=form, group_list=I64(values))


@cases(
    "verdict, args",
    [
        ("x", call(x=signed((1, 5, 12), I8))),
        ("x", call(x=signed((5, 12), F16))),
        ("x", call((1,), k=131072, n=1)),
        ("weight", call(weight=signed((3, 11, 7), I8))),
        ("weight", call(weight=[])),
        ("weight", call(weight=signed((0, 12, 7), I8), group_list=I64([]))),
        ("weight", call(weight=[signed((12, n), I8) for n in (7, 7, 8)])),
        ("weight", call(weight=[signed((3, 12, 7), I8)] * 2)),
        ("group_list", call(group_list=I32([2, 2, 5]))),
        ("group_list", table("totals", [2, 5])),
        ("group_list", table("totals", [2, 1, 5])),
        ("group_list", table("totals", [-1, 2, 5])),
        ("group_list", table("totals", [2, 2, 6])),
        ("group_list", table("counts", [2, 2, 5])),
        ("group_list", table("counts", [2, -1, 3])),
        ("group_list", table("counts", [2**63 - 1, 2**63 - 1, 3])),
        ("group_list", table("pairs", [2, 0, 3])),
        ("group_list", table("pairs", [[0, 2], [3, 3], [0, 0]])),
        ("group_list_type", table("sums", [2, 2, 5])),
        ("scale", call(scale=factors(3, 7))),
        ("scale", call(output="bfloat16", scale=None)),
        ("scale", call(output="bfloat16", scale=factors(7))),
        ("scale|output_dtype", call(output="float16", scale=factors(3, 7, dtype=F16))),
        ("pertoken_scale", call(pertoken_scale=factors(5))),
        ("pertoken_scale", call(output="float16", pertoken_scale=factors(4))),
        ("bias", call(bias=signed(7, I32))),
        ("bias", call(output="float16", bias=factors(3, 7))),
        ("output_dtype", call(output_dtype="float32")),
        ("scale|output_dtype", call(output="bfloat16", soc="ascend910b")),
        (OK, call(output="bfloat16", soc="ascend950")),
        (OK, call(output="float16", soc="ascend910b")),
        ("weight", call(k=1, n=65536, soc="ascend910b")),
    ],
)
def test_refusals(verdict, args):
    op.expect(verdict, **args)
