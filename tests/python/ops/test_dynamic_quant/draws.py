"""Random legal calls, and the ways to break one."""

import math

from support import wrong
from support.draw import CODES_PER_ELEMENT


def draw_call(draw):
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


def faults(args, soc):
    yield from wrong.ranks(args, "x", 2)
    yield from wrong.longer(args, "smooth_scales")
    yield from wrong.values("dst_type_max", -1.0, 32769.0, math.nan)
    if args["dst_type"] in ("int4", "int32") and "smooth_scales" not in args:
        yield from wrong.size(args, "x", -1, args["x"].shape[-1] + 1)
    if "group_index" in args:
        yield from wrong.longer(args, "smooth_scales", axis=0)
        yield from wrong.shapes(args, "group_index", 0, 1025, (*args["group_index"].shape, 1))
        for step in -1, 1:
            yield from wrong.entry(args, "group_index", -1, args["group_index"][-1] + step)
    if soc not in (None, "ascend950"):
        yield from wrong.values("quant_mode", "pertensor", "perchannel")
        yield from wrong.values("dst_type_max", 15.0)
    if soc == "ascend310p":
        yield from wrong.values("is_symmetrical", False)
        yield from wrong.longer(args, "x")
