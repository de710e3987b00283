import numpy as np

from ops import grouped_matmul_float as op
from support import BF16, F16, F32, I8, I64, OK, assert_same, cases, signed, wrong
from support.low_bit import assert_within_bound
from support.norms import fused_multiply_add
from support.process import python
from support.products import draw_product_sizes, pack_weight


def call(counts=(2, 0, 3), k=12, n=7, dtype=BF16, spare=0, **changes):
    x, weight = signed((sum(counts) + spare, k), dtype), signed((len(counts), k, n), dtype)
    return dict(x=x, weight=weight, group_list=np.cumsum(counts, dtype=I64)) | changes


def by_columns(weight):
    return weight.swapaxes(1, 2).copy().swapaxes(1, 2)


@np.errstate(all="ignore")
def in_float64(x, weight, group_list, bias=None, group_list_type="totals", each=np.asarray, **rest):
    """Multiplies one run of rows at a time, after `each` has been applied to every operand."""
    counts = np.diff(group_list, prepend=0) if group_list_type == "totals" else group_list
    if rest.get("groups_along_k"):
        x, weight = (np.split(each(a.astype(float)), counts.cumsum())[:-1] for a in (x.T, weight))
        return np.stack([left.T @ right for left, right in zip(x, weight, strict=True)])
    runs = group_list.tolist() if group_list_type == "pairs" else enumerate(counts)
    y, start = np.zeros((len(x), weight[0].shape[1])), 0
    for expert, count in runs:
        rows = slice(start, start := start + count)
        y[rows] = each(x[rows].astype(float)) @ each(weight[expert].astype(float))
        y[rows] += 0 if bias is None else each(bias[expert].astype(float))
    return y


@np.errstate(all="ignore")
def oracle(x, weight, group_list, *, float32_output=False, **options):
    return in_float64(x, weight, group_list, **options).astype(F32 if float32_output else x.dtype)


def assert_close(got, want, args):
    """Holds the result to the bound that the operator states, and to its one last rounding."""
    exact, magnitude = in_float64(**args), in_float64(**args, each=np.abs)
    assert_within_bound(got, want, exact, magnitude, args["x"].shape[1] + 2)


SAMPLES = {
    "stacked": call(k=40, n=70, bias=signed((3, 70), F32), spare=1),
    "list": call(dtype=F16, weight=list(signed((3, 12, 7), F16)), float32_output=True),
    "along K": call(weight=signed((12, 7), BF16), groups_along_k=True),
}
TABLES = ["group_list"]


def draw_call(draw):
    (rows, k, n), experts = draw_product_sizes(draw), draw.one_of(1, 2, 3, 5)
    has_pairs = draw.soc not in ("ascend910b", "ascend910_93")
    form = draw.one_of("totals", "counts", *["pairs"] * has_pairs)
    x, weight = draw.tensor("x", (rows, k)), draw.tensor("weight", (experts, k, n), (-1, 1))
    args = dict(
        x=x,
        weight=list(weight) if draw.chance(0.3) else weight,
        group_list=draw.group_table(experts, rows, form).astype(draw.dtype("group_list")),
        group_list_type=form,
        float32_output=draw.chance(0.3),
    )
    return args | (dict(bias=draw.tensor("bias", (experts, n))) if draw.chance() else {})


def faults(args, soc):
    (rows, k), n = args["x"].shape, args["weight"][0].shape[1]
    yield from wrong.ranks(args, "x", 2, 2)
    yield from wrong.shapes(args, "weight", (len(args["weight"]), k + 1, n))
    yield from wrong.longer(args, "group_list", "bias", axis=0)
    yield from wrong.longer(args, "bias")
    for value in -1, rows + 1:
        yield from wrong.entry(args, "group_list", -1, value)


def growing(view, n):
    return "x", dict(
        x=view("float16", n, 1), weight=view("float16", 1, 1, 1), group_list=view("int64", 1)
    )


def multiplying(view, n):
    operands = dict(x=view("float16", n, 1), weight=view("float16", 1, 1, n))
    return "weight", operands | dict(group_list=view("int64", 1))


def check(**args):
    """Checks the weight as given, dense along K, dense along neither, and as a list."""
    want, weight = op.check(**args), args["weight"]
    for form in by_columns(weight), weight.repeat(2, axis=2)[..., ::2], [*weight]:
        assert_same(op(**args | dict(weight=form)), want)
    return want


@cases("dtype", [F32, F16, BF16])
def test_sizes_on_either_side_of_each_block(isa, dtype):
    for k in 1, 9, 16, 32, 127, 128, 129, 288:
        for n in 1, 63, 64, 65, 129:
            check(**call((1, 2, 3, 4, 5, 6, 7, 13), k, n, dtype, bias=signed((8, n), dtype)))


@cases("counts, k, n", [((257, 0, 70), 100, 330), ((1, 2), 20, 66000), ((1,), 70000, 3)])
def test_same_bits_on_any_threads(counts, k, n):
    args = call(counts, k, n, float32_output=True)
    op.check_reproducible(**args)
    check(**args)


@cases("dtype", [F32, BF16])
def test_the_sum_is_one_chain_of_fused_multiply_adds(isa, dtype):
    """The bound is far above the usual error, so this is the test that sees a small mistake."""
    args = call((7,), 288, 130, dtype, bias=signed((1, 130), F32), float32_output=True)
    sums = np.zeros((7, 130), F32)
    for column, row in zip(args["x"].astype(F32).T, args["weight"][0].astype(F32), strict=True):
        sums = fused_multiply_add(column[:, None], row, sums)
    assert_same(check(**args), sums + args["bias"])


@cases("layout", [np.asarray, by_columns])
def test_a_row_does_not_depend_on_its_batch(isa, layout):
    args = call((270,), 288, 130, F32)
    x, weight = args["x"], layout(args["weight"])
    want = op(**args)
    for rows in slice(0, 1), slice(100, 103), slice(250, 270):
        assert_same(op(x[rows], weight, I64([len(x[rows])])), want[rows])


def test_nan_stays_in_its_row_and_column_and_unused_operands_are_not_read(isa):
    args = call(k=100, n=70, spare=1)
    args["x"][[1, 5], 99] = args["weight"][1] = args["weight"][2, 0, 69] = np.nan
    want = np.zeros((6, 70), bool)
    want[1] = want[2:5, 69] = True
    for weight in args["weight"], by_columns(args["weight"]):
        assert_same(np.isnan(op(**args | dict(weight=weight))), want)


@cases("counts, k, n", [((0, 0), 4, 4), ((2, 1), 0, 4), ((2, 1), 4, 0)])
def test_empty(counts, k, n):
    check(**call(counts, k, n, bias=signed((2, n), F32)))


@cases("form, table", [("totals", [130, 130, 131, 290]), ("counts", [130, 0, 1, 159])])
def test_groups_along_k(isa, form, table):
    args = dict(x=signed((300, 260), F16).T, weight=signed((300, 70), F16), groups_along_k=True)
    op.check(**args, group_list=I64(table), group_list_type=form)
    op.refuses("group_list", **args, group_list=I64([*table, 301]), group_list_type=form)
    op.refuses("bias", **args, group_list=I64(table), bias=signed((4, 70), F16))


def test_the_weight_is_never_decoded_whole():
    """As float32 it would take 1 GiB, and the process may grow by only half of that."""
    code = """
        import foothill, numpy as np
        from contracts.huge_calls import limit_address_space, numpy_view

        foothill.set_num_threads(1)
        weight = np.broadcast_to(np.ones(2**14, np.float16), (1, 2**14, 2**14))
        limit_address_space()
        x, groups = numpy_view("float16", 1, 2**14, value=1), numpy_view("int64", 1, value=1)
        print(np.unique(foothill.grouped_matmul_float(x, weight, groups)).item())
    """
    assert python(code) == "16384.0"


PAIRS = dict(group_list=I64([[2, 1], [0, 4], [1, 0]]), group_list_type="pairs")


@cases(
    "verdict, args",
    [
        (OK, call(**PAIRS)),
        ("group_list_type", call(**PAIRS, soc="ascend910b")),
        (OK, call(bias=signed((3, 7), BF16), soc="ascend950")),
        ("bias", call(bias=signed((3, 7), BF16), soc="ascend910b")),
        ("bias", call(dtype=F16, bias=signed((3, 7), F32), soc="ascend910b")),
        ("x", call((1,), 65536, 1, soc="ascend910b")),
        (OK, call((1,), 2**17, 1)),
        ("weight", call(weight=signed((3, 12, 7), F16))),
        ("weight", call(weight=[signed((12, 7), BF16)] * 2 + [signed((12, 8), BF16)])),
    ],
)
def test_limits(verdict, args):
    op.expect(verdict, **args)


def test_a_packed_weight_is_refused():
    op.refuses("weight", **call(weight=pack_weight(signed((3, 12, 7), I8))))
