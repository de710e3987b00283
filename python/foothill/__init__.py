"""Huawei Ascend's operators on ordinary processors, for NumPy arrays and torch tensors."""

from foothill import _operators
from foothill._explain import Explanation, TensorSpec, explain
from foothill._native import (
    ArgumentError,
    ArgumentTypeError,
    ArgumentValueError,
    PackedWeight,
    SocWarning,
    __version__,
    available_isas,
    built_with_cuda,
    get_isa,
    get_num_threads,
    pack_weight,
    set_isa,
    set_num_threads,
)
from foothill._operators import *  # noqa: F403

__all__ = [
    "ArgumentError",
    "ArgumentTypeError",
    "ArgumentValueError",
    "Explanation",
    "PackedWeight",
    "SocWarning",
    "TensorSpec",
    "__version__",
    "available_isas",
    "built_with_cuda",
    "explain",
    "get_isa",
    "get_num_threads",
    "pack_weight",
    "set_isa",
    "set_num_threads",
]
__all__ += _operators.__all__
