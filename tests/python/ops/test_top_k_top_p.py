import numpy as np

from ops import top_k_top_p as op
from support import BF16, F16, F32, I32, I64, WIDTHS, assert_same, bits, cases, wrong
from support.compare import assert_everywhere


@np.errstate(all="ignore")
def dropped(logits, k=None, p=None, slack=0.0):
    """Sorts each row, and masks it in float64. `slack` moves the threshold of top-p."""
    mask = np.zeros(logits.shape, bool)
    for row, values in enumerate(logits.astype(np.float64) if logits.size else []):
        order = values.argsort(kind="stable")  # NaN comes last
        ascending = values[order]
        below = 0 if k is None else ascending.searchsorted(ascending[-min(k[row], len(values))])
        if p is not None and np.isfinite(ascending[-1]):
            sums = np.exp(ascending[below:] - ascending[-1]).cumsum()
            below += np.count_nonzero(sums[:-1] <= (1 - float(p[row]) + slack) * sums[-1])
        mask[row, order[:below]] = True
    return mask


def oracle(logits, *, k=None, p=None):
    return np.where(dropped(logits, k, p), logits.dtype.type(-np.inf), logits)


def assert_close(got, want, args):
    """A running sum may fall on the other side of 1 - p if it is as near as its rounding errors."""
    logits, k, p = args["logits"], args.get("k"), args.get("p")
    slack = 2.0**-20 + logits.shape[1] * 2.0**-39
    in_doubt = dropped(logits, k, p, slack) != dropped(logits, k, p, -slack)
    is_either = (bits(got) == bits(logits)) | (got == -np.inf)
    assert_everywhere(is_either | ~in_doubt, got, want)
    assert_same(np.where(in_doubt, want, got), want)


def normal(rows, width, dtype):
    return (3 * np.random.default_rng(width).standard_normal((rows, width))).astype(dtype)


SAMPLES = {"both": dict(logits=normal(3, 300, F16), k=I32([5, 300, 100]), p=F16([0.9, 0.5, 1]))}
OTHER_NAMES = ["npu_top_k_top_p"]


def draw_call(draw):
    rows, width = draw.shape((2, 2))
    rows = min(rows, 30)
    args = dict(logits=draw.awkward(draw.tensor("logits", (rows, width))))
    if draw.chance(0.7):
        args["k"] = draw.tensor("k", rows, (1, draw.one_of(8, width + 2)))
    if draw.chance(0.7):
        args["p"] = draw.tensor("p", rows, draw.one_of((0, 1), (0, 1), (0.99, 1), (0, 0), (1, 1)))
    return args


def faults(args, soc):
    yield from wrong.ranks(args, "logits", 2, 2)
    yield from wrong.longer(args, "k", "p")
    for name, values in ("k", [0, -1]), ("p", [-0.5, 1.5, np.nan]):
        for value in values if name in args else ():
            yield from wrong.entry(args, name, -1, value)


def growing(view, n):
    return "logits", dict(logits=view("float16", n, 1))


def kept(logits, **args):
    return np.flatnonzero(op(F32([logits]), **args)[0] != -np.inf).tolist()


def test_ties_with_the_kth_largest_stay(isa):
    assert kept([1, 3, 0, 1, -0.0], k=I32([2])) == [0, 1, 3]
    assert kept([1, 3, 0, -1, -0.0], k=I64([3])) == [0, 1, 2, 4]
    assert kept([1, 3, 0], k=I64([2**40])) == [0, 1, 2]


def test_top_p_drops_the_first_of_equals_and_a_sum_that_just_reaches_it(isa):
    assert kept([7] * 64, p=F32([0.25])) == list(range(48, 64))
    assert kept([7] * 64, p=F32([0.26])) == list(range(47, 64))


def test_top_p_sees_only_what_top_k_left():
    logits = np.log([1, 1, 2, 4, 2, 6])  # The best two have 0.6 and 0.4 between themselves.
    assert kept(logits, p=F32([0.55])) == [3, 5]
    assert kept(logits, p=F32([0.55]), k=I32([2])) == [5]


def test_a_p_of_zero_keeps_the_last_and_of_one_all_that_can_be_drawn(isa):
    assert kept([5, 5, 1], p=F32([0])) == [1]
    assert kept([0, -50, -100, -110], p=F32([1])) == [0, 1, 2]


@cases("top", [np.inf, np.nan, -np.nan])
def test_top_p_leaves_a_row_that_has_no_softmax(isa, top):
    assert kept([1, top, 2, 0], p=F32([0.1]), k=I32([3])) == [0, 1, 2]


def test_every_width(isa):
    for n in WIDTHS:
        op.check(logits=normal(3, n, BF16), k=I32([2, n, 20]), p=F32([1, 0.8, 0.9]))


@cases("dtype", [F32, BF16])
def test_a_real_vocabulary_gives_the_same_bits_on_any_threads(dtype):
    args = dict(k=I32([1, 50, 5000, 151936]), p=F32([0.9, 0.9, 1, 0.95]))
    op.check_reproducible(logits=normal(4, 151936, dtype), **args)


@cases("step", [1, -1])
def test_rows_whose_best_are_not_spread_out(step):
    """The best all fall into one of the hands from which top-k takes its first bound."""
    logits = np.arange(6400, dtype=F32).reshape(64, 100).T.reshape(1, -1)[:, ::step]
    op.check(logits=logits, k=I32([10]))
    op.check(logits=np.sort(logits)[:, ::step], k=I32([10]))


def test_the_widest_row_does_not_overflow():
    y = op(np.zeros((1, 2**22), F16), p=F32([0.5]))
    assert np.flatnonzero(y == 0)[0] == 2**21 and np.count_nonzero(y == 0) == 2**21
    op.refuses("logits", logits=np.zeros((1, 2**22 + 1), F16))
