"""dynamic_quant of each row to integers, in the other ways that a kernel may work it out."""

from collections.abc import Callable

import numpy as np

from foothill._dumps.call import Call, Tensors
from foothill._dumps.formats import Format, blocks
from foothill._dumps.stored import Array

# From smoothed float32 rows and the largest code, to the codes before rounding ("y") and the
# outputs that have a value for each row.
Recipe = Callable[[Array, np.float32], Tensors]


def applies(call: Call, expected: Tensors) -> bool:
    return (
        call.op.name == "dynamic_quant"
        and call.arguments["quant_mode"] == "pertoken"
        and Format.of(call, "y", expected["y"]).is_integer
        and expected["y"].size > 0
    )


def quantize_rows(call: Call, expected: Tensors, recipe: Recipe) -> Tensors:
    a, y = call.arguments, expected["y"]
    is_packed = Format.of(call, "y", y).is_packed
    top = np.float32(7 if is_packed else 127)
    x = a["x"].reshape(-1, y.shape[-1])
    outputs = {name: np.empty_like(each).reshape(len(x), -1) for name, each in expected.items()}
    for rows in blocks(*x.shape):
        v = x[rows].astype(np.float32)
        if (smooth := a["smooth_scales"]) is not None and a["group_index"] is not None:
            groups = np.searchsorted(a["group_index"], np.arange(rows.start, rows.stop), "right")
            smooth = smooth.reshape(-1, x.shape[1]).take(groups, axis=0, mode="clip")
        with np.errstate(all="ignore"):
            results = recipe(v if smooth is None else v * smooth.astype(np.float32), top)
        codes = np.clip(np.rint(np.nan_to_num(results["y"])), -top - 1, top).astype(np.int8)
        for name, result in (results | {"y": codes & 15 if is_packed else codes}).items():
            outputs[name][rows] = result
    return {name: each.reshape(expected[name].shape) for name, each in outputs.items()}
