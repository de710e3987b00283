"""The mistakes of SwiGLU kernels, alone or between a dequantization and a quantization."""

from collections.abc import Iterator

import numpy as np

from foothill._dumps.call import Call


def swapped_halves(call: Call) -> Iterator[tuple[str, Call]]:
    x, dim = call.arguments["x"], call.arguments["dim"]
    yield "the halves are swapped", call.changed(x=np.roll(x, x.shape[dim] // 2, dim))


def swapped_neighbours(call: Call) -> Iterator[tuple[str, Call]]:
    a = call.arguments
    if a["swiglu_mode"] == 1 and a["activate_dim"] in (-1, a["x"].ndim - 1):
        by_column = {name: a[name] for name in ("x", "weight_scale", "bias")}
        swapped = {
            name: t.reshape(-1, 2)[:, ::-1].reshape(t.shape)
            for name, t in by_column.items()
            if t is not None and t.size % 2 == 0
        }
        yield "the gate and its neighbour are swapped", call.changed(**swapped)


def misread_tables(call: Call) -> Iterator[tuple[str, Call]]:
    table = call.arguments["group_index"]
    if table is not None and table.ndim == 1 and table.dtype.kind == "i":
        rows = int(np.prod(call.arguments["x"].shape[:-1]))
        counts = np.diff(np.minimum(np.maximum.accumulate(table), rows), prepend=0)
        cause = "group_index was read as cumulative sums, but here it holds counts"
        yield cause, call.changed(group_index=counts.astype(table.dtype))
