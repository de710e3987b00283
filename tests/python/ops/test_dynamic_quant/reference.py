"""The oracle. Each step is one float32 operation, so the library must give these very bits."""

import numpy as np

from support import formats

_MAX = np.finfo(np.float32).max
_FLOOR = np.float32(1e-12)
_ONE = np.float32(1)  # NumPy 1 makes float64 of a float32 scalar and a Python number


def _top_and_span(dst_type, dst_type_max):
    top = np.float32(formats.largest(dst_type))
    if dst_type == "hifloat8" and dst_type_max >= 1e-6:
        top = np.float32(dst_type_max)
    return top, top + top + _ONE if dst_type.startswith("int") else top + top


def _smooth(x, smooth_scales, group_index, quant_mode):
    v = x.astype(np.float32)
    if smooth_scales is None:
        return v
    factor = smooth_scales.astype(np.float32)
    if quant_mode == "perchannel":
        factor = factor[:, None]
    elif group_index is not None:
        factor = np.repeat(factor, np.diff(group_index, prepend=0), axis=0).reshape(x.shape)
    product = v * factor
    return np.where(np.isfinite(v) & np.isfinite(factor), np.clip(product, -_MAX, _MAX), product)


def _symmetric(v, axis, top):
    peak = np.abs(v).max(axis, keepdims=True)
    scale = peak * (_ONE / top)
    scale = np.where(np.isfinite(peak), np.minimum(scale, _MAX), scale)
    return np.where(scale == 0, 0, v / scale), scale, None


def _asymmetric(v, axis, top, span):
    hi, lo = v.max(axis, keepdims=True), v.min(axis, keepdims=True)
    finite, step = np.isfinite(hi) & np.isfinite(lo), _ONE / span
    scale = np.where(finite & np.isinf(hi - lo), hi * step - lo * step, (hi - lo) * step)
    scale = np.where(finite, np.minimum(scale, _MAX), scale)
    scale = np.where(scale == 0, np.where(np.isinf(hi / _FLOOR), _ONE, _FLOOR), scale)
    offset = top - hi / scale
    return v / scale + offset, scale, offset


@np.errstate(all="ignore")
def oracle(
    x,
    *,
    smooth_scales=None,
    group_index=None,
    dst_type="int8",
    is_symmetrical=True,
    quant_mode="pertoken",
    dst_type_max=0.0,
):
    axis, shape = {
        "pertoken": (-1, x.shape[:-1]),
        "pertensor": (None, (1,)),
        "perchannel": (-2, x.shape[:-2] + x.shape[-1:]),
    }[quant_mode]
    top, span = _top_and_span(dst_type, dst_type_max)
    v = _smooth(x, smooth_scales, group_index, quant_mode)
    if x.size == 0:
        t, scale, offset = v, np.zeros(shape, np.float32), np.zeros(shape, np.float32)
    elif is_symmetrical:
        t, scale, offset = _symmetric(v, axis, top)
    else:
        t, scale, offset = _asymmetric(v, axis, top, span)
    codes = formats.encode(t, dst_type)
    offset = None if is_symmetrical else offset.reshape(shape)
    return formats.pack(codes, dst_type), scale.reshape(shape), offset
