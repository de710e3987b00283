"""For each operator, a function from a `Draw` to the arguments of a legal call."""

import math

import numpy as np

from support import A2, CASTS, KIRIN, requant_words, scale_words

RECIPES = {}

FACTORS = 0.5, 1.5
FLOATS = "float32", "float16", "bfloat16"
CODES_PER_ELEMENT = {"int4": 2, "int32": 8, "float4_e2m1": 2, "float4_e1m2": 2}


def recipe(function):
    RECIPES[function.__name__] = function
    return function


def _group_table(draw, groups, rows, form):
    """Some rows may be left over, past the last group."""
    counts = draw.counts(groups, draw.one_of(rows, draw.integer(0, rows)))
    if form == "pairs":
        return np.stack([draw.uniform(groups, "int64", 0, groups - 1), counts], axis=1)
    return counts.cumsum() if form == "totals" else counts


def _swiglu_dequantization(draw, shape, groups):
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


def _swiglu_quantization(draw, n, groups, dynamic):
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


@recipe
def dequant_swiglu_quant(draw):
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
        args |= _swiglu_dequantization(draw, tuple(shape), groups)
    else:
        args["x"] = draw.signed(shape, dtype)
    if args["x"].size and draw.chance(0.2):
        args["x"][tuple(draw.integer(0, size - 1) for size in shape[:-1])] = 0
    n = shape[-1] if inner else shape[-1] // 2
    args |= _swiglu_quantization(draw, n, groups, args["quant_mode"] == "dynamic")
    if groups:
        plain = dtype == "int32" and "bias" not in args and args["swiglu_mode"] == 0
        form = draw.one_of("counts", "pairs") if plain or not like_910b else "counts"
        table = _group_table(draw, groups, math.prod(shape[:-1]), form)
        args["group_index"] = table.astype(draw.dtype("group_index"))
    return args


@recipe
def dynamic_quant(draw):
    every_mode, on_310p = draw.soc in (None, "ascend950"), draw.soc == "ascend310p"
    dst_type = draw.dtype("dst_type", among=["int8"] if draw.chance(0.3) else None)
    shape = draw.shape((2, 8), multiple=32 if on_310p else CODES_PER_ELEMENT.get(dst_type, 1))
    args = dict(
        x=draw.awkward(draw.tensor("x", shape)),
        dst_type=dst_type,
        is_symmetrical=on_310p or draw.choice("is_symmetrical"),
        quant_mode=draw.choice("quant_mode") if every_mode else "pertoken",
        dst_type_max=draw.one_of(0.0, 15.0, 32768.0) if every_mode else 0.0,
    )
    if on_310p or draw.chance(0.4):
        return args
    if args["quant_mode"] == "perchannel":
        return args | dict(smooth_scales=draw.tensor("smooth_scales", shape[-2]))
    if draw.chance():
        return args | dict(smooth_scales=draw.tensor("smooth_scales", shape[-1]))
    experts = draw.one_of(1, 2, 3, 5, 40)
    ends = draw.counts(experts, math.prod(shape[:-1])).cumsum()
    return args | dict(
        smooth_scales=draw.tensor("smooth_scales", (experts, shape[-1])),
        group_index=ends.astype(draw.dtype("group_index")),
    )


@recipe
def la_preprocess(draw):
    names = "query", "key", "value"
    if draw.soc is None:
        shapes = [draw.shape((4, 4)) for _ in names]
    else:
        batch, heads = draw.one_of(0, 1, 1, 1, 2, 2), draw.integer(1, 4)
        shapes = [(batch, draw.integer(0, 40), heads, 128) for _ in names]
    args = {
        name: draw.awkward(draw.tensor(name, shape))
        for name, shape in zip(names, shapes, strict=True)
    }
    per_token = max(batch * heads * size for batch, _, heads, size in shapes)
    lengths = [n for n in (1, 2, 3, 16, 37, 256) if n == 1 or n * per_token < 2**18]
    return args | dict(align_len=draw.one_of(*lengths))


@recipe
def foreach_expm1(draw):
    shapes = [draw.shape((0, 8)) for _ in range(draw.integer(1, 4))]
    return dict(x=[draw.awkward(draw.tensor("x", shape)) for shape in shapes])


def _channels(draw):
    """The shape of an input, and a function that draws the shapes of its parameters."""
    shape = draw.shape((1, 8))
    usual = min(1, len(shape) - 1)
    axis = draw.one_of(usual, len(shape) - 1, draw.integer(0, len(shape) - 1))
    along_axis = tuple(size if a == axis else 1 for a, size in enumerate(shape))

    def parameter():
        if draw.chance(0.2):
            return draw.one_of((), (1,), (1,) * len(shape))
        return (shape[axis],) if axis == usual and draw.chance() else along_axis

    return shape, parameter


def _requant_words(draw, shape):
    return np.asarray(requant_words(*shape, seed=draw.integer(0, 2**32)))


def _scale_and_offset(draw):
    return dict(
        scale=draw.one_of(1.0, 0.5, -9.5, draw.random.uniform(0.01, 40)),
        offset=draw.one_of(0.0, 0.5, float(draw.integer(-128, 127)), draw.random.uniform(-9, 9)),
        sqrt_mode=draw.choice("sqrt_mode"),
    )


def _sums(draw, name, shape):
    limit = draw.one_of(10**3, 10**5, 2**31 - 1)
    return draw.tensor(name, shape, (-limit, limit))


@recipe
def ascend_dequant_s16(draw):
    shape, parameter = _channels(draw)
    args = dict(x0=_sums(draw, "x0", shape), deq_scale=draw.tensor("deq_scale", parameter()))
    if draw.chance():
        args["x1"] = draw.tensor("x1", parameter())
    return args | draw.choices("relu_flag")


@recipe
def ascend_quant(draw):
    x = draw.awkward(draw.tensor("x", draw.shape((0, 8))))
    rounding = dict(dst_type=draw.dtype("dst_type"), round_mode=draw.choice("round_mode"))
    return dict(x=x, **rounding, **_scale_and_offset(draw))


@recipe
def ascend_dequant(draw):
    shape, parameter = _channels(draw)
    if draw.dtype("deq_scale") == "uint64":
        scale = np.asarray(scale_words(*parameter(), low=-2, high=2, seed=draw.integer(0, 2**32)))
    else:
        scale = draw.signed(parameter(), "float16")
    args = dict(x=_sums(draw, "x", shape), deq_scale=scale, dtype=draw.dtype("dtype"))
    return args | draw.choices("relu_flag", "sqrt_mode")


@recipe
def ascend_anti_quant(draw):
    x = draw.tensor("x", draw.shape((0, 8)))
    return dict(x=x, dtype=draw.dtype("dtype"), **_scale_and_offset(draw))


@recipe
def ascend_weight_quant(draw):
    shape = draw.shape((0, 8))
    offset = [draw.one_of(1, size) for size in shape[draw.one_of(0, draw.integer(0, len(shape))) :]]
    tensors = dict(x=draw.tensor("x", shape), offset=draw.tensor("offset", offset))
    return tensors | dict(dst_type=draw.dtype("dst_type"))


@recipe
def ascend_requant(draw):
    shape, parameter = _channels(draw)
    args = dict(x=_sums(draw, "x", shape), req_scale=_requant_words(draw, parameter()))
    return args | draw.choices("relu_flag")


@recipe
def ascend_requant_s16(draw):
    shape, parameter = _channels(draw)
    args = dict(x0=draw.tensor("x0", shape), req_scale=_requant_words(draw, parameter()))
    if draw.chance():
        args["x1"] = draw.tensor("x1", shape)
    return args | draw.choices("dual_output", "relu_flag")


def _product_sizes(draw):
    """T, K and N. Either of the last two may be the wide one."""
    rows, width = draw.shape((2, 2))
    other = draw.integer(0, 20 if rows * width > 4000 else 140)
    return (rows, width, other) if draw.chance() else (rows, other, width)


def _product_scale(draw, shape, without=()):
    dtype = draw.dtype("scale", without=without)
    if dtype == "int64":
        return scale_words(*shape, seed=draw.integer(0, 2**32)).astype(dtype)
    return draw.uniform(shape, dtype, 0.001, 0.002)


@recipe
def quant_matmul(draw):
    t, k, n = _product_sizes(draw)
    batch = [draw.one_of(1, 2, 2) for _ in range(draw.one_of(0, 0, 1, 2, 4 * (t * n < 999)))]
    output = draw.dtype("output_dtype")
    args = dict(output_dtype=output)
    for name, matrix in ("x1", (t, k)), ("x2", (k, n)):
        own = [draw.one_of(1, size, size) for size in batch[draw.one_of(0, 0, 1, 4) :]]
        args[name] = draw.tensor(name, (*own, *matrix))

    per_token = output in FLOATS and draw.chance()
    if per_token:
        rows = args["x1"].shape[:-1] if draw.soc is None and draw.chance() else t
        args["pertoken_scale"] = draw.tensor("pertoken_scale", rows, FACTORS)
    if output != "int32" or draw.chance(0.2):
        args["scale"] = _product_scale(draw, [draw.one_of(n, n, 1)], ["int64"] * per_token)
    if output == "int8" and draw.chance():
        args["offset"] = draw.tensor("offset", draw.one_of(n, 1))
    if draw.chance():
        on_910s = {"bfloat16": ["float16"], "float16": () if per_token else FLOATS}.get(output, ())
        args["bias"] = draw.tensor("bias", n, (-999, 999), without=on_910s * (draw.soc in A2))
    return args


@recipe
def grouped_matmul(draw):
    (t, k, n), experts = _product_sizes(draw), draw.integer(1, 5)
    form, output = draw.choice("group_list_type"), draw.dtype("output_dtype")
    weight = draw.tensor("weight", (experts, k, n))
    args = dict(
        x=draw.tensor("x", (t, k)),
        weight=list(weight) if draw.chance() else weight,
        group_list=_group_table(draw, experts, t, form).astype(draw.dtype("group_list")),
        group_list_type=form,
        output_dtype=output,
    )
    if output != "int32":
        args["scale"] = _product_scale(draw, (experts, n))
    if output in FLOATS and draw.chance():
        args["pertoken_scale"] = draw.tensor("pertoken_scale", t, FACTORS)
    if draw.chance():
        args["bias"] = draw.tensor("bias", (experts, n), (-999, 999))
    return args


@recipe
def im2col(draw):
    args, sizes = dict(pad_value=draw.integer(-128, 127)), []
    for axis, before, after in ("h", "top", "bottom"), ("w", "left", "right"):
        kernel, stride, dilation = (draw.one_of(1, 1, 2, 3) for _ in range(3))
        pads = draw.one_of(0, 0, 1, 4), draw.one_of(0, 0, 1, 4)
        args |= {f"kernel_{axis}": kernel, f"stride_{axis}": stride, f"dilation_{axis}": dilation}
        args |= {f"pad_{before}": pads[0], f"pad_{after}": pads[1]}
        sizes.append(max(0, (kernel - 1) * dilation + 1 - sum(pads)) + draw.integer(0, 12))
    channels = draw.one_of(draw.integer(0, 8), draw.integer(1, 70), draw.integer(1, 300))
    return args | dict(x=draw.tensor("x", (draw.one_of(0, 1, 1, 1, 2, 3), *sizes, channels)))


@recipe
def swiglu(draw):
    shape = list(draw.shape((1, 8)))
    axis = draw.one_of(len(shape) - 1, draw.integer(0, len(shape) - 1))
    shape[axis] += shape[axis] % 2
    return dict(x=draw.tensor("x", shape), dim=draw.axis(axis, len(shape)))


@recipe
def quantize(draw):
    divides, dtype = draw.choice("div_mode"), draw.dtype("x")
    outputs = scales = offsets = None
    if draw.soc in A2 and divides:
        outputs, scales = ["int8", "uint8", "int32"], ["float32", "bfloat16"]
        offsets = [*outputs, "bfloat16"]
    elif draw.soc in A2:
        outputs, scales, offsets = ["int8", "int4"], [dtype], [dtype]
    dst_type = draw.dtype("dst_type", among=outputs)
    shape = draw.shape((1, 8), multiple=2 if dst_type == "int4" else 1)
    axis = draw.one_of(len(shape) - 1, draw.integer(0, len(shape) - 1))
    along_axis = [size if a == axis else 1 for a, size in enumerate(shape)]
    parameter = draw.one_of((1,), (shape[axis],), (shape[axis],), along_axis)
    args = dict(
        x=draw.awkward(draw.signed(shape, dtype)),
        scale=draw.tensor("scale", parameter, (0.05, 0.2) if divides else (5, 20), among=scales),
        axis=draw.axis(axis, len(shape)),
        div_mode=divides,
        dst_type=dst_type,
    )
    if draw.chance():
        args["offset"] = draw.tensor("offset", parameter, (0, 20), among=offsets)
    return args


@recipe
def moe_init_routing(draw):
    args = draw.choices("quant_mode", "group_list_type", "row_idx_type")
    mode, experts = args["quant_mode"], draw.one_of(1, 2, 5, 9, 70)
    tokens, width = draw.shape((2, 2))
    if mode != "none" and draw.chance(0.9):  # The oracle quantizes a row at a time.
        tokens = min(tokens, draw.integer(1, 20))
    width, slots = width or 1, 1 if tokens > 40 else draw.integer(0, 4)
    start = draw.one_of(0, draw.integer(0, experts - 1))
    end = draw.one_of(experts, draw.integer(start + 1, experts))
    args |= dict(
        x=draw.tensor("x", (tokens, width), among=None if mode == "none" else FLOATS),
        expert_idx=draw.tensor("expert_idx", (tokens, slots), (-1, experts - 1)),
        expert_num=experts,
        expert_start=start,
        expert_end=-1 if end == experts and draw.chance() else end,
        active_num=draw.one_of(-1, 0, draw.integer(1, tokens * slots + 2)),
    )
    if mode == "static":
        args |= dict(scale=draw.tensor("scale", 1), offset=draw.tensor("offset", 1))
    elif draw.chance():
        shape = tokens if mode == "none" else (draw.one_of(1, end - start), width)
        args["scale"] = draw.tensor("scale", shape, FACTORS)
    return args


@recipe
def moe_token_unpermute(draw):
    (tokens, width), rows = draw.shape((2, 2)), draw.integer(0, 20)
    args, slots = dict(x=draw.awkward(draw.tensor("x", (rows, width)))), 1
    if draw.chance(0.7):
        slots = draw.integer(0, 2 if tokens > 40 else 8)
        args["probs"] = draw.tensor("probs", (tokens, slots), FACTORS)
    return args | dict(row_idx=draw.tensor("row_idx", tokens * slots, (-1, rows - 1)))
