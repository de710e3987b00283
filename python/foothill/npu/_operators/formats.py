"""torch_npu's cast between storage formats, which leaves shape and values as they are."""

from typing import Any

import torch
from torch import Tensor

from foothill.npu._operators.caution import warn_refused
from foothill.npu._operators.codes import Format, dtype_name
from foothill.npu._operators.gradient import pass_backward
from foothill.npu._operators.library import operator
from foothill.npu._settings import settings

_DTYPES = "int? customize_dtype=None, *, int? input_dtype=None"


@operator(
    f"npu::npu_format_cast(Tensor self, int acl_format, {_DTYPES}) -> Tensor",
    gradient=pass_backward,
)
def format_cast(
    self: Tensor, acl_format: int, customize_dtype: int | None, input_dtype: int | None
) -> Tensor:
    """The two dtypes only choose the size of a tile."""
    if acl_format not in list(Format):
        raise ValueError(f"acl_format must be a torch_npu.Format, got {acl_format}")
    for parameter, code in ("customize_dtype", customize_dtype), ("input_dtype", input_dtype):
        dtype_name(parameter, code)
        if code is not None and acl_format == Format.FRACTAL_NZ and settings.soc == "ascend310p":
            warn_refused("npu_format_cast", parameter)
    return self.clone(memory_format=torch.contiguous_format)


@operator(
    f"npu::npu_format_cast.Tensor(Tensor self, Tensor dst, {_DTYPES}) -> Tensor",
    gradient=pass_backward,
)
def format_cast_like(self: Tensor, dst: Tensor, **dtypes: int | None) -> Tensor:
    """To the format of `dst`. Every tensor is stored as ND here."""
    return format_cast(self, Format.ND, **dtypes)


def npu_format_cast(*args: Any, **kwargs: Any) -> Any:
    """The operator, whose first parameter may also go by its name in the manual, `input`."""
    first = [kwargs.pop(name) for name in ("input", "self") if name in kwargs]
    return torch.ops.npu.npu_format_cast(*first, *args, **kwargs)
