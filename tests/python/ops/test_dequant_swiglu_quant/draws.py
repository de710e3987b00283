"""Random legal calls, and the ways to break one."""

import math

from support import A2, KIRIN, wrong
from support.draw import CODES_PER_ELEMENT, FACTORS

from .calls import CASTS


def _dequantization(draw, shape, groups):
    columns = (groups, shape[-1]) if groups else draw.one_of(shape[-1:], (1, shape[-1]))
    args = dict(weight_scale=draw.tensor("weight_scale", columns, (0.002, 0.004)))
    if draw.chance(0.7):
        rows = draw.one_of(shape[:-1], (*shape[:-1], 1), math.prod(shape[:-1]))
        args["activation_scale"] = draw.tensor("activation_scale", rows, FACTORS)
    if draw.chance():
        dtype = draw.dtype("bias")
        limit = 500 if dtype == "int32" else 2
        args["bias"] = draw.uniform(columns, dtype, -limit, limit)
    return args


def _quantization(draw, n, groups, dynamic):
    like_910b, on_950 = draw.soc in A2 + KIRIN, draw.soc == "ascend950"
    if dynamic:
        shapes = [(groups, n)] if groups else [(n,), (1, n)] + [(1,)] * (not on_950)
        shape = draw.one_of(*shapes)
        return dict(quant_scale=draw.tensor("quant_scale", shape)) if draw.chance(0.6) else {}
    if not (on_950 or (like_910b and groups) or draw.chance(0.8)):
        return {}
    if groups:
        shape = draw.one_of((groups, n), (groups,), *[(groups, 1)] * (not like_910b))
    else:
        shape = draw.one_of((n,), (n,), (1, n), (1,), ())
    args = dict(quant_scale=draw.tensor("quant_scale", shape, FACTORS))
    if like_910b or draw.chance():
        args["quant_offset"] = draw.tensor("quant_offset", shape)
    return args


def draw_call(draw):
    like_910b, on_950 = draw.soc in A2 + KIRIN, draw.soc == "ascend950"
    groups = draw.integer(1, 6) if draw.chance(0.35) else 0
    inner = not groups and not like_910b and draw.chance(0.25)
    modes = [0] if (like_910b and not groups) or (on_950 and inner) else range(2 if on_950 else 4)
    dst_type = draw.dtype("dst_type", among=["int8"] if draw.chance(0.3) else None)
    args = dict(
        activate_left=draw.choice("activate_left"),
        quant_mode="dynamic" if on_950 and inner else draw.choice("quant_mode"),
        dst_type=dst_type,
        round_mode=draw.one_of(*(mode for name, mode in CASTS if name == dst_type)),
        swiglu_mode=draw.one_of(*modes),
        clamp_limit=draw.one_of(7.0, 2.5, 100.0),
        glu_alpha=draw.one_of(1.702, 1.0, -0.75),
        glu_bias=draw.one_of(1.0, 0.0, -0.3),
    )

    packing = CODES_PER_ELEMENT.get(dst_type, 1)
    multiple = 64 if like_910b and groups else packing if inner else 2 * packing
    shape = list(draw.shape((2, 8), multiple=multiple, empty=not on_950))
    shape[-1] = shape[-1] or multiple
    axis = draw.integer(0, len(shape) - 2) if inner else len(shape) - 1
    shape[axis] += shape[axis] % 2
    args["activate_dim"] = draw.axis(axis, len(shape))

    dtype = draw.dtype("x", without=["float16"] if like_910b and groups else ())
    if dtype == "int32":
        args["x"] = draw.uniform(shape, dtype, -2000, 2000)
        args |= _dequantization(draw, tuple(shape), groups)
    else:
        args["x"] = draw.signed(shape, dtype)
    if args["x"].size and draw.chance(0.2):
        args["x"][tuple(draw.integer(0, size - 1) for size in shape[:-1])] = 0
    n = shape[-1] if inner else shape[-1] // 2
    args |= _quantization(draw, n, groups, args["quant_mode"] == "dynamic")
    if groups:
        plain = dtype == "int32" and "bias" not in args and args["swiglu_mode"] == 0
        form = draw.one_of("counts", "pairs") if plain or not like_910b else "counts"
        table = draw.group_table(groups, math.prod(shape[:-1]), form)
        args["group_index"] = table.astype(draw.dtype("group_index"))
    return args


def faults(args, soc):
    x, axis = args["x"], args["activate_dim"]
    rows = math.prod(x.shape[:-1])
    n = x.shape[-1] // 2 if axis % x.ndim == x.ndim - 1 else x.shape[-1]
    table = args.get("group_index")
    yield from wrong.ranks(args, "x", 2)
    yield from wrong.size(args, "x", axis, x.shape[axis] + 1)
    yield from wrong.size(args, "x", -1, 0)
    yield from wrong.longer(args, "weight_scale", "bias")
    yield from wrong.too_many(args, rows, "activation_scale")
    most = n if table is None else max(n, len(table))
    yield from wrong.too_many(args, most, "quant_scale", "quant_offset")
    if "weight_scale" in args:
        yield from wrong.values("weight_scale", None)
    yield from wrong.axes("activate_dim", x)
    yield from wrong.values("swiglu_mode", -1, 4)
    yield from wrong.values("clamp_limit", 0.0, -1.0, *wrong.NOT_FINITE)
    yield from wrong.values("glu_alpha", *wrong.NOT_FINITE)
    yield from wrong.values("glu_bias", *wrong.NOT_FINITE)
    if not args["dst_type"].startswith("float4"):
        yield from wrong.values(
            "round_mode", *sorted({"rint", "round", "ceil"} - {args["round_mode"]})
        )
    if soc == "ascend950" or (soc is not None and table is None):
        yield from wrong.values("swiglu_mode", 2, 3)
    if table is not None:
        yield from wrong.ranks(args, "group_index", 1, 2)
        yield from wrong.shapes(args, "group_index", 0, (len(table), 3))
        yield from wrong.entry(args, "group_index", table.ndim - 1, rows + 1)
