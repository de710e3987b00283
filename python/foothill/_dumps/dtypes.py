"""Dtypes by the names that C, NumPy, torch, ACL, GE and Ascend C give them."""

import contextlib
import re
from typing import Any

import ml_dtypes
import numpy as np

from foothill import _native

_AFFIXES = re.compile(r"^(acl_|(ge::)?dt_|(np|numpy|ml_dtypes|torch|torch_npu)\.)|_t$")
_SHORT = re.compile(r"(f|i|u)(4|8|16|32|64)")
_KINDS = {"f": "float", "i": "int", "u": "uint"}
_OTHER_NAMES = {
    "half": "float16",
    "float": "float32",
    "double": "float64",
    "fp64": "float64",
    "short": "int16",
    "int": "int32",
    "long": "int64",
    "int4b": "int4",
    "qint8": "int8",
    "quint8": "uint8",
    "qint32": "int32",
    "hif8": "hifloat8",
    "fp8_e5m2": "float8_e5m2",
    "fp8_e4m3fn": "float8_e4m3fn",
    "fp8_e4m3": "float8_e4m3fn",
    "fp4_e2m1": "float4_e2m1",
    "fp4_e1m2": "float4_e1m2",
}


def dtype_name(text: str) -> str | None:
    """Foothill's name for a dtype, or None if `text` is not one."""
    name = _AFFIXES.sub("", text.lower())
    # NumPy's i4 and i8 count bytes where other libraries count bits, so they are left unknown.
    if (short := _SHORT.fullmatch(name)) and int(short[2]) > 8:
        name = _KINDS[short[1]] + short[2]
    with contextlib.suppress(ValueError):
        return _native.dtype_name(_OTHER_NAMES.get(name, name), "dtype")
    return None


def require_dtype(text: str, parameter: str) -> str:
    """As `dtype_name`, but an unknown name is refused with a list of the known ones."""
    try:
        return dtype_name(text) or _native.dtype_name(text, parameter)
    except ValueError as refusal:
        raise ValueError(str(refusal).removeprefix("dtype_name: ")) from None


def numpy_dtype(name: str) -> np.dtype[Any]:
    return np.dtype(getattr(ml_dtypes, name) if name.startswith(("bfloat", "float8")) else name)
