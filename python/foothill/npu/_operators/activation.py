"""torch_npu's SwiGLU, alone and between a dequantization and a quantization."""

from typing import Any

from torch import Tensor

import foothill
from foothill.npu._operators.caution import warn, warn_dropped
from foothill.npu._operators.codes import dtype_name, is_torch_code
from foothill.npu._operators.gradient import refuse_backward
from foothill.npu._operators.library import choose, operator
from foothill.npu._operators.poison import poison, poison_rows, poisoning
from foothill.npu._settings import settings

_ROUND_MODES = dict(enumerate(["rint", "round", "floor", "ceil", "trunc"]))


@operator(
    "npu::npu_swiglu(Tensor self, int dim=-1) -> Tensor",
    names={"x": "self"},
    gradient=refuse_backward,
)
def swiglu(self: Tensor, dim: int) -> Tensor:
    return foothill.swiglu(self, dim=dim, soc=settings.soc)


@operator(
    """npu::npu_dequant_swiglu_quant(Tensor x, *, Tensor? weight_scale=None,
    Tensor? activation_scale=None, Tensor? bias=None, Tensor? quant_scale=None,
    Tensor? quant_offset=None, Tensor? group_index=None, bool activate_left=False, int quant_mode=0,
    int? dst_type=None, int? round_mode=None, int? activate_dim=None, int swiglu_mode=0,
    float clamp_limit=7.0, float glu_alpha=1.702, float glu_bias=1.0) -> (Tensor, Tensor)"""
)
def dequant_swiglu_quant(
    dst_type: int | None,
    round_mode: int | None,
    activate_dim: int | None,
    swiglu_mode: int,
    **same: Any,
) -> tuple[Tensor, Tensor]:
    if swiglu_mode not in (0, 1, 2):
        raise ValueError(f"swiglu_mode must be 0, 1 or 2, got {swiglu_mode}")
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
        raise ValueError(f"dst_type must be torch_npu.{name} rather than torch.{name}")
    return run_dequant_swiglu_quant(
        dst_type=name,
        round_mode=choose("round_mode", round_mode or 0, _ROUND_MODES),
        activate_dim=-1 if activate_dim is None else activate_dim,
        swiglu_mode=swiglu_mode,
        soc=settings.soc,
        **same,
    )


def run_dequant_swiglu_quant(
    x: Tensor, quant_mode: int, group_index: Tensor | None, soc: str | None, **same: Any
) -> tuple[Tensor, Tensor]:
    """Foothill's operator, with quant_mode as a number and with poison."""
    mode: Any = choose("quant_mode", quant_mode, {0: "static", 1: "dynamic"})
    y, scale = foothill.dequant_swiglu_quant(
        x, quant_mode=mode, group_index=group_index, soc=soc, **same
    )
    if poisoning(y):
        if group_index is not None:
            poison_rows(_rows_in_groups(group_index, soc), y, scale)
        if mode == "static":
            poison(scale)
    return y, scale


def _rows_in_groups(table: Tensor, soc: str | None) -> Tensor:
    counts = (table if table.ndim == 1 else table[:, 1]).clamp(min=0)
    if table.ndim == 2 and soc not in (None, "ascend950"):  # there, an empty group ends the table
        counts = counts * (counts > 0).cumprod(0)
    return counts.sum()
