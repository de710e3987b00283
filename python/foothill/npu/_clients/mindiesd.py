"""MindIE-SD, tested with its sources of version 3.0.0.

Its operators are in a binary that needs CANN. That is never loaded: Foothill has some of them.
"""

import functools
from collections.abc import Callable
from pathlib import PurePath
from typing import Any

import torch

from foothill.npu._clients.imports import Patch
from foothill.npu._modules import placeholder

_BINARY = "libPTAExtensionOPS.so"
_LACKING = """ada_block_sparse_attention adaln adaln_v2 block_sparse_attention layernorm
    rainfusionattention sparse_block_estimate"""


def skip_its_binary() -> None:
    """Its tests load the binary themselves, before they import anything of it."""
    vars(torch.ops)["load_library"] = _unless_the_binary(torch.ops.load_library)


def _unless_the_binary(function: Callable[..., None]) -> Callable[..., None]:
    @functools.wraps(function)
    def call(*args: Any, **kwargs: Any) -> None:
        if not (args and PurePath(str(args[0])).name == _BINARY):
            function(*args, **kwargs)

    return call


def _let_the_binary_be_absent(file_utils: Any) -> None:
    file_utils.check_file_safety = _unless_the_binary(file_utils.check_file_safety)


def _keep_our_fake_kernels(register_ops: Any) -> None:
    """Its own give la and la_preprocess the wrong shapes and dtypes."""
    register_ops.register_mindie_fake_op = lambda name: lambda kernel: kernel
    for name in _LACKING.split():
        refuse = placeholder("torch.ops.mindiesd", name, "Use the layer's unfused form.")
        vars(torch.ops.mindiesd).setdefault(name, refuse)


PATCHES: dict[str, Patch] = {
    "mindiesd.utils.file_utils": _let_the_binary_be_absent,
    "mindiesd.layers.register_ops": _keep_our_fake_kernels,
}
