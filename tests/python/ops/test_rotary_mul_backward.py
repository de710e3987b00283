import math

import numpy as np

from ops import rotary_mul
from ops import rotary_mul_backward as op
from support import BF16, F16, F32, cases, formats, signed, wrong
from support.norms import fused_multiply_add
from support.rotations import draw_tables, rot, table_faults, with_leading


def call(shape, table, dtype, **changes):
    return rotary_mul.module.call(shape, table, dtype, grad=signed(shape, dtype, seed=1)) | changes


@np.errstate(all="ignore")
def sum_products(a, b, table):
    """Sums a * b to the table's shape, in row-major order, with fused multiply-adds."""
    padded = (1,) * (a.ndim - table.ndim) + table.shape
    summed = [axis for axis in range(a.ndim - 1) if padded[axis] == 1]
    count = math.prod(a.shape[axis] for axis in summed)
    a, b = (np.moveaxis(v, summed, range(len(summed))).reshape(count, table.size) for v in (a, b))
    total = np.zeros(table.size, F32)
    for terms in zip(a, b, strict=True):
        total = fused_multiply_add(*terms, total)
    return formats.narrow(total.reshape(table.shape), table.dtype.name)


def oracle(grad, cos, sin, x=None, *, mode="half"):
    width = cos.shape[-1]
    dx = with_leading(grad, width, lambda g: g * cos.astype(F32) - rot(g * sin.astype(F32), mode))
    if x is None:
        return dx, None, None
    grad, x = grad[..., :width].astype(F32), x[..., :width].astype(F32)
    return dx, sum_products(grad, x, cos), sum_products(grad, rot(x, mode), sin)


SAMPLES = {
    "BSND": call((2, 3, 4, 38), (1, 3, 1, 38), BF16),
    "BNSD": call((2, 3, 5, 41), (5, 34), F32, mode="interleave"),
}
OTHER_NAMES = ["npu_rotary_mul_backward", "aclnnRotaryPositionEmbeddingGrad"]


def draw_call(draw):
    grad = draw.tensor("grad", draw.shape((1, 8)))
    args = dict(grad=grad, **draw_tables(draw, grad.shape))
    # The oracle takes a step for each term of a sum.
    is_quick = math.prod(grad.shape[:-1]) < 50 * math.prod(args["cos"].shape[:-1])
    return args | (dict(x=draw.tensor("x", grad.shape)) if is_quick and draw.chance(0.8) else {})


def faults(args, soc):
    yield from table_faults(args, "grad")
    yield from wrong.longer(args, "x")


def growing(view, n):
    tables = dict(cos=view("float16", 8), sin=view("float16", 8))
    return "grad", dict(grad=view("float16", n // 8, 8), **tables)


@cases("mode", ["half", "interleave"])
def test_they_are_the_gradients_of_rotary_mul(mode):
    """The sum of grad * y is linear in x, and in the tables taken together."""
    args = call((2, 3, 4, 16), (1, 3, 1, 16), F32, mode=mode)
    grad = args.pop("grad")
    dx, dcos, dsin = map(formats.widen, op(grad, **args))
    total = (formats.widen(rotary_mul(**args)) * grad).sum()
    assert math.isclose((dx * args["x"]).sum(), total, rel_tol=1e-5)
    assert math.isclose((dcos * args["cos"] + dsin * args["sin"]).sum(), total, rel_tol=1e-5)


@cases("table", [(1, 40, 1, 64), (2, 1, 30, 64)])
def test_same_bits_on_any_threads(table):
    op.check_reproducible(**call((2, 40, 30, 64), table, F32))


def test_a_sum_of_no_heads_is_zero():
    _, dcos, dsin = op.check(**call((0, 3, 8), (3, 8), F16))
    assert dcos.shape == (3, 8) and not dcos.any() and not dsin.any()
