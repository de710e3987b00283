"""What is particular to an operator in judging its outputs."""

import math

import numpy as np

from foothill import _native
from foothill._dumps.call import Call
from foothill._dumps.stored import Array

_TOPS = {"int8": 127, "int4": 7, "int32": 7, "float8_e4m3fn": 448, "float8_e5m2": 57344}


def is_exact(call: Call) -> bool:
    """Whether it rounds nothing, or only in one way that any device shares."""
    if call.op.name == "moe_init_routing":
        return bool(call.arguments["quant_mode"] == "none")
    return call.op.name in ("la_preprocess", "im2col", "ascend_dequant_s16", "ascend_weight_quant")


def least_magnitude(call: Call, name: str) -> float:
    """An offset is Q - max / scale, which cancels: it has the errors of a number as large as Q."""
    if (call.op.name, name) != ("dynamic_quant", "offset"):
        return 0
    dst_type = _native.dtype_name(call.arguments["dst_type"], "dst_type")
    return float(_TOPS.get(dst_type) or call.arguments["dst_type_max"] or 32768)


def written(call: Call, name: str, output: Array) -> int:
    """How many of an output's elements a device writes. It leaves the rest as they were."""
    op, a = call.op.name, call.arguments
    if op == "dequant_swiglu_quant":
        if name == "scale" and a["quant_mode"] == "static":
            return 0
        if (table := a["group_index"]) is not None:
            counts = np.maximum(table if table.ndim == 1 else table[:, 1], 0)
            if table.ndim == 2 and call.soc and not call.on_950:  # an empty group ends it
                counts = counts * np.cumprod(counts > 0)
            return int(counts.sum()) * (output.shape[-1] if name == "y" else 1)
    if op == "grouped_matmul":
        table, form = a["group_list"], a["group_list_type"]
        counts = table[-1:] if form == "totals" else table if form == "counts" else table[:, 1]
        return int(counts.sum() * output.shape[-1])
    if op == "moe_init_routing" and name != "group_list":
        if name == "row_idx" and a["row_idx_type"] == "gather":
            return output.size
        if name == "expanded_scale" and (
            a["quant_mode"] == "static" or (a["quant_mode"] == "none" and a["scale"] is None)
        ):
            return 0
        end = a["expert_num"] if a["expert_end"] == -1 else a["expert_end"]
        routed = np.count_nonzero((a["expert_idx"] >= a["expert_start"]) & (a["expert_idx"] < end))
        return min(output.size, int(routed) * math.prod(output.shape[1:]))
    return output.size
