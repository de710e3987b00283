"""torch_npu's storage formats. None changes a value, so a format is only a tag on the storage.

A cast may return its argument, which no kernel may do. So the public operators are composites of
private ones, and a compiled graph, which cannot know a tag in advance, always copies.
"""

import functools
import warnings
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch._subclasses.fake_tensor import is_fake

from foothill import _errors
from foothill._native import ArgumentError
from foothill.npu._device import implement, native, untraced
from foothill.npu._operators.caution import warn_refused
from foothill.npu._operators.dtype_codes import Format, dtype_name
from foothill.npu._operators.gradient import pass_backward
from foothill.npu._operators.translation import _is_defined, _remove_stub, refusal
from foothill.npu._settings import settings

BASE_FORMATS = {Format.NCHW, Format.NHWC, Format.ND, Format.NCDHW}
NZ_FORMATS = {each for each in Format if each.name.startswith("FRACTAL_NZ")}

# The internal formats that torch_npu casts to, each with the base format that it rearranges.
_BASE_OF = {
    **dict.fromkeys(NZ_FORMATS, Format.ND),
    **dict.fromkeys([Format.NC1HWC0, Format.FRACTAL_Z], Format.NCHW),
    **dict.fromkeys([Format.NDHWC, Format.NDC1HWC0, Format.FRACTAL_Z_3D], Format.NCDHW),
}

_HALVES = torch.float16, torch.bfloat16


def format_of(x: Tensor) -> Format:
    tag = -1 if x.is_meta else native.get_format(x)
    return Format(tag) if tag != -1 else {4: Format.NCHW, 5: Format.NCDHW}.get(x.ndim, Format.ND)


def _format_after(old: Format, new: Format, rank: int) -> Format:
    """Returns the format that a cast gives, which is not always the one asked for."""
    if new == Format.FRACTAL_NZ and rank < 2 and old != new:
        return Format.ND
    if new == Format.ND and rank == 4 and old not in BASE_FORMATS:
        return Format.NCHW
    return new


def _review_cast(x: Tensor, new: Format) -> None:
    old, on_950 = format_of(x), settings.soc == "ascend950"
    if new == old or {old, new} <= BASE_FORMATS:
        return
    if new not in BASE_FORMATS | (NZ_FORMATS if on_950 else _BASE_OF.keys()):
        warn_refused("npu_format_cast", f"acl_format of {new}")
    elif old in _BASE_OF and new in _BASE_OF and _BASE_OF[old] != _BASE_OF[new]:
        warn_refused("npu_format_cast", f"acl_format of {new} for self in {old}")
    elif on_950 and old not in BASE_FORMATS and not x.is_contiguous():
        warn_refused("npu_format_cast", f"self in {old} that is not contiguous")
    elif on_950 and new in NZ_FORMATS and x.shape[:-1] == (1,) and x.dtype in _HALVES:
        warn_refused("npu_format_cast", f"self of {x.dtype} with one row")


# The private operators.


def _plain_copy(x: Tensor) -> Tensor:
    """An operator of its own, since a 950 refuses clone() of what it can cast."""
    # The chip keeps a view's strides, and the 310P's matmul needs them.
    keeps_strides = settings.strict and settings.soc == "ascend310p"
    return x.clone(memory_format=None if keeps_strides else torch.contiguous_format)


def _copy_in_format(x: Tensor, acl_format: int, like: Tensor | None) -> Tensor:
    new = Format(acl_format) if like is None else format_of(like)
    new = _format_after(format_of(x), new, x.ndim)
    _review_cast(x, new)
    y: Tensor = torch.ops.foothill_npu.plain_copy(x)
    native.set_format(y, new)
    return y


def _retag(x: Tensor, acl_format: int) -> None:
    new = _format_after(format_of(x), Format(acl_format), x.ndim)
    _review_cast(x, new)
    native.set_format(x, new)


# The public operators. Their two dtypes only choose the size of a tile.


def _get_format(self: Tensor) -> int:
    _check("get_npu_format", self=self)
    return format_of(self).value


def _get_fake_format(self: Tensor) -> Any:
    _check("get_npu_format", self=self)
    return torch.library.get_ctx().new_dynamic_size() if is_fake(self) else format_of(self).value


def _cast(
    self: Tensor,
    to: Tensor | int,
    customize_dtype: int | None = None,
    input_dtype: int | None = None,
) -> Any:
    like, acl_format = (to, Format.ND.value) if isinstance(to, Tensor) else (None, to)
    _check("npu_format_cast", acl_format, customize_dtype, input_dtype, self=self, dst=like)
    if not is_fake(self) and not self.is_meta:
        old = torch.ops.npu.get_npu_format(self)
        new = acl_format if like is None else torch.ops.npu.get_npu_format(like)
        new = _format_after(Format(old), Format(new), self.ndim)
        if old == new:
            return self
        if {old, new} <= BASE_FORMATS:
            torch.ops.foothill_npu.retag(self, new)
            return self
    return torch.ops.foothill_npu.copy_in_format(self, acl_format, like)


def _cast_in_place(
    self: Tensor,
    acl_format: int,
    customize_dtype: int | None = None,
    input_dtype: int | None = None,
) -> Tensor:
    _check("npu_format_cast_", acl_format, customize_dtype, input_dtype, self=self)
    torch.ops.foothill_npu.retag(self, acl_format)
    return self


def _cast_into(
    self: Tensor, src: Tensor, customize_dtype: int | None = None, input_dtype: int | None = None
) -> Tensor:
    _check("npu_format_cast_", Format.ND, customize_dtype, input_dtype, self=self, src=src)
    return self.copy_(src)


def _check(
    operator: str,
    acl_format: int = Format.ND,
    customize_dtype: int | None = None,
    input_dtype: int | None = None,
    **tensors: Tensor | None,
) -> None:
    try:
        for name, x in tensors.items():
            if x is not None and x.device.type not in ("npu", "meta"):
                raise refusal(name, f"is on {x.device}. Expected all tensors to be on the npu")
        if acl_format not in list(Format):
            raise refusal("acl_format", f"must be a torch_npu.Format, got {acl_format}")
        for name, code in ("customize_dtype", customize_dtype), ("input_dtype", input_dtype):
            dtype_name(name, code)
            if code is not None and acl_format in NZ_FORMATS and settings.soc == "ascend310p":
                warn_refused(operator, name)
    except ArgumentError as error:
        raise RuntimeError(f"{operator}: {_errors.complaint(error, None)}") from None


_DTYPES = "int? customize_dtype=None, *, int? input_dtype=None"
_COMPOSITES: dict[str, Callable[..., Any]] = {
    f"npu_format_cast(Tensor self, int acl_format, {_DTYPES}) -> Tensor": _cast,
    f"npu_format_cast.Tensor(Tensor self, Tensor dst, {_DTYPES}) -> Tensor": _cast,
    f"npu_format_cast_.acl_format(Tensor(a!) self, int acl_format, {_DTYPES}) -> Tensor(a!)": (
        _cast_in_place
    ),
    f"npu_format_cast_(Tensor(a!) self, Tensor src, {_DTYPES}) -> Tensor(a!)": _cast_into,
}


# The functions of torch_npu. Their first parameter may also go by its name in the manual, `input`.


def get_npu_format(tensor: Tensor) -> Any:
    number = torch.ops.npu.get_npu_format(tensor)
    return number if torch.compiler.is_compiling() else Format(number)


def npu_format_cast(*args: Any, **kwargs: Any) -> Any:
    first = [kwargs.pop(name) for name in ("input", "self") if name in kwargs]
    return torch.ops.npu.npu_format_cast(*first, *args, **kwargs)


def npu_format_cast_(*args: Any, **kwargs: Any) -> Any:
    first = [kwargs.pop(name) for name in ("input", "self") if name in kwargs]
    return torch.ops.npu.npu_format_cast_(*first, *args, **kwargs)


def register() -> dict[str, object]:
    """Puts the operators in torch.ops, and returns what the torch_npu module has of them."""
    functions = get_npu_format, npu_format_cast, npu_format_cast_
    for function in functions:
        _remove_stub("npu", function.__name__)
    _private_library()
    _public_library()
    return {function.__name__: function for function in functions}


@functools.cache
def _private_library() -> torch.library.Library:
    library = torch.library.Library("foothill_npu", "FRAGMENT")
    library.define("plain_copy(Tensor x) -> Tensor")
    implement(library, "foothill_npu::plain_copy", untraced(_plain_copy))

    library.define("copy_in_format(Tensor x, int acl_format, Tensor? like) -> Tensor")
    library.impl("copy_in_format", untraced(_copy_in_format), "PrivateUse1")
    torch.library.register_fake(
        "foothill_npu::copy_in_format", lambda x, *_: _plain_copy(x), lib=library
    )
    pass_backward("foothill_npu::copy_in_format", library)

    # Were x marked as written, a compiler would retag a copy and then write back only its values.
    library.define("retag(Tensor x, int acl_format) -> ()")
    library.impl("retag", untraced(_retag), "PrivateUse1")
    torch.library.register_fake("foothill_npu::retag", lambda x, acl_format: None, lib=library)
    torch.fx.node.has_side_effect(torch.ops.foothill_npu.retag.default)
    return library


@functools.cache
def _public_library() -> torch.library.Library:
    library = torch.library.Library("npu", "FRAGMENT")
    with warnings.catch_warnings():  # about replacing the kernels of a test suite's stub
        warnings.simplefilter("ignore")
        if not _is_defined("npu::get_npu_format"):
            library.define("get_npu_format(Tensor self) -> SymInt")
        for key in "PrivateUse1", "CompositeExplicitAutograd":
            library.impl("get_npu_format", untraced(_get_format), key, allow_override=True)
        torch.library.register_fake(
            "npu::get_npu_format", _get_fake_format, lib=library, allow_override=True
        )
        for schema, kernel in _COMPOSITES.items():
            overload = schema.partition("(")[0]
            if not _is_defined(f"npu::{overload}"):
                library.define(schema)
            for key in "CompositeImplicitAutograd", "AutogradPrivateUse1", "PrivateUse1":
                library.impl(overload, untraced(kernel), key, allow_override=True)
    return library
