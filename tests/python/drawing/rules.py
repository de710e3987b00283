"""For each operator, the ways to break a legal call that its definition's data does not show.

A rule takes the arguments and the chip, and yields pairs of the parameter to blame and the changes.
"""

import math

import numpy as np

from support import A2, map_arrays, members

RULES = {}

NOT_FINITE = math.nan, math.inf, -1e39


def rule(function):
    RULES[function.__name__] = function
    return function


def _values(name, *values):
    for value in values:
        yield name, {name: value}


def _shaped(args, name, *shapes):
    """The input in other shapes, filled with values that are legal in themselves."""
    array = members(args[name])[0]
    value = array.flat[0] if array.size else np.zeros((), array.dtype)
    for shape in shapes:
        changed = np.broadcast_to(value, shape)
        yield name, {name: [changed] if isinstance(args[name], list) else changed}


def _ranks(args, name, low=0, high=8):
    """Ranks just outside the range."""
    shape = members(args[name])[0].shape
    if low > 0:
        yield from _shaped(args, name, shape[len(shape) - low + 1 :])
    yield from _shaped(args, name, (1,) * (high + 1 - len(shape)) + shape)


def _resized(args, name, axis, size):
    shape = list(args[name].shape)
    shape[axis] = size
    yield from _shaped(args, name, shape)


def _longer(args, *names, axis=-1):
    """Each input that is present, with one more along an axis, or two where one would broadcast."""
    for name in names:
        if name in args:
            yield from _resized(args, name, axis, max(2, args[name].shape[axis] + 1))


def _too_many(args, most, *names):
    """Each input that is present, as a vector with more than `most` values."""
    for name in names:
        if name in args:
            yield from _shaped(args, name, max(1, most) + 1)


def _with_entry(args, name, index, value):
    if args[name].size:
        changed = args[name].copy()
        changed.flat[index] = value
        yield name, {name: changed}


def _axes(name, x):
    return _values(name, x.ndim, -x.ndim - 1)


@rule
def dequant_swiglu_quant(args, soc):
    x, axis = args["x"], args["activate_dim"]
    rows = math.prod(x.shape[:-1])
    n = x.shape[-1] // 2 if axis % x.ndim == x.ndim - 1 else x.shape[-1]
    table = args.get("group_index")
    yield from _ranks(args, "x", 2)
    yield from _resized(args, "x", axis, x.shape[axis] + 1)
    yield from _resized(args, "x", -1, 0)
    yield from _longer(args, "weight_scale", "bias")
    yield from _too_many(args, rows, "activation_scale")
    most = n if table is None else max(n, len(table))
    yield from _too_many(args, most, "quant_scale", "quant_offset")
    if "weight_scale" in args:
        yield from _values("weight_scale", None)
    yield from _axes("activate_dim", x)
    yield from _values("swiglu_mode", -1, 4)
    yield from _values("clamp_limit", 0.0, -1.0, *NOT_FINITE)
    yield from _values("glu_alpha", *NOT_FINITE)
    yield from _values("glu_bias", *NOT_FINITE)
    if not args["dst_type"].startswith("float4"):
        yield from _values("round_mode", *sorted({"rint", "round", "ceil"} - {args["round_mode"]}))
    if soc == "ascend950" or (soc is not None and table is None):
        yield from _values("swiglu_mode", 2, 3)
    if table is not None:
        yield from _ranks(args, "group_index", 1, 2)
        yield from _shaped(args, "group_index", 0, (len(table), 3))
        yield from _with_entry(args, "group_index", table.ndim - 1, rows + 1)


@rule
def dynamic_quant(args, soc):
    yield from _ranks(args, "x", 2)
    yield from _longer(args, "smooth_scales")
    yield from _values("dst_type_max", -1.0, 32769.0, math.nan)
    if args["dst_type"] in ("int4", "int32") and "smooth_scales" not in args:
        yield from _resized(args, "x", -1, args["x"].shape[-1] + 1)
    if "group_index" in args:
        yield from _longer(args, "smooth_scales", axis=0)
        yield from _shaped(args, "group_index", 0, 1025, (*args["group_index"].shape, 1))
        for wrong in -1, 1:
            yield from _with_entry(args, "group_index", -1, args["group_index"][-1] + wrong)
    if soc not in (None, "ascend950"):
        yield from _values("quant_mode", "pertensor", "perchannel")
        yield from _values("dst_type_max", 15.0)
    if soc == "ascend310p":
        yield from _values("is_symmetrical", False)
        yield from _longer(args, "x")


@rule
def la_preprocess(args, soc):
    yield from _values("align_len", 0, -1)
    for name in "query", "key", "value":
        yield from _ranks(args, name, 4, 4)
    if soc is not None:
        yield from _longer(args, "query", "key", "value")
        yield from _longer(args, "key", "value", axis=0)
        yield from _longer(args, "key", "value", axis=2)


@rule
def foreach_expm1(args, soc):
    yield from _ranks(args, "x")
    if soc is not None:
        yield from _values("x", args["x"][:1] * 257)


def _per_channel(args, x, *names):
    yield from _ranks(args, x, 1)
    yield from _too_many(args, max(args[x].shape), *names)
    for name in names:
        if name in args:
            yield from _shaped(args, name, (*[1] * args[x].ndim, 2))
            yield from _shaped(args, name, (2, *[1] * args[x].ndim))
            if args[name].size > 1:
                yield from _longer(args, name, axis=args[name].shape.index(args[name].size))


def _scale_and_offset(args):
    yield from _ranks(args, "x")
    yield from _values("scale", *NOT_FINITE)
    yield from _values("offset", *NOT_FINITE)


@rule
def ascend_dequant_s16(args, soc):
    yield from _per_channel(args, "x0", "deq_scale", "x1")


@rule
def ascend_quant(args, soc):
    yield from _scale_and_offset(args)
    yield from _values("offset", 2.0**20 + 1, -(2.0**20) - 1)


@rule
def ascend_dequant(args, soc):
    yield from _per_channel(args, "x", "deq_scale")
    if args["deq_scale"].dtype == np.uint64:
        yield from _with_entry(args, "deq_scale", -1, 2**40)


@rule
def ascend_anti_quant(args, soc):
    yield from _scale_and_offset(args)


@rule
def ascend_weight_quant(args, soc):
    yield from _ranks(args, "x")
    yield from _too_many(args, max(args["x"].shape, default=1), "offset")
    yield from _shaped(args, "offset", (2, *[1] * args["x"].ndim))


@rule
def ascend_requant(args, soc):
    yield from _per_channel(args, "x", "req_scale")
    yield from _with_entry(args, "req_scale", -1, 0)


@rule
def ascend_requant_s16(args, soc):
    yield from _per_channel(args, "x0", "req_scale")
    yield from _longer(args, "x1")
    yield from _with_entry(args, "req_scale", -1, 0)


@rule
def quant_matmul(args, soc):
    x1, x2, output = args["x1"], args["x2"], args["output_dtype"]
    yield from _ranks(args, "x1", 2, 6)
    yield from _ranks(args, "x2", 2, 6)
    yield from _longer(args, "x2", axis=-2)
    yield from _too_many(args, x2.shape[-1], "scale", "offset")
    yield from _longer(args, "bias", "pertoken_scale")
    if x1.ndim > 2 and x1.shape[-3] > 1:
        yield from _shaped(args, "x2", (x1.shape[-3] + 1, *x2.shape[-2:]))
    if output != "int32":
        yield from _values("scale", None)
    if output != "int8":
        yield from _values("offset", np.ones(1, np.float32))
    if output in ("int8", "int32"):
        yield from _values("pertoken_scale", np.ones(x1.shape[-2], np.float32))


@rule
def grouped_matmul(args, soc):
    yield from _ranks(args, "x", 2, 2)
    yield from _ranks(args, "weight", 2, 3)
    yield from _ranks(args, "group_list", 1, 2)
    yield from _values("weight", map_arrays(lambda w: np.insert(w, 0, 0, axis=-2), args["weight"]))
    yield from _longer(args, "group_list", "scale", "bias", "pertoken_scale")
    yield from _longer(args, "group_list", "scale", "bias", axis=0)
    for count in -1, len(args["x"]) + 1:
        yield from _with_entry(args, "group_list", -1, count)
    if args["group_list_type"] == "pairs" and args["group_list"][0, 1] > 0:
        yield from _with_entry(args, "group_list", 0, len(args["weight"]))
    yield from _values("scale", None if "scale" in args else np.ones(1, np.float32))


@rule
def im2col(args, soc):
    yield from _ranks(args, "x", 4, 4)
    yield from _values("pad_value", -129, 128)
    for name in sorted(args.keys() - {"x", "pad_value"}):
        yield from _values(name, -1 if name.startswith("pad") else 0, 65536)
    yield "x", dict(kernel_h=args["x"].shape[1] + args["pad_top"] + args["pad_bottom"] + 1)
    yield "x", dict(kernel_w=args["x"].shape[2] + args["pad_left"] + args["pad_right"] + 1)


@rule
def swiglu(args, soc):
    yield from _ranks(args, "x", 1)
    yield from _resized(args, "x", args["dim"], args["x"].shape[args["dim"]] + 1)
    yield from _axes("dim", args["x"])


@rule
def quantize(args, soc):
    x = args["x"]
    yield from _ranks(args, "x", 1)
    yield from _too_many(args, x.shape[args["axis"]], "scale")
    yield from _longer(args, "offset")
    if args["scale"].size != 1:
        yield from _axes("axis", x)
    elif args["dst_type"] == "int4":
        yield from _resized(args, "x", -1, x.shape[-1] + 1)
    if soc in A2:
        yield from _values("dst_type", "int4" if args["div_mode"] else "uint8")


@rule
def moe_init_routing(args, soc):
    experts = args["expert_num"]
    yield from _ranks(args, "x", 2, 2)
    yield from _ranks(args, "expert_idx", 2, 2)
    yield from _resized(args, "x", 1, 0)
    yield from _longer(args, "expert_idx", axis=0)
    yield from _values("expert_num", -1, 0, 10241)
    yield from _values("expert_start", -1, experts)
    yield from _values("expert_end", -2, args["expert_start"], experts + 1)
    yield from _values("active_num", -2)
    for expert in -2, experts:
        yield from _with_entry(args, "expert_idx", -1, expert)
    if len(args["x"]):  # Without a token the parameters are not looked at.
        yield from _longer(args, "scale", "offset")
        yield from _values("offset", None if "offset" in args else np.ones(1, np.float32))


@rule
def moe_token_unpermute(args, soc):
    yield from _ranks(args, "x", 2, 2)
    yield from _ranks(args, "row_idx", 1, 1)
    for row in -2, len(args["x"]):
        yield from _with_entry(args, "row_idx", -1, row)
    if "probs" in args:
        yield from _ranks(args, "probs", 2, 2)
        yield from _longer(args, "row_idx")
