"""torch_npu's SwiGLU, alone and between a dequantization and a quantization."""

from typing import Any

from torch import Tensor

import foothill
from foothill.npu._operators.caution import warn, warn_dropped
from foothill.npu._operators.dtype_codes import dtype_name, is_torch_code
from foothill.npu._operators.gradient import refuse_backward
from foothill.npu._operators.translation import choose, on_chip, operator, refusal, renamed
from foothill.npu._settings import settings

QUANT_MODES: dict[int, Any] = {0: "static", 1: "dynamic"}
_ROUND_MODES: dict[int, Any] = dict(enumerate(["rint", "round", "floor", "ceil", "trunc"]))


renamed(
    "npu::npu_swiglu(Tensor self, int dim=-1) -> Tensor",
    foothill.swiglu,
    names={"x": "self"},
    gradient=refuse_backward,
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
