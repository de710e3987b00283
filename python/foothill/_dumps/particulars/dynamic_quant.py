"""dynamic_quant in the other ways, right and wrong, that a kernel may work it out."""

from collections.abc import Callable, Iterator

import numpy as np

from foothill._dumps.call import Call, Tensors
from foothill._dumps.formats import Format, blocks
from foothill._dumps.stored import Array

f32 = np.float32

# From smoothed float32 rows and the largest code, to the codes before rounding ("y") and the
# outputs that have a value for each row.
Recipe = Callable[[Array, np.float32], Tensors]


def chip_variants(call: Call, dump: Tensors, expected: Tensors) -> Iterator[tuple[str, Tensors]]:
    if call.on_950 or not _is_by_row(call, expected):
        return
    # A reciprocal moves few codes, so it is not worth trying if most are wrong.
    wrong = np.count_nonzero(dump["y"] != expected["y"]) if "y" in dump else 0
    if wrong > max(expected["y"].size / 2, 16):
        return
    symmetric = _inverted_factor, _own_scale, _inverted_scale
    for recipe in symmetric if call.arguments["is_symmetrical"] else [_asymmetric]:
        outputs = _quantize_rows(call, expected, recipe)
        yield "multiplies by a reciprocal where Foothill divides", outputs


def wrong_results(call: Call, expected: Tensors) -> Iterator[tuple[str, str, Array]]:
    if _is_by_row(call, expected) and call.arguments["is_symmetrical"]:
        y = _quantize_rows(call, expected, _half_scale)["y"]
        yield "the scale that divides x is kept in float16", "y", y


def misread_tables(call: Call) -> Iterator[tuple[str, Call]]:
    table = call.arguments["group_index"]
    if table is not None and table.ndim == 1 and table.dtype.kind == "i":
        rows = int(np.prod(call.arguments["x"].shape[:-1]))
        totals = np.minimum(np.cumsum(table), rows).astype(table.dtype)
        cause = "group_index was read as counts, but here it holds cumulative sums"
        yield cause, call.changed(group_index=totals)


def _is_by_row(call: Call, expected: Tensors) -> bool:
    """Says whether each row is quantized to integers with a scale of its own."""
    return (
        call.arguments["quant_mode"] == "pertoken"
        and Format.of(call, "y", expected["y"]).is_integer
        and expected["y"].size > 0
    )


def _quantize_rows(call: Call, expected: Tensors, recipe: Recipe) -> Tensors:
    a, y = call.arguments, expected["y"]
    is_4_bit = Format.of(call, "y", y).is_4_bit
    top = np.float32(7 if is_4_bit else 127)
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
        for name, result in (results | {"y": codes & 15 if is_4_bit else codes}).items():
            outputs[name][rows] = result
    return {name: each.reshape(expected[name].shape) for name, each in outputs.items()}


def _inverted_factor(v: Array, top: f32) -> Tensors:
    factor = top / np.abs(v).max(-1, keepdims=True)
    return {"y": v * factor, "scale": 1 / factor}


def _own_scale(v: Array, top: f32) -> Tensors:
    largest = np.abs(v).max(-1, keepdims=True)
    return {"y": v * (top / largest), "scale": largest * (1 / top)}


def _inverted_scale(v: Array, top: f32) -> Tensors:
    scale = np.abs(v).max(-1, keepdims=True) * (1 / top)
    return {"y": v * (1 / scale), "scale": scale}


def _asymmetric(v: Array, top: f32) -> Tensors:
    high, low = v.max(-1, keepdims=True), v.min(-1, keepdims=True)
    scale = np.maximum((high - low) / (2 * top + 1), f32(1e-12))
    offset = top - high / scale
    return {"y": v * (1 / scale) + offset, "scale": scale, "offset": offset}


def _half_scale(v: Array, top: f32) -> Tensors:
    scale = np.abs(v).max(-1, keepdims=True) / top
    return {"y": v / scale.astype(np.float16), "scale": scale}
