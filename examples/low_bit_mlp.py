"""A SwiGLU MLP in each low-bit format, for the `--format` option of llm_w8a8.py.

Weights are rounded to the nearest value, without calibration or smoothing.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

import foothill

# Takes bfloat16 [T, K] and a `bias`, and returns bfloat16 [T, N].
Linear = Callable[..., Tensor]


def quantized(x: Tensor, dst_type: str, mode: Any = "perchannel") -> tuple[Tensor, Tensor]:
    """hifloat8 has three bits of mantissa only below 16, so its values are scaled to 15."""
    largest = 15 if dst_type == "hifloat8" else 0
    values, scale, _ = foothill.dynamic_quant(
        x, dst_type=dst_type, quant_mode=mode, dst_type_max=largest
    )
    return values, scale


def int4_in_groups(weight: Tensor) -> tuple[Tensor, Tensor]:
    """Quantizes a [K, N] weight with a scale for up to 64 rows of each column."""
    groups = weight.float().unflatten(0, (-1, math.gcd(len(weight), 64)))
    scale = (groups.abs().amax(dim=1) / 7).clamp(min=1e-20).bfloat16()
    return foothill.pack_int4((groups / scale[:, None]).round().int().flatten(0, 1)), scale


def weight_only(values: Tensor, scale: Tensor) -> Linear:
    return partial(foothill.weight_quant_matmul, weight=values, scale=scale.bfloat16())


def per_token(matmul: Linear, dst_type: str, values: Tensor, scale: Tensor) -> Linear:
    def linear(x: Tensor, bias: Tensor | None) -> Tensor:
        x, x_scale = quantized(x, dst_type, "pertoken")
        return matmul(x, values, scale=scale, pertoken_scale=x_scale, bias=bias)

    return linear


def microscaled(weight: Tensor, dst_type: str, matmul: Linear, **options: Any) -> Linear:
    values, scale = foothill.dynamic_mx_quant(weight, dst_type=dst_type, axis=0, **options)

    def linear(x: Tensor, bias: Tensor | None) -> Tensor:
        x, x_scale = foothill.dynamic_mx_quant(x, dst_type=dst_type, **options)
        return matmul(x, values, scale=scale, pertoken_scale=x_scale, bias=bias)

    return linear


def matmul_of(held: Any) -> Linear:
    """Returns the product of two operands whose uint8 elements hold this format."""
    return partial(foothill.quant_matmul_float, x_format=held, weight_format=held)


E4M3, E2M1 = "float8_e4m3fn", "float4_e2m1"
FORMATS: dict[str, Callable[[Tensor], Linear]] = {
    "w8a16": lambda w: weight_only(*quantized(w, "int8")),
    "w4a16": lambda w: weight_only(*int4_in_groups(w)),
    "w4a8": lambda w: per_token(foothill.quant_matmul_int4, "int8", *int4_in_groups(w)),
    "fp8": lambda w: per_token(foothill.quant_matmul_float, E4M3, *quantized(w, E4M3)),
    "hifloat8": lambda w: per_token(matmul_of("hifloat8"), "hifloat8", *quantized(w, "hifloat8")),
    "mxfp8": lambda w: microscaled(w, E4M3, foothill.quant_matmul_float, scale_alg="round_up"),
    "mxfp4": lambda w: microscaled(w, E2M1, matmul_of(E2M1)),
}


def joined(layers: list[nn.Linear], format: str) -> Linear:
    """Makes one quantized layer of those that share an input."""
    weight = torch.cat([layer.weight for layer in layers]).T.contiguous().bfloat16()
    bias = None
    if any(layer.bias is not None for layer in layers):
        bias = torch.cat([layer(torch.zeros(layer.in_features)) for layer in layers])
    return partial(FORMATS[format](weight), bias=bias)


class LowBitMlp(nn.Module):
    def __init__(self, mlp: Any, format: str) -> None:
        super().__init__()
        self.gate_up = joined([mlp.gate_proj, mlp.up_proj], format)
        self.down = joined([mlp.down_proj], format)

    def forward(self, x: Tensor) -> Tensor:
        hidden = foothill.swiglu(self.gate_up(x.flatten(0, -2).bfloat16()))
        return self.down(hidden).to(x.dtype).view(x.shape)
