"""torch_npu's GELUs, GeGLU and SwiGLU with their gradients, and the SwiGLU of a quantized layer."""

from typing import Any

import torch
from torch import Tensor

import foothill
from foothill.npu._operators.caution import warn, warn_dropped
from foothill.npu._operators.dtype_codes import dtype_name, is_torch_code
from foothill.npu._operators.formulas import formula, refuse_second_order
from foothill.npu._operators.translation import choose, on_chip, operator, refusal, renamed
from foothill.npu._settings import settings

QUANT_MODES: dict[int, Any] = {0: "static", 1: "dynamic"}
_ROUND_MODES: dict[int, Any] = dict(enumerate(["rint", "round", "floor", "ceil", "trunc"]))
_APPROXIMATIONS: dict[str, Any] = {"none": "none", "tanh": "tanh"}
_NAMES = {"x": "self", "grad": "grad_output"}


@operator(
    "npu::npu_gelu(Tensor self, *, str approximate='none') -> Tensor",
    names=_NAMES,
    gradient=formula(lambda *args, **kwargs: [torch.ops.npu.npu_gelu_backward(*args, **kwargs)]),
)
def gelu(self: Tensor, approximate: str) -> Tensor:
    return on_chip(foothill.gelu)(
        self, approximate=choose("approximate", approximate, _APPROXIMATIONS)
    )


@operator(
    "npu::npu_gelu_backward(Tensor grad_output, Tensor self, *, str approximate='none') -> Tensor",
    names=_NAMES,
    gradient=refuse_second_order,
)
def gelu_backward(grad_output: Tensor, self: Tensor, approximate: str) -> Tensor:
    return on_chip(foothill.gelu_backward)(
        grad_output, self, approximate=choose("approximate", approximate, _APPROXIMATIONS)
    )


_FAST_GELU_FORMULA = formula(lambda *args: [torch.ops.npu.npu_fast_gelu_backward(*args)])


@operator("npu::fast_gelu(Tensor self) -> Tensor", names=_NAMES, gradient=_FAST_GELU_FORMULA)
@operator("npu::npu_fast_gelu(Tensor self) -> Tensor", names=_NAMES, gradient=_FAST_GELU_FORMULA)
def fast_gelu(self: Tensor) -> Tensor:
    return on_chip(foothill.gelu)(self, approximate="sigmoid")


@operator(
    "npu::npu_fast_gelu_backward(Tensor grad, Tensor self) -> Tensor",
    names={"x": "self"},
    gradient=refuse_second_order,
)
def fast_gelu_backward(grad: Tensor, self: Tensor) -> Tensor:
    return on_chip(foothill.gelu_backward)(grad, self, approximate="sigmoid")


def _geglu_gradients(grad: Tensor, gelu: Tensor, self: Tensor, *options: Any) -> list[Tensor]:
    return [torch.ops.npu.npu_geglu_grad(grad, self, gelu, *options)]


@operator(
    """npu::npu_geglu(Tensor self, int dim=-1, int approximate=1, bool activate_left=False)
    -> (Tensor, Tensor)""",
    names=_NAMES,
    gradient=formula(_geglu_gradients, keeps=1),
)
def geglu(self: Tensor, approximate: int, **same: Any) -> tuple[Tensor, Tensor]:
    form: Any = choose("approximate", approximate, {0: "none", 1: "tanh"})
    return on_chip(foothill.geglu)(self, approximate=form, **same)


@operator(
    """npu::npu_geglu_grad(Tensor grad_output, Tensor self, Tensor gelu, int dim=-1,
    int approximate=1, bool activate_left=False) -> Tensor""",
    names=_NAMES,
    gradient=refuse_second_order,
)
def geglu_grad(
    grad_output: Tensor, self: Tensor, gelu: Tensor, approximate: int, **same: Any
) -> Tensor:
    """The GELU comes with its slope at no cost, so the rounded one in `gelu` is not read."""
    if gelu.shape != grad_output.shape:
        raise refusal("gelu", f"must have the shape {grad_output.shape}, got {gelu.shape}")
    activation: Any = choose("approximate", approximate, {0: "gelu", 1: "gelu_tanh"})
    return on_chip(foothill.glu_backward)(grad_output, self, activation=activation, **same)


renamed(
    "npu::npu_swiglu(Tensor self, int dim=-1) -> Tensor",
    foothill.swiglu,
    names=_NAMES,
    gradient=formula(lambda *args: [torch.ops.npu.npu_swiglu_backward(*args)]),
)

renamed(
    "npu::npu_swiglu_backward(Tensor grad_output, Tensor self, int dim=-1) -> Tensor",
    foothill.glu_backward,
    names=_NAMES,
    gradient=refuse_second_order,
)


@operator(
    """npu::npu_dequant_swiglu_quant(Tensor x, *, Tensor? weight_scale=None,
    Tensor? activation_scale=None, Tensor? bias=None, Tensor? quant_scale=None,
    Tensor? quant_offset=None, Tensor? group_index=None, bool activate_left=False, int quant_mode=0,
    int? dst_type=None, int? round_mode=None, int? activate_dim=None, int swiglu_mode=0,
    float clamp_limit=7.0, float glu_alpha=1.702, float glu_bias=1.0) -> (Tensor, Tensor)"""
)
def dequant_swiglu_quant(
    quant_mode: int,
    dst_type: int | None,
    round_mode: int | None,
    activate_dim: int | None,
    swiglu_mode: int,
    **same: Any,
) -> tuple[Tensor, Tensor]:
    if swiglu_mode not in (0, 1, 2):
        raise refusal("swiglu_mode", f"must be 0, 1 or 2, got {swiglu_mode}")
    name = dtype_name("dst_type", dst_type)
    if settings.soc != "ascend950":
        warn_dropped(
            "npu_dequant_swiglu_quant",
            dst_type=name != "int8",
            round_mode=bool(round_mode),
            activate_dim=activate_dim not in (None, -1, same["x"].ndim - 1),
        )
        name, round_mode, activate_dim = "int8", None, None
    elif swiglu_mode != 0 and (dst_type, round_mode, activate_dim) == (None, None, None):
        warn(
            "npu_dequant_swiglu_quant",
            f"{swiglu_mode=} is honoured here, but on ascend950 torch_npu computes mode 0 unless "
            "dst_type, round_mode or activate_dim is given",
        )
    if name.startswith("float4") and is_torch_code(dst_type):
        raise refusal("dst_type", f"must be torch_npu.{name} rather than torch.{name}")
    return on_chip(foothill.dequant_swiglu_quant)(
        quant_mode=choose("quant_mode", quant_mode, QUANT_MODES),
        dst_type=name,
        round_mode=choose("round_mode", round_mode or 0, _ROUND_MODES),
        activate_dim=-1 if activate_dim is None else activate_dim,
        swiglu_mode=swiglu_mode,
        **same,
    )
