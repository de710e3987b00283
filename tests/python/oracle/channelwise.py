"""Ascend's ONNX nodes, with words taken apart as Python's integers."""

import struct

import numpy as np

F32 = np.float32


def _along_channels(x, parameter, decode, dtype):
    axis = min(1, x.ndim - 1)
    if parameter.size != 1 and parameter.ndim > 1:
        axis = parameter.shape.index(parameter.size)
    values = np.array([decode(word) for word in parameter.ravel().tolist()], dtype)
    return values.reshape([parameter.size if a == axis else 1 for a in range(x.ndim)])


def _multiplier(word):
    return (
        word if isinstance(word, float) else struct.unpack("f", struct.pack("I", word % 2**32))[0]
    )


def _scaled(t, scale, twice):
    with np.errstate(all="ignore"):
        return t * scale * scale if twice else t * scale


def ascend_quant(x, *, scale, offset, dst_type="int8", round_mode="Round", sqrt_mode=False):
    t = _scaled(x.astype(F32), F32(scale), sqrt_mode)
    t = np.where(np.isnan(t), F32(0), t)
    if round_mode == "Round" and offset == int(offset):
        t = np.rint(t) + offset
    else:
        whole = {"Round": np.rint, "Floor": np.floor, "Ceil": np.ceil, "Trunc": np.trunc}
        t = whole[round_mode](t + F32(offset))
    top = 2 ** (int(dst_type[3:]) - 1)
    return np.asarray(np.clip(t, -top, top - 1), "int16" if dst_type == "int16" else "int8")


def ascend_dequant(x, deq_scale, *, dtype="float32", relu_flag=False, sqrt_mode=False):
    y = _scaled(x.astype(F32), _along_channels(x, deq_scale, _multiplier, F32), sqrt_mode)
    with np.errstate(over="ignore"):
        return (np.where(y < 0, F32(0), y) if relu_flag else y).astype(dtype)


def ascend_anti_quant(x, *, scale, offset, dtype="float32", sqrt_mode=False):
    with np.errstate(over="ignore"):
        return np.asarray(_scaled(x.astype(F32) - F32(offset), F32(scale), sqrt_mode), dtype)


def ascend_weight_quant(x, offset, *, dst_type="int8"):
    offset = offset.reshape(()) if offset.size == 1 else offset
    return np.asarray(np.clip(x.astype(int) - offset, -128, 127), np.int8)


def ascend_requant(x, req_scale, *, relu_flag=False):
    def field(decode, dtype=np.int64):
        return _along_channels(x, req_scale, decode, dtype)

    narrowed = np.clip(x // field(lambda word: 2 ** (word // 2**32 % 16 + 1)), -32768, 32767)
    t = np.where(field(lambda word: word // 2**36 % 2), narrowed, x)
    t = _scaled((np.maximum(t, 0) if relu_flag else t).astype(F32), field(_multiplier, F32), False)
    zero_point = field(lambda word: (word // 2**37 + 256) % 512 - 256)
    return np.clip(np.rint(np.nan_to_num(t)) + zero_point, -128, 127).astype(np.int8)


def ascend_requant_s16(x0, req_scale, x1=None, *, dual_output=False, relu_flag=False):
    t = np.clip(x0.astype(int) + (0 if x1 is None else x1), 0 if relu_flag else -32768, 32767)
    return ascend_requant(t, req_scale), t.astype(np.int16) if dual_output else None
