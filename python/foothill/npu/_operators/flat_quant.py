"""FlatQuant's quantizer, which flattens a token's outliers before it rounds the token to int4."""

import torch
from torch import Tensor

import foothill
from foothill.npu._operators.dtype_codes import dtype_name
from foothill.npu._operators.translation import lacking, operator, refusal


@operator(
    """npu::npu_kronecker_quant(Tensor x, Tensor kronecker_p1, Tensor kronecker_p2,
    float? clip_ratio=None, int? dst_dtype=None, float? dst_type_max=None)
    -> (Tensor out, Tensor quant_scale)"""
)
def kronecker_quant(
    x: Tensor,
    kronecker_p1: Tensor,
    kronecker_p2: Tensor,
    clip_ratio: float | None,
    dst_dtype: int | None,
    dst_type_max: float | None,
) -> tuple[Tensor, Tensor]:
    """Quantizes each v = p1 @ (x[t] @ p2) with the scale max|v| / (7 * clip_ratio)."""
    if dst_dtype is not None and (name := dtype_name("dst_dtype", dst_dtype)) != "int32":
        raise lacking(f"dst_dtype={name}")
    if dst_type_max:
        raise lacking(f"{dst_type_max=}")
    if x.dtype not in (torch.float16, torch.bfloat16) or x.ndim != 3 or x.shape[2] % 8 != 0:
        got = f"{x.dtype} {tuple(x.shape)}"
        raise refusal("x", f"must be float16 or bfloat16 [T, M, N] with 8 dividing N, got {got}")
    if 0 in x.shape[1:]:
        raise refusal("x", f"must not have empty tokens, got {tuple(x.shape)}")
    for name, p, size in (
        ("kronecker_p1", kronecker_p1, x.shape[1]),
        ("kronecker_p2", kronecker_p2, x.shape[2]),
    ):
        if p.dtype != x.dtype or p.shape != (size, size):
            raise refusal(
                name, f"must be {x.dtype} [{size}, {size}], got {p.dtype} {tuple(p.shape)}"
            )
    ratio = 1.0 if clip_ratio is None else clip_ratio
    if not 0 < ratio <= 1:
        raise refusal("clip_ratio", f"must be above 0 and at most 1, got {ratio}")

    flat = _times(_times(x, kronecker_p2).mT, kronecker_p1.T).mT.flatten(1)
    scale = foothill.dynamic_quant(flat, dst_type="int32")[1] / ratio
    words = foothill.quantize(flat, scale, axis=0, dst_type="int4").view(torch.int32)
    return words.view(*x.shape[:2], x.shape[2] // 8), scale


def _times(x: Tensor, matrix: Tensor) -> Tensor:
    rows = x.flatten(0, 1)
    totals = rows.new_full((1,), rows.shape[0], dtype=torch.int64)
    return foothill.grouped_matmul_float(rows, matrix[None], totals).view(x.shape)
