"""torch.npu's options. They choose among a chip's kernels, so here they are only remembered."""

import os
from collections.abc import Collection
from dataclasses import dataclass
from enum import IntEnum

__all__ = [
    "CubeMathType",
    "aclnn",
    "are_compatible_impl_enabled",
    "config",
    "conv",
    "get_mm_bmm_format_nd",
    "is_jit_compile_false",
    "matmul",
    "set_compile_mode",
    "set_mm_bmm_format_nd",
    "set_option",
    "use_compatible_impl",
]


class CubeMathType(IntEnum):
    KEEP_DTYPE = 0
    ALLOW_FP32_DOWN_PRECISION = 1
    USE_FP16 = 2
    USE_HF32 = 3
    FORCE_GRP_ACC_FOR_FP32 = 4
    USE_FP32_ADD = 4


@dataclass
class _Config:
    allow_internal_format: bool = True  # a format changes storage, and never a value


@dataclass
class _Precision:
    allow_hf32: bool
    cube_math_type: CubeMathType | None = None

    def __setattr__(self, name: str, value: object) -> None:
        if name == "allow_hf32" and not isinstance(value, bool):
            raise TypeError(f"allow_hf32 must be True or False, got {value!r}")
        if name == "cube_math_type" and not isinstance(value, CubeMathType | None):
            raise TypeError(f"cube_math_type must be a torch.npu.CubeMathType, got {value!r}")
        super().__setattr__(name, value)


@dataclass
class _Kernels:
    jit_compile: bool = False
    nd_matmul: bool = True
    compatible: bool = os.environ.get("TORCH_NPU_USE_COMPATIBLE_IMPL") == "1"


config = _Config()
matmul = _Precision(allow_hf32=False)
conv = aclnn = _Precision(allow_hf32=True)
_kernels = _Kernels()

# The options that can be read back: where each is kept, and the value that turns it on.
_SWITCHES = {
    "ALLOW_CONV_HF32": (conv, "allow_hf32", "enable"),
    "ALLOW_INTERNAL_FORMAT": (config, "allow_internal_format", "enable"),
    "ALLOW_MATMUL_HF32": (matmul, "allow_hf32", "enable"),
    "MM_BMM_ND_ENABLE": (_kernels, "nd_matmul", "enable"),
    "TORCH_NPU_USE_COMPATIBLE_IMPL": (_kernels, "compatible", "1"),
    "jitCompile": (_kernels, "jit_compile", "enable"),
}
# Every option, with the values that torch_npu allows, or None where it allows any.
_CHOICES: dict[str, Collection[str] | None] = {
    "ACL_AICORE_NUM": [str(cores) for cores in range(1, 33)],
    "ACL_DEBUG_DIR": None,
    "ACL_OPTYPELIST_FOR_IMPLMODE": None,
    "ACL_OP_COMPILER_CACHE_DIR": None,
    "ACL_OP_COMPILER_CACHE_MODE": ["disable", "enable", "force"],
    "ACL_OP_DEBUG_LEVEL": ["0", "1", "2", "3", "4"],
    "ACL_OP_DEBUG_OPTION": None,
    "ACL_OP_SELECT_IMPL_MODE": ["high_performance", "high_precision"],
    "ACL_PRECISION_MODE": ["allow_fp32_to_fp16", "must_keep_origin_dtype"],
    "CUBE_MATH_TYPE": [str(each.value) for each in CubeMathType],
    "FORCE_ACLNN_OP_LIST": None,
    "NPU_FUZZY_COMPILE_BLACKLIST": None,
    "OP_HOOK_ENABLE": None,
    "STRONG_CONSISTENCY": None,
    "autotune": None,
    "autotunegraphdumppath": None,
    "bmmv2_enable": None,
    "jitCompileInit": None,
    "mdldumpconfigpath": None,
    "mdldumpswitch": None,
    **dict.fromkeys(_SWITCHES),
}


def set_option(option: dict[str, object]) -> None:
    if not isinstance(option, dict):
        raise TypeError(f"set_option: option must be a dict, got {option!r}")
    values = {name: str(value) for name, value in option.items()}
    for name, value in values.items():
        if name not in _CHOICES:
            raise RuntimeError(f"set_option: torch_npu has no option {name!r}")
        if (choices := _CHOICES[name]) and value not in choices:
            raise ValueError(f"set_option: {name} must be one of {', '.join(choices)}, got {value}")

    for name, value in values.items():
        if name in _SWITCHES:
            owner, attribute, on = _SWITCHES[name]
            setattr(owner, attribute, value == on)
        elif name == "CUBE_MATH_TYPE":
            matmul.cube_math_type = CubeMathType(int(value))


def _npu_getOption(name: str) -> bytes:
    if name not in _SWITCHES:
        raise NotImplementedError(
            f"_npu_getOption: reading {name!r} is not implemented in Foothill"
        )
    owner, attribute, on = _SWITCHES[name]
    off = "0" if on == "1" else "disable"
    return (on if getattr(owner, attribute) else off).encode()


def set_compile_mode(jit_compile: bool = False) -> None:
    _kernels.jit_compile = bool(jit_compile)


def is_jit_compile_false() -> bool:
    return not _kernels.jit_compile


def set_mm_bmm_format_nd(is_nd: bool = True) -> None:
    _kernels.nd_matmul = bool(is_nd)


def get_mm_bmm_format_nd() -> bool:
    return _kernels.nd_matmul


def use_compatible_impl(is_enable: bool) -> None:
    _kernels.compatible = bool(is_enable)


def are_compatible_impl_enabled() -> bool:
    return _kernels.compatible
