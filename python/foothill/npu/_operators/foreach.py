"""torch._foreach_expm1 and its in-place form, for npu tensors."""

import functools

import torch
from torch import Tensor

import foothill
from foothill.npu._device import implement, untraced
from foothill.npu._operators.caution import warn_refused
from foothill.npu._settings import settings

_KERNEL_TYPES = torch.float16, torch.bfloat16, torch.float32


@functools.cache
def register() -> tuple[torch.library.Library, ...]:
    library = torch.library.Library("foothill_npu", "FRAGMENT")
    library.define("expm1(Tensor x, Tensor(a!) y) -> ()")  # The members of a list may differ.
    implement(library, "foothill_npu::expm1", _kernel)
    aten = torch.library.Library("aten", "IMPL")
    aten.impl("_foreach_expm1", _expm1, "PrivateUse1")
    aten.impl("_foreach_expm1_", _expm1_in_place, "PrivateUse1")
    return library, aten


@untraced
def _expm1(tensors: list[Tensor]) -> list[Tensor]:
    _check_dtype(tensors)
    return [_new_result(x) if _is_ours(x) else x.expm1() for x in tensors]


@untraced
def _expm1_in_place(tensors: list[Tensor]) -> None:
    _check_dtype(tensors)
    if any(
        n > 1 and step == 0 for x in tensors for n, step in zip(x.shape, x.stride(), strict=True)
    ):
        raise RuntimeError("_foreach_expm1_: self must not repeat elements, so clone() it first")
    for x in tensors:
        if _is_ours(x):
            torch.ops.foothill_npu.expm1(x, x)
        else:
            x.expm1_()


def _new_result(x: Tensor) -> Tensor:
    y = torch.empty_like(x)  # with the strides that torch's fake kernel promises
    torch.ops.foothill_npu.expm1(x, y)
    return y


@untraced
def _kernel(x: Tensor, y: Tensor) -> None:
    foothill.foreach_expm1([x], out=[y])


def _is_ours(x: Tensor) -> bool:
    return x.device.type == "npu" and x.dtype in _KERNEL_TYPES


def _check_dtype(tensors: list[Tensor]) -> None:
    """Only torch_npu's fused kernel refuses a dtype. It takes dense float tensors of one dtype and
    device, and not on the 310P. Any other list goes to `expm1`, one tensor at a time."""
    dtype = tensors[0].dtype
    if dtype in _KERNEL_TYPES or settings.soc == "ascend310p":
        return
    if not all(x.dtype == dtype and x.device.type == "npu" and _is_dense(x) for x in tensors):
        return
    if dtype.is_floating_point:
        raise RuntimeError(
            f"_foreach_expm1: self must be float16, bfloat16 or float32 on the npu, got {dtype}"
        )
    if dtype.is_complex:
        warn_refused("_foreach_expm1", f"self of {dtype}")


def _is_dense(x: Tensor) -> bool:
    return x.permute(sorted(range(x.ndim), key=x.stride, reverse=True)).is_contiguous()
