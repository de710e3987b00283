"""Whether two experts tie hangs on the last bit of their scores. So the scores are held to float64,
and the choice and the weights must then follow from those scores exactly."""

import numpy as np

from ops import moe_gating_top_k as op
from support import BF16, F16, F32, I32, OK, WIDTHS, assert_same, cases, formats, signed, wrong
from support.compare import assert_everywhere

UNIT = 2.0**-24


@np.errstate(all="ignore")
def exact_scores(x, scoring):
    x = x.astype(np.float64)
    if scoring == "sigmoid":
        return 1 / (1 + np.exp(-x))
    powers = np.exp(x - x.max(axis=1, keepdims=True))
    return powers / powers.sum(axis=1, keepdims=True)


def best_first(values):
    """Sorts the last axis stably, with NaN ahead of infinity."""
    is_nan = np.isnan(values)
    return np.lexsort((np.where(is_nan, 0, -values), ~is_nan))


@np.errstate(all="ignore")
def route(
    scores,
    x,
    *,
    bias=None,
    k=1,
    group_count=1,
    k_group=1,
    group_ranking="max",
    renormalize=False,
    epsilon=1e-20,
    scale=1.0,
    output_scores=False,
    **_,
):
    """Chooses and weighs by float32 scores."""
    tokens, size = len(x), x.shape[1] // group_count
    merits = scores if bias is None else scores + bias.astype(F32)
    groups = merits.reshape(tokens, group_count, size)
    leaders = np.take_along_axis(groups, best_first(groups), -1)
    group_merits = leaders[..., : 1 if group_ranking == "max" else 2].sum(-1)
    kept = np.sort(best_first(group_merits)[:, :k_group])
    eligible = (kept[..., None] * size + np.arange(size)).reshape(tokens, k_group * size)
    places = best_first(np.take_along_axis(merits, eligible, -1))[:, :k]
    chosen = np.take_along_axis(eligible, places, -1)

    weights = np.take_along_axis(scores, chosen, -1)
    if renormalize:
        weights = weights / (weights.cumsum(-1)[:, -1:] + F32(epsilon))
    y = formats.narrow(weights * F32(scale), x.dtype.name)
    return y, chosen.astype(I32), scores if output_scores else None


def oracle(x, *, scoring="softmax", **options):
    return route(exact_scores(x, scoring).astype(F32), x, **options)


@np.errstate(all="ignore")
def assert_close(got, want, args):
    x, scoring = args["x"], args.get("scoring", "softmax")
    scores, exact = op(x, scoring=scoring, output_scores=True)[2], exact_scores(x, scoring)
    # exp is within 3 units. A softmax also has the roundings of its sum, and the rounding of
    # x - max(x), which exp magnifies by the size of that difference.
    units = 5
    if scoring == "softmax":
        below = np.minimum(np.abs(np.log(exact)), 104)
        units = 7 + below + np.log(x.shape[1]) + x.shape[1] / 256 + 9
    is_near = np.abs(scores - exact) <= units * UNIT * exact + 2.0**-126
    assert_everywhere(is_near | (np.isnan(scores) & np.isnan(exact)), scores, exact)
    assert_same(got, route(scores, **args))


DEEPSEEK = dict(k=8, scoring="sigmoid", group_count=8, k_group=4, group_ranking="top2_sum")
SAMPLES = {
    "softmax": dict(x=signed((5, 37), F16), k=3, renormalize=True),
    "groups": dict(
        x=signed((3, 64), F32), bias=signed(64, F32) / 9, scale=2.5, output_scores=True, **DEEPSEEK
    ),
}
GPU_CALLS = [dict(x=signed((70, 256), BF16), bias=signed(256, BF16), renormalize=True, **DEEPSEEK)]
OTHER_NAMES = ["npu_moe_gating_top_k", "npu_moe_gating_top_k_softmax", "MoeGatingTopK"]


def draw_call(draw):
    groups = draw.one_of(1, 1, 2, 3, 8)
    tokens, experts = draw.shape((2, 2), multiple=groups, empty=False)
    tokens, experts = draw.one_of(0, *[min(tokens, 150)] * 11), max(experts, 3 * groups)
    kept = draw.integer(1, groups)
    args = dict(
        x=draw.awkward(draw.tensor("x", (tokens, experts))),
        k=draw.integer(1, min(kept * experts // groups, draw.one_of(8, 40))),
        group_count=groups,
        k_group=kept,
        epsilon=draw.one_of(1e-20, 0.0, 0.25),
        scale=draw.one_of(1.0, 2.5),
        **draw.choices("scoring", "group_ranking", "renormalize", "output_scores"),
    )
    if draw.chance():
        args["bias"] = draw.awkward(draw.tensor("bias", experts, (-0.5, 0.5)))
    return args


def faults(args, soc):
    experts, groups = args["x"].shape[1], args["group_count"]
    yield from wrong.ranks(args, "x", 2, 2)
    yield from wrong.longer(args, "bias")
    yield from wrong.values("k", 0, -1, experts // groups * args["k_group"] + 1)
    yield from wrong.values("k_group", 0, groups + 1)
    yield from wrong.values("group_count", 0, -2, experts + 1)
    for name in "epsilon", "scale":
        yield from wrong.values(name, *wrong.NOT_FINITE)


def growing(view, n):
    return "x", dict(x=view("float16", n, 1))


def test_worked_example():
    y, experts, scores = op(np.log(F32([[1, 4, 2, 1]])), k=2, renormalize=True, scale=3)
    assert experts.tolist() == [[1, 2]] and scores is None
    np.testing.assert_allclose(y, [[2, 1]], rtol=1e-6)


@cases("scoring", ["softmax", "sigmoid"])
def test_it_agrees_with_float64_from_end_to_end(scoring):
    args = dict(x=signed((50, 64), F32) / 3, bias=signed(64, F32) / 99, renormalize=True)
    args |= DEEPSEEK | dict(scoring=scoring)
    (y, experts, _), (want_y, want_experts, _) = op(**args), oracle(**args)
    assert_same(experts, want_experts)
    np.testing.assert_allclose(y, want_y, rtol=2e-6)


def test_every_width(isa):
    for n in WIDTHS:
        op.check(x=signed((2, n), BF16), k=min(n, 5), output_scores=True)
        op.check(x=signed((2, 3 * n + 3), F32), **DEEPSEEK | dict(k=2, group_count=3, k_group=2))


@cases("tokens, experts", [(600, 128), (2, 65536)])
def test_same_bits_on_any_threads(tokens, experts):
    op.check_reproducible(x=signed((tokens, experts), BF16), k=8, renormalize=True)


def test_ties_go_to_the_lower_index(isa):
    x = np.zeros((1, 96), F32)
    assert op(x, k=3)[1].tolist() == [[0, 1, 2]]
    assert op(x, k=34, group_count=3, k_group=2)[1].tolist() == [list(range(34))]


def test_a_groups_best_two_may_be_equal(isa):
    x = np.full((1, 80), -9, F32)
    x[0, [0, 1, 40, 77]] = 1.5, -1, 1, 1
    options = dict(scoring="sigmoid", group_count=2)
    assert op(x, **options)[1].item() == 0
    assert op(x, **options, group_ranking="top2_sum")[1].item() == 40


def test_the_bias_chooses_but_does_not_weigh():
    y, experts, _ = op(F32([[0, 5]]), bias=F32([9, 0]), scoring="sigmoid")
    assert (y.item(), experts.item()) == (0.5, 0)


def test_nan_ranks_first_and_a_dropped_group_is_never_chosen(isa):
    x, inf = F32([[0, 0, 0, 1, np.nan, 2]]), np.inf
    assert op(x, k=3, scoring="sigmoid")[1].tolist() == [[4, 5, 3]]
    options = dict(bias=F32([-inf] * 3 + [-inf, 0, -inf]), group_count=2, scoring="sigmoid")
    assert op(x, k=3, **options)[1].tolist() == [[4, 3, 5]]


@cases(
    "verdict, experts, options",
    [
        (OK, 2, {}),
        ("x", 1, dict(soc="ascend910b")),
        (OK, 2048, dict(soc="ascend910b")),
        ("x", 2049, dict(soc="ascend910b")),
        (OK, 8, dict(group_count=4, soc="ascend910b")),
        ("group_count", 4, dict(group_count=4, soc="ascend910b")),
        ("group_count", 260, dict(group_count=65, soc="ascend910b")),
        (OK, 4, dict(group_count=4)),
        ("group_ranking", 4, dict(group_count=4, group_ranking="top2_sum")),
        ("x", 0, {}),
        ("x", 65537, {}),
        ("k", 4096, dict(k=2049)),
    ],
)
def test_limits(verdict, experts, options):
    op.expect(verdict, x=signed((2, experts), F16), **options)
