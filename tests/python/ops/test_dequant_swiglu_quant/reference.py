"""The oracle, and how near it a result must be."""

import numpy as np

from support import A2, KIRIN, formats
from support.compare import assert_everywhere, paired


def _parameter_rows(group_index, rows, stop_at_empty_pair):
    """For each row of x the parameter row that it uses, or -1 past the last group."""
    if group_index is None:
        return np.zeros(rows, int)
    paired = group_index.ndim == 2
    ids = []
    for group, count in group_index.tolist() if paired else enumerate(group_index.tolist()):
        if count > 0:
            ids += [group] * count
        elif paired and stop_at_empty_pair:
            break
    return np.array(ids + [-1] * (rows - len(ids)), int)


def _activate(d, axis, activate_left, mode, limit, alpha, bias):
    d = np.moveaxis(formats.widen(d), axis, 0)
    first, second = d[: len(d) // 2], d[len(d) // 2 :]
    a, b = (first, second) if activate_left else (second, first)
    if mode == 1:
        a, b = d[0::2], d[1::2]

    def swish(gate, slope):
        return gate / (1 + np.exp(-slope * gate))

    if mode == 0:
        s = swish(a, 1) * b
    elif mode == 3:
        s = np.minimum(swish(a, 1), limit) * np.clip(b, -limit, limit)
    else:
        s = swish(np.minimum(a, limit), alpha) * (np.clip(b, -limit, limit) + bias)
    return np.moveaxis(s, 0, axis).astype(np.float32)


def cast(v, dst_type, round_mode):
    """The codes of float32 values. The 4-bit types go through bfloat16."""
    if dst_type.startswith("float4"):
        v = formats.narrow(v, "bfloat16")
    return formats.encode(v, dst_type, round_mode)


@np.errstate(all="ignore")
def oracle(
    x,
    *,
    weight_scale=None,
    activation_scale=None,
    bias=None,
    quant_scale=None,
    quant_offset=None,
    group_index=None,
    activate_left=False,
    quant_mode="static",
    dst_type="int8",
    round_mode="rint",
    activate_dim=-1,
    swiglu_mode=0,
    clamp_limit=7.0,
    glu_alpha=1.702,
    glu_bias=1.0,
    soc=None,
):
    """Dequantizes and scales in float32. The activation is float64, rounded once."""
    grouped_910b = group_index is not None and str(soc).lower() in A2 + KIRIN
    d = x.reshape(-1, x.shape[-1])
    ids = _parameter_rows(group_index, len(d), grouped_910b)

    def per_row(parameter):
        if group_index is None:
            return parameter.reshape(1, -1)
        return parameter.reshape(len(group_index), -1)[ids]

    if x.dtype == np.int32:
        if bias is not None and bias.dtype == np.int32:
            d = d + per_row(bias)
        d = d.astype(np.float32) * per_row(weight_scale)
        if activation_scale is not None:
            d = d * activation_scale.reshape(-1, 1)
        if bias is not None and bias.dtype != np.int32:
            d = d + per_row(bias).astype(np.float32)

    reals = (float(np.float32(real)) for real in (clamp_limit, glu_alpha, glu_bias))
    s = _activate(d.reshape(x.shape), activate_dim, activate_left, swiglu_mode, *reals)
    v = s.reshape(-1, s.shape[-1])

    scale = np.zeros((len(v), 1), np.float32)
    if quant_mode == "dynamic":
        if quant_scale is not None:
            v = v * per_row(quant_scale)
        scale = np.abs(v).max(axis=1, keepdims=True) / np.float32(formats.largest(dst_type))
        v = np.where(scale == 0, 0, v / scale)
    elif quant_scale is not None:
        if grouped_910b and quant_scale.ndim == 1:
            quant_scale = np.where(quant_scale == 0, 1, quant_scale)
        v = v / per_row(quant_scale)
        if quant_offset is not None:
            v = v + per_row(quant_offset)

    codes = cast(v, dst_type, round_mode)
    if group_index is not None:
        codes[ids < 0] = scale[ids < 0] = 0
    return formats.pack(codes.reshape(s.shape), dst_type), scale.reshape(s.shape[:-1])


def assert_close(got, want, args):
    """At most max(1, 0.5%) of the codes are off, by one step; scales agree to 1e-5."""
    dst_type = args.get("dst_type", "int8")
    codes, scales = paired(got, want)
    np.testing.assert_allclose(*scales, rtol=1e-5, atol=0, equal_nan=False)
    g, w = (formats.decode(y, dst_type) for y in codes)
    grid = formats.grid(dst_type)
    steps = np.abs(np.searchsorted(grid, g) - np.searchsorted(grid, w))
    assert_everywhere(np.isfinite(g) & (steps <= 1), g, w)
    assert np.count_nonzero(steps) <= max(1, steps.size // 200)
