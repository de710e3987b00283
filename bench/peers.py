"""The same work without Foothill."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.fx.experimental.proxy_tensor import make_fx
from torch.nn import functional

Peers = dict[str, Callable[[], Any]]


def in_torch(
    function: Callable[..., Any], *inputs: Tensor, to_compile: Callable[..., Any] | None = None
) -> Peers:
    """`function` run eagerly and compiled; `to_compile` is a form that the compiler prefers."""
    compiled = torch.compile(to_compile or function, dynamic=False, fullgraph=True)
    return {"torch eager": lambda: function(*inputs), "torch.compile": lambda: compiled(*inputs)}


def dynamic_quant(x: Tensor) -> tuple[Tensor, Tensor]:
    """Overwrites a float32 `x`. The reciprocal beats a division, and moves a few codes by one."""
    x = x.float()
    scale = x.abs().amax(dim=-1).mul_(1 / 127)
    return x.mul_(scale.reciprocal()[:, None]).round_().to(torch.int8), scale


def dynamic_quant_per_tensor(x: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    x = x.float()
    low, high = torch.aminmax(x)
    scale = (high - low) * (1 / 255)
    offset = 127 - high / scale
    y = x.mul_(scale.reciprocal()).add_(offset).round_().clamp_(-128, 127).to(torch.int8)
    return y, scale[None], offset[None]


def torchao_per_token(x: Tensor) -> Peers:
    from torchao.quantization import Int8Tensor, PerRow

    def quantize(x: Tensor) -> tuple[Tensor, Tensor]:
        quantized = Int8Tensor.from_hp(x, PerRow())
        return quantized.qdata, quantized.scale

    # Dynamo cannot trace it, so the compiler is given the operators that it calls.
    eager, compiled = in_torch(quantize, x, to_compile=make_fx(quantize)(x)).values()
    return {"torchao": eager, "torchao, compiled": compiled}


def dequantizes_to(x: Tensor, result: Sequence[Any]) -> bool:
    """Whether codes, a scale and perhaps a zero point give x to within two steps."""
    y, scale, *zero = (torch.as_tensor(part).float() for part in result)
    error = (y - sum(zero)) * scale - x
    return bool(error.abs().max() <= x.abs().max() / 64)


def dequant_swiglu_quant(
    x: Tensor, weight_scale: Tensor, activation_scale: Tensor, quant_scale: Tensor
) -> tuple[Tensor, Tensor]:
    gate, up = x.float().mul_(weight_scale).mul_(activation_scale[:, None]).chunk(2, dim=-1)
    return dynamic_quant(functional.silu(gate).mul_(up).mul_(quant_scale))


def la_preprocess(*inputs: Tensor) -> list[Tensor]:
    outputs = []
    for x in inputs:
        batch, tokens, heads, size = x.shape
        y = x.new_empty(batch, heads, tokens + -tokens % 256, size, dtype=torch.float16)
        y[:, :, :tokens] = x.transpose(1, 2)  # transposes and converts in one pass
        y[:, :, tokens:] = 0
        outputs.append(y)
    return outputs


def la_preprocess_by_padding(*inputs: Tensor) -> list[Tensor]:
    return [
        functional.pad(x.transpose(1, 2).half(), (0, 0, 0, -x.shape[1] % 256)).contiguous()
        for x in inputs
    ]


def foreach_expm1(*inputs: Tensor) -> list[Tensor]:
    return list(torch._foreach_expm1(inputs))


def ascend_dequant_s16(x0: Tensor, deq_scale: Tensor, x1: Tensor) -> Tensor:
    shift = (deq_scale.view(torch.int64) >> 32 & 15).int() + 1
    y = (x0 >> shift[:, None, None]).clamp_(-(2**15), 2**15 - 1)
    return y.add_(x1[:, None, None]).clamp_(-(2**15), 2**15 - 1).short()


def by_columns(matrix: Tensor) -> Tensor:
    return matrix.T.contiguous().T


def quant_matmul(x: Tensor, weight: Tensor) -> Peers:
    columns = by_columns(weight)
    peers: Peers = {"torch._int_mm, column-major": lambda: torch._int_mm(x, columns)}
    if x.is_cpu:
        from .onnx_peers import matmul_integer  # which a machine with a GPU need not have

        peers["torch._int_mm, row-major"] = lambda: torch._int_mm(x, weight)
        for a, b in ("u8", "u8"), ("u8", "s8"), ("s8", "s8"):
            peers[f"MatMulInteger {a} x {b}"] = matmul_integer(x, weight, a, b)
    return peers
