"""Run a Llama-family model with every MLP as a W8A8 chain of Foothill operators.

Compares the float32 model, Foothill, and the same recipe in plain PyTorch, and fails if the last
two disagree. Attention and the output head stay in float32 in all three. `--format` chooses other
formats for the MLPs.
"""

import argparse
import functools
import math
import statistics
import sys
import time
import timeit
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from pydoc_data.topics import topics
from typing import Any

import torch
from low_bit_mlp import FORMATS, LowBitMlp
from torch import Tensor, nn
from torch.nn import functional
from transformers import AutoModelForCausalLM, AutoTokenizer

import foothill

ALPHA = 0.5  # activations and weights share the outliers equally
WINDOW = 256  # tokens in one forward pass
CALIBRATION_WINDOWS = 4
TOLERANCE = 0.01  # between the perplexities of Foothill and plain PyTorch
HALF = torch.bfloat16  # the chain's ends are 16-bit, and MLP outputs can overflow float16


@dataclass(frozen=True)
class Projection:
    """A linear layer as `(x * smooth) @ weight * scale + bias`."""

    smooth: Tensor  # HALF [K]
    weight: Tensor  # int8 [K, N]
    scale: Tensor  # float32 [N]
    bias: Tensor | None  # float32 [N]


class FoothillMlp(nn.Module):
    """A SwiGLU MLP in four operator calls."""

    def __init__(self, gate_up: Projection, down: Projection) -> None:
        super().__init__()
        self.gate_up, self.down = gate_up, down
        self.gate_up_weight = foothill.pack_weight(gate_up.weight)
        self.down_weight = foothill.pack_weight(down.weight)
        self.quant_scale = down.smooth.float()

    def forward(self, x: Tensor) -> Tensor:
        rows = x.flatten(0, -2).to(HALF)
        codes, scale, _ = foothill.dynamic_quant(rows, smooth_scales=self.gate_up.smooth)
        codes, scale = foothill.dequant_swiglu_quant(
            foothill.quant_matmul(codes, self.gate_up_weight),
            weight_scale=self.gate_up.scale,
            activation_scale=scale,
            bias=self.gate_up.bias,
            quant_scale=self.quant_scale,
            activate_left=True,
            quant_mode="dynamic",
        )
        y: Tensor = foothill.quant_matmul(
            codes,
            self.down_weight,
            scale=self.down.scale,
            pertoken_scale=scale,
            bias=self.down.bias,
            output_dtype=HALF,
        )
        return y.to(x.dtype).view(x.shape)


class PlainMlp(nn.Module):
    """The arithmetic of FoothillMlp in PyTorch's own operations."""

    def __init__(self, gate_up: Projection, down: Projection) -> None:
        super().__init__()
        self.gate_up, self.down = plain_linear(gate_up), plain_linear(down)

    def forward(self, x: Tensor) -> Tensor:
        gate, up = self.gate_up(x.flatten(0, -2).to(HALF)).chunk(2, dim=-1)
        return self.down(functional.silu(gate).mul_(up)).to(HALF).to(x.dtype).view(x.shape)


def plain_linear(layer: Projection) -> Callable[[Tensor], Tensor]:
    product = (int_product if int_product_wins() else float_product)(layer.weight)
    smooth = layer.smooth.float()

    def linear(x: Tensor) -> Tensor:
        codes, scale = quantize_rows(x * smooth)
        y = product(codes).mul_(layer.scale).mul_(scale)
        return y if layer.bias is None else y.add_(layer.bias)

    return linear


def int_product(weight: Tensor) -> Callable[[Tensor], Tensor]:
    return lambda codes: torch._int_mm(codes.to(torch.int8), weight).float()


def float_product(weight: Tensor) -> Callable[[Tensor], Tensor]:
    depth = 1024  # this many int8 products sum to at most 2^24, so float32 holds them exactly
    k_blocks = torch.split(weight.float(), depth)

    def product(codes: Tensor) -> Tensor:
        if len(k_blocks) == 1:
            return codes @ k_blocks[0]
        parts = [(a @ b).int() for a, b in zip(torch.split(codes, depth, 1), k_blocks, strict=True)]
        return functools.reduce(Tensor.add_, parts).float()

    return product


@functools.cache
def int_product_wins() -> bool:
    """Without int8 dot-product instructions, torch._int_mm may be a scalar loop or saturate."""
    weight = torch.randint(-127, 128, (1024, 1024), dtype=torch.int8).T
    codes = torch.randint(-127, 128, (16, 1024)).float()
    by_int, by_float = (functools.partial(f(weight), codes) for f in (int_product, float_product))
    int_time, float_time = (min(timeit.repeat(f, number=1)) for f in (by_int, by_float))
    return int_time < float_time and torch.equal(by_int(), by_float())


def quantize_rows(x: Tensor) -> tuple[Tensor, Tensor]:
    """Symmetric int8 codes, still as floats, and a column of scales."""
    scale = x.abs().amax(dim=-1, keepdim=True).mul_(1 / 127)
    return (x / scale.clamp(min=torch.finfo().tiny)).round_(), scale


def quantize_layers(layers: list[nn.Linear], peak: Tensor, alpha: float) -> Projection:
    """Join layers that share an input, moving its outliers into the weights (SmoothQuant)."""
    weight = torch.cat([layer.weight for layer in layers])
    weight_peak = weight.abs().amax(dim=0)
    smooth = weight_peak.clamp(min=1e-5) ** (1 - alpha) / peak.clamp(min=1e-5) ** alpha
    smooth = smooth.to(HALF)  # rounded first, so that the weights undo exactly what is applied
    codes, scale = quantize_rows(weight / smooth)
    bias = None
    if any(layer.bias is not None for layer in layers):
        bias = torch.cat([layer(torch.zeros(layer.in_features)) for layer in layers])
    return Projection(smooth, codes.to(torch.int8).T, scale.flatten(), bias)


def quantize_mlps(
    model: Any, mlps: Mapping[str, Any], windows: Tensor, alpha: float = ALPHA
) -> dict[str, tuple[Projection, Projection]]:
    """Calibrate on `windows` of tokens, and return each MLP's two projections."""
    peaks: dict[nn.Module, Tensor] = {}

    def observe(layer: nn.Module, inputs: tuple[Tensor, ...]) -> None:
        peak = inputs[0].flatten(0, -2).abs().amax(dim=0)
        peaks[layer] = torch.maximum(peaks.get(layer, peak), peak)

    hooks = [
        layer.register_forward_pre_hook(observe)
        for mlp in mlps.values()
        for layer in (mlp.gate_proj, mlp.down_proj)
    ]
    for window in windows:
        model(window[None], use_cache=False, logits_to_keep=1)
    for hook in hooks:
        hook.remove()
    return {
        name: (
            quantize_layers([mlp.gate_proj, mlp.up_proj], peaks[mlp.gate_proj], alpha),
            quantize_layers([mlp.down_proj], peaks[mlp.down_proj], alpha),
        )
        for name, mlp in mlps.items()
    }


def is_swiglu(module: Any) -> bool:
    """Judge by behaviour, since models with other activations use the same layer names."""
    layers: list[Any] = [getattr(module, f"{name}_proj", None) for name in ("gate", "up", "down")]
    if not all(isinstance(layer, nn.Linear) for layer in layers):
        return False
    gate, up, down = layers
    x = torch.linspace(-3, 3, gate.in_features).view(1, 1, -1)
    return torch.allclose(module(x), down(functional.silu(gate(x)) * up(x)))


def find_mlps(model: nn.Module) -> dict[str, nn.Module]:
    mlps = {name: module for name, module in model.named_modules() if is_swiglu(module)}
    if not mlps:
        raise ValueError(
            f"{type(model).__name__} has no MLP of the form down_proj(silu(gate_proj) * up_proj);"
            " choose a Llama-family model"
        )
    return mlps


def swap(model: nn.Module, mlps: Mapping[str, nn.Module]) -> None:
    for name, mlp in mlps.items():
        model.set_submodule(name, mlp)


def load_text(path: Path | None) -> str:
    """The file's text, or else the prose of the language reference that ships with Python."""
    if path is not None:
        try:
            return path.read_text(encoding="utf-8-sig")
        except (OSError, UnicodeError) as error:
            raise ValueError(f"cannot read {path} as UTF-8 text: {error}") from error
    paragraphs = (p for topic in topics.values() for p in topic.split("\n\n"))
    prose = (" ".join(p.split()) for p in paragraphs if p[:1].isupper() and p.endswith("."))
    # Topics quote one another, and a repeat could carry calibration text into the evaluation.
    return "\n\n".join(dict.fromkeys(prose))


def split_text(tokenizer: Any, text: str, tokens: int) -> tuple[Tensor, Tensor]:
    """Disjoint windows: some for calibration, then at least `tokens` tokens for evaluation."""
    needed = (CALIBRATION_WINDOWS + math.ceil(tokens / WINDOW)) * WINDOW
    ids = tokenizer.encode(text, add_special_tokens=False, verbose=False)
    if len(ids) < needed:
        raise ValueError(
            f"the text is too short: it has {len(ids)} tokens, and calibration and"
            f" --tokens {tokens} need {needed}"
        )
    start = tokenizer.encode("")  # the start token, for models that expect one
    windows = torch.tensor([start + ids[i : i + WINDOW] for i in range(0, needed, WINDOW)])
    return windows[:CALIBRATION_WINDOWS], windows[CALIBRATION_WINDOWS:]


def perplexity(model: Any, windows: Tensor) -> float:
    losses = (model(ids, labels=ids, use_cache=False).loss.item() for ids in windows[:, None])
    return math.exp(statistics.fmean(losses))


def tokens_per_second(model: Any, window: Tensor, steps: int = 16) -> tuple[float, float]:
    """The rates of reading a window, and of then decoding token by token."""
    times = [time.perf_counter()]

    def note_time(ids: Tensor, logits: Tensor) -> Tensor:
        times.append(time.perf_counter())
        return logits

    model.generate(
        window[None],
        attention_mask=torch.ones_like(window[None]),
        min_new_tokens=steps + 1,
        max_new_tokens=steps + 1,
        do_sample=False,
        logits_processor=[note_time],
    )
    return len(window) / (times[1] - times[0]), steps / (times[-1] - times[1])


def generate(model: Any, tokenizer: Any, prompt: str, tokens: int) -> str:
    if tokenizer.chat_template:
        chat = [{"role": "user", "content": prompt}]
        inputs = tokenizer.apply_chat_template(
            chat, add_generation_prompt=True, return_dict=True, return_tensors="pt"
        )
    else:
        inputs = tokenizer(prompt, return_token_type_ids=False, return_tensors="pt")
    ids = model.generate(**inputs, max_new_tokens=tokens, do_sample=False)
    return str(tokenizer.decode(ids[0, inputs["input_ids"].shape[1] :], skip_special_tokens=True))


def compare(
    model: Any, variants: Mapping[str, Mapping[str, nn.Module]], windows: Tensor
) -> dict[str, float]:
    """Print a row for each variant, and return the perplexities."""
    rates: dict[str, list[tuple[float, float]]] = {name: [] for name in variants}
    for _ in range(3):  # taking turns spreads a busy machine's noise evenly
        for name, mlps in variants.items():
            swap(model, mlps)
            rates[name].append(tokens_per_second(model, windows[0]))

    print("| MLPs          | Perplexity | Prefill tokens/s | Decode tokens/s |")
    print("|---------------|-----------:|-----------------:|----------------:|")
    scores = {}
    for name, mlps in variants.items():
        swap(model, mlps)
        scores[name] = perplexity(model, windows)
        prefill, decode = map(statistics.median, zip(*rates[name], strict=True))
        print(f"| {name:13} | {scores[name]:10.3f} | {prefill:16.1f} | {decode:15.1f} |")
    return scores


def parse_arguments(argv: list[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter
    )
    add = parser.add_argument
    add("model", nargs="?", default="HuggingFaceTB/SmolLM2-135M-Instruct", help="name or folder")
    add(
        "--format", action="append", choices=["w8a8", *FORMATS], help="in place of w8a8; repeatable"
    )
    add("--prompt", default="Why is the sky blue?", help="what to ask the model")
    add("--new-tokens", type=int, default=64, help="longest answer")
    add("--text", type=Path, metavar="FILE", help="UTF-8 text, in place of Python's reference")
    add("--tokens", type=int, default=4096, help="tokens on which to measure perplexity")
    add("--alpha", type=float, default=ALPHA, help="share of the outliers moved into the weights")
    add("--threads", type=int, default=torch.get_num_threads(), help="for PyTorch and Foothill")
    args = parser.parse_args(argv)
    if min(args.new_tokens, args.tokens, args.threads) < 1:
        parser.error("--new-tokens, --tokens and --threads must be positive")
    if not 0 <= args.alpha <= 1:
        parser.error("--alpha must be between 0 and 1")
    return args


@torch.inference_mode()
def main(argv: list[str] | None = None) -> None:
    args = parse_arguments(argv)
    torch.set_num_threads(args.threads)
    foothill.set_num_threads(args.threads)
    try:
        text = load_text(args.text)
        model = AutoModelForCausalLM.from_pretrained(args.model, dtype=torch.float32)
        mlps = find_mlps(model)
        tokenizer = AutoTokenizer.from_pretrained(args.model)
        calibration, evaluation = split_text(tokenizer, text, args.tokens)
    except (OSError, ValueError) as error:
        sys.exit(f"error: {error}")
    print(f"Model: {args.model}, {len(mlps)} MLPs")
    print(f"Instruction set: {foothill.get_isa()}, threads: {args.threads}")

    variants: dict[str, Mapping[str, nn.Module]] = {"float32": mlps}
    for format in args.format or ["w8a8"]:
        if format == "w8a8":
            quantized = quantize_mlps(model, mlps, calibration, args.alpha)
            for label, kind in ("Foothill", FoothillMlp), ("plain PyTorch", PlainMlp):
                variants[label] = {name: kind(*pair) for name, pair in quantized.items()}
        else:
            variants[format] = {name: LowBitMlp(mlp, format) for name, mlp in mlps.items()}
    print(f"\n> {args.prompt}\n")
    for name, replacements in variants.items():
        if name != "plain PyTorch":
            swap(model, replacements)
            print(f"{name}: {generate(model, tokenizer, args.prompt, args.new_tokens)}\n")

    scores = compare(model, variants, evaluation)
    if "Foothill" not in scores:
        return
    gap = abs(scores["Foothill"] / scores["plain PyTorch"] - 1)
    print(f"\nOn {len(evaluation) * WINDOW} tokens, the two W8A8 perplexities differ by {gap:.2%}.")
    if not gap <= TOLERANCE:  # NaN fails too
        sys.exit(f"error: Foothill and plain PyTorch should agree within {TOLERANCE:.0%}")


if __name__ == "__main__":
    main()
