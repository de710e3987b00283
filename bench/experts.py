"""The layer of examples/moe_layer.py through the torch_npu stand-in, and in plain PyTorch."""

from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor
from torch.nn import functional

import foothill.npu

from . import peers
from .cases import Case, Work


def loop_over_experts(
    expert: Callable[..., Tensor], per_token: tuple[Tensor, ...], experts: Tensor, probs: Tensor
) -> Tensor:
    """Sorts once, and gives each expert that has any rows a slice of them."""
    ids, order = experts.flatten().sort(stable=True)
    used, counts = (each.tolist() for each in ids.unique_consecutive(return_counts=True))
    tokens = order // experts.shape[1]
    slices = [tensor[tokens].split(counts) for tensor in per_token]
    rows = torch.cat([expert(*arguments) for arguments in zip(used, *slices, strict=True)])
    return torch.bmm(probs[:, None], rows[order.argsort()].unflatten(0, experts.shape))[:, 0]


def in_bfloat16(
    gate_up: list[Tensor], down: list[Tensor], x: Tensor, experts: Tensor, probs: Tensor
) -> Tensor:
    def expert(e: int, rows: Tensor) -> Tensor:
        gate, up = (rows @ gate_up[e]).chunk(2, dim=-1)
        return functional.silu(gate).mul_(up) @ down[e]

    return loop_over_experts(expert, (x,), experts, probs)


Quantized = list[tuple[Tensor, Tensor]]  # each expert's codes and scales


def in_int8(
    gate_up: Quantized, down: Quantized, x: Tensor, experts: Tensor, probs: Tensor
) -> Tensor:
    def linear(rows: Tensor, scale: Tensor, weight: Tensor, weight_scale: Tensor) -> Tensor:
        return (torch._int_mm(rows, weight) * weight_scale).mul_(scale[:, None])

    def expert(e: int, rows: Tensor, scale: Tensor) -> Tensor:
        gate, up = linear(rows, scale, *gate_up[e]).chunk(2, dim=-1)
        return linear(*peers.dynamic_quant(functional.silu(gate).mul_(up)), *down[e]).bfloat16()

    return loop_over_experts(expert, peers.dynamic_quant(x), experts, probs)


def moe_layer(tokens: int) -> Work:
    foothill.npu.install()
    from examples import moe_layer as example  # which imports torch_npu

    layer = example.Layer.random()
    batch = layer.random_batch(tokens)
    weights = layer.gate_up, layer.down
    rivals: peers.Peers = {}
    layouts: dict[str, Callable[[Tensor], Tensor]] = {
        "row-major": Tensor.contiguous,
        "column-major": peers.by_columns,
    }
    for name, lay in layouts.items():
        halves = [[lay(w.bfloat16()) for w in weight] for weight in weights]
        codes = [
            [(lay(w), s.float()) for w, s in zip(*example.quantize_columns(weight), strict=True)]
            for weight in weights
        ]
        rivals[f"bf16, {name}"] = partial(in_bfloat16, halves[0], halves[1], *batch)
        rivals[f"torch._int_mm, {name}"] = partial(in_int8, codes[0], codes[1], *batch)
    return Work(
        f"MoE layer, 64 experts, bf16 [{tokens},2048]",
        batch,
        partial(example.QuantizedExperts(*weights), *(tensor.to("npu") for tensor in batch)),
        layer,
        rivals,
        norm_error=example.TOLERANCE,
    )


FASTER_THAN_PEERS = [Case(moe_layer, tokens, 1.5) for tokens in (1, 256)]
