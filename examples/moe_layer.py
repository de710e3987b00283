"""A W8A8 MoE layer in ordinary torch_npu code, checked against float32.

Without an NPU, run it as: python -m foothill.npu examples/moe_layer.py
"""

# mypy: disable-error-code="attr-defined"

import argparse
import sys
from dataclasses import dataclass

import torch
import torch_npu
from torch import Tensor
from torch.nn import functional

TOLERANCE = 0.05  # four roundings to int8, each worth about 1%


def quantize_columns(weight: Tensor) -> tuple[Tensor, Tensor]:
    """[E, K, N] as int8 codes and bfloat16 scales [E, N]."""
    scale = (weight.abs().amax(dim=1) / 127).bfloat16()
    codes = [(w / s).round_().clamp_(-127, 127).char() for w, s in zip(weight, scale, strict=True)]
    return torch.stack(codes), scale


class QuantizedExperts:
    def __init__(self, gate_up: Tensor, down: Tensor) -> None:
        self.count = len(gate_up)
        self.gate_up, self.gate_up_scale = self.load(gate_up)
        self.gate_up_scale = self.gate_up_scale.float()
        self.down, self.down_scale = self.load(down)

    @staticmethod
    def load(weight: Tensor) -> tuple[Tensor, Tensor]:
        codes, scale = quantize_columns(weight)
        return torch_npu.npu_format_cast(codes.npu(), torch_npu.Format.FRACTAL_NZ), scale.npu()

    def __call__(self, x: Tensor, experts: Tensor, probs: Tensor) -> Tensor:
        rows, row_idx, counts, scale = torch_npu.npu_moe_init_routing_v2(
            x,
            experts,
            expert_num=self.count,
            expert_tokens_num_type=1,
            expert_tokens_num_flag=True,
            quant_mode=1,
            active_expert_range=[0, self.count],
        )
        groups = dict(group_list=counts, group_list_type=1, group_type=0, split_item=2)
        (sums,) = torch_npu.npu_grouped_matmul(
            [rows], [self.gate_up], output_dtype=torch.int32, **groups
        )
        hidden, scale = torch_npu.npu_dequant_swiglu_quant(
            sums,
            weight_scale=self.gate_up_scale,
            activation_scale=scale,
            group_index=counts,
            activate_left=True,
            quant_mode=1,
        )
        (rows,) = torch_npu.npu_grouped_matmul(
            [hidden],
            [self.down],
            scale=[self.down_scale],
            per_token_scale=[scale],
            output_dtype=torch.bfloat16,
            **groups,
        )
        y: Tensor = torch_npu.npu_moe_token_unpermute(rows, row_idx, probs)
        return y


@dataclass(frozen=True)
class Layer:
    """Random float32 weights."""

    router: Tensor  # [width, E]
    gate_up: Tensor  # [E, width, 2 * expert width]
    down: Tensor  # [E, expert width, width]

    @classmethod
    def random(cls, experts: int = 64, width: int = 2048, expert_width: int = 768) -> "Layer":
        shapes = (
            (width, experts),
            (experts, width, 2 * expert_width),
            (experts, expert_width, width),
        )
        return cls(*(torch.randn(shape).mul_(shape[-2] ** -0.5) for shape in shapes))

    def random_batch(self, tokens: int, top: int = 8) -> tuple[Tensor, Tensor, Tensor]:
        """Tokens, the experts that the router chooses for each, and their shares."""
        x = torch.randn(tokens, len(self.router))
        logits, experts = (x @ self.router).topk(top)
        return x.bfloat16(), experts.int(), logits.softmax(dim=-1).bfloat16()

    def __call__(self, x: Tensor, experts: Tensor, probs: Tensor) -> Tensor:
        y = torch.zeros(x.shape)
        for expert in experts.unique():
            token, slot = torch.where(experts == expert)
            gate, up = (x[token].float() @ self.gate_up[expert]).chunk(2, dim=-1)
            y[token] += (functional.silu(gate) * up) @ self.down[expert] * probs[token, slot, None]
        return y


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tokens", type=int, nargs="+", default=[1, 256])
    args = parser.parse_args()
    if min(args.tokens) < 1:
        parser.error("--tokens must be positive")

    torch.manual_seed(0)
    layer = Layer.random()
    quantized = QuantizedExperts(layer.gate_up, layer.down)
    print(f"{quantized.count} experts on an {torch.npu.get_device_name(0)}")
    for tokens in args.tokens:
        batch = layer.random_batch(tokens)
        y, expected = quantized(*(tensor.npu() for tensor in batch)).cpu(), layer(*batch)
        error = float((y - expected).norm() / expected.norm())
        print(f"y {list(y.shape)} is {error:.2%} from float32")
        if not error < TOLERANCE:
            sys.exit(f"error: that is more than {TOLERANCE:.0%}")


if __name__ == "__main__":
    main()
