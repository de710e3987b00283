"""foreach_expm1 as a 910B computes it."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from foothill._dumps.call import Call, Tensors
from foothill._dumps.formats import blocks
from foothill._dumps.stored import Array

f32 = np.float32

_EXP_ULPS = 2  # allowed to the chip's exp, whose bits are not known


def chip_variants(call: Call, dump: Tensors, expected: Tensors) -> Iterator[tuple[str, Tensors]]:
    if call.on_950:
        return
    xs = call.arguments["x"]
    outputs = {name: _exp_less_one(xs[int(name[2:])], y) for name, y in dump.items()}
    yield "takes exp(x) - 1, which cancels near zero", outputs


def _exp_less_one(x: Array, got: Array) -> Array:
    """Returns the result nearest to the device's, among those that a good exp allows."""
    inner: Any = np.float16 if x.dtype == np.float16 else f32
    result = np.empty(x.size, x.dtype)
    for block in blocks(x.size):
        with np.errstate(all="ignore"):
            target = got.reshape(-1)[block].astype(f32)
            low = high = np.exp(x.reshape(-1)[block].astype(np.float64)).astype(inner)
            best = (low - inner(1)).astype(x.dtype)
            for _ in range(_EXP_ULPS):
                low, high = np.nextafter(low, inner(0)), np.nextafter(high, inner(np.inf))
                for e in low, high:
                    other = (e - inner(1)).astype(x.dtype)
                    is_nearer = abs(other.astype(f32) - target) < abs(best.astype(f32) - target)
                    best = np.where(is_nearer, other, best)
        result[block] = best
    return result.reshape(x.shape)
