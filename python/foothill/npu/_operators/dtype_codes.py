"""The numbers by which torch_npu's schemas spell dtypes and storage formats."""

import enum

from torch import Tensor

from foothill.npu._operators.translation import lacking, refusal
from foothill.npu._settings import settings

# What a torch.dtype becomes in an int argument.
_TORCH_CODES = {
    "uint8": 0,
    "int8": 1,
    "int16": 2,
    "int32": 3,
    "int64": 4,
    "float16": 5,
    "float32": 6,
    "float64": 7,
    "complex32": 8,
    "complex64": 9,
    "complex128": 10,
    "bool": 11,
    "qint8": 12,
    "quint8": 13,
    "qint32": 14,
    "bfloat16": 15,
    "quint4x2": 16,
    "float8_e5m2": 23,
    "float8_e4m3fn": 24,
    "uint16": 27,
    "uint32": 28,
    "uint64": 29,
    "float8_e8m0fnu": 44,
    "float4_e2m1fn_x2": 45,
}

_CANN_CODES = {
    "float32": 0,
    "float16": 1,
    "int8": 2,
    "int32": 3,
    "uint8": 4,
    "int16": 6,
    "uint16": 7,
    "uint32": 8,
    "int64": 9,
    "uint64": 10,
    "float64": 11,
    "bool": 12,
    "string": 13,
    "complex64": 16,
    "complex128": 17,
    "bfloat16": 27,
    "int4": 29,
    "uint1": 30,
    "complex32": 33,
    "hifloat8": 34,
    "float8_e5m2": 35,
    "float8_e4m3fn": 36,
    "float8_e8m0fnu": 37,
    "float6_e3m2": 38,
    "float6_e2m3": 39,
    "float4_e2m1fn_x2": 40,
    "float4_e1m2fn_x2": 41,
}

# Attributes of torch_npu, such as torch_npu.hifloat8.
OWN_CODES = {name: 256 + code for name, code in _CANN_CODES.items()}

_NAMES = {code: name for codes in (_TORCH_CODES, OWN_CODES) for name, code in codes.items()}


def dtype_name(parameter: str, code: int | None) -> str:
    """Returns the name of a dtype argument. Where one is optional, it is int8 by default."""
    if code is None:
        return "int8"
    if code not in _NAMES:
        raise refusal(parameter, f"must be a dtype that the operator takes, got code {code}")
    if _NAMES[code] == "bfloat16" and settings.soc == "ascend310p":
        raise refusal(parameter, "must not be bfloat16 on ascend310p")
    return _NAMES[code]


def is_dtype_code(code: int) -> bool:
    return code in _NAMES


def is_torch_code(code: int | None) -> bool:
    """Says whether a torch.dtype was passed, which some adapters tell from torch_npu's own."""
    return code in _TORCH_CODES.values()


def require_own_dtype(parameter: str, code: int | None, tensor: Tensor | None) -> None:
    """Refuses a tag that would have a tensor's bytes read as another type."""
    if code is None or tensor is None:
        return
    name = dtype_name(parameter, code)
    own = str(tensor.dtype).removeprefix("torch.")
    if name != own and (name, own) != ("uint64", "int64"):  # an encoded scale, under either name
        raise lacking(f"{parameter}={name} for a tensor of {tensor.dtype}")


class Format(enum.IntEnum):
    """How a device lays out a tensor's storage."""

    UNDEFINED = -1
    NCHW = 0
    NHWC = 1
    ND = 2
    NC1HWC0 = 3
    FRACTAL_Z = 4
    NC1HWC0_C04 = 12
    HWCN = 16
    NDHWC = 27
    FRACTAL_NZ = 29
    NCDHW = 30
    NDC1HWC0 = 32
    FRACTAL_Z_3D = 33
    NC = 35
    NCL = 47
    FRACTAL_NZ_C0_16 = 50
    FRACTAL_NZ_C0_32 = 51
    FRACTAL_NZ_C0_2 = 52
    FRACTAL_NZ_C0_4 = 53
    FRACTAL_NZ_C0_8 = 54

    def __str__(self) -> str:
        return self.name
