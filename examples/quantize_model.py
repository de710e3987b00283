"""Quantize a model's linear layers, as a checkpoint that vllm-ascend can serve.

Weights are rounded to the nearest value, and activations are quantized as the model runs, so no
calibration is needed. The files have the layout of Huawei's ModelSlim.
"""

import argparse
import json
import math
import re
import tempfile
from pathlib import Path

import torch
from safetensors.torch import load_file, save_file
from torch import Tensor
from transformers import AutoModelForCausalLM, AutoTokenizer, PreTrainedModel

import foothill

# Embeddings, norms, routers and the output head stay in bfloat16.
LINEAR = re.compile(r".*\.(q|k|v|o|gate|up|down)_proj\.weight")
SCHEMES = {"w8a8": "W8A8_DYNAMIC", "w8a16": "W8A16", "w4a8": "W4A8_DYNAMIC", "mxfp8": "W8A8_MXFP8"}
INT4_GROUP, MX_BLOCK = 64, 32


def to_int8(weight: Tensor) -> dict[str, Tensor]:
    """Gives each row of an [N, K] weight a scale."""
    values, scale, _ = foothill.dynamic_quant(weight)
    scale = scale.to(weight.dtype)[:, None]
    return {"weight": values, "weight_scale": scale, "weight_offset": torch.zeros_like(scale)}


def to_int4(weight: Tensor, group_size: int, splits_k: bool) -> dict[str, Tensor]:
    """Gives a scale to each row, or to each `group_size` of its values. Two rows share a byte."""
    groups = weight.float().unflatten(1, (-1, group_size or weight.shape[1]))
    scale = (groups.abs().amax(dim=2, keepdim=True) / 7).clamp(min=1e-20).bfloat16().float()
    values = (groups / scale).round()
    packed = foothill.pack_int4(values.flatten(1).int().T).view(torch.int8).T.contiguous()
    parts = {"weight": packed, "weight_scale": scale[:, 0].contiguous()}
    if group_size:  # vllm-ascend multiplies the two scales.
        parts["weight_scale"] = torch.ones(len(weight), 1)
        parts["weight_scale_second"] = scale[..., 0]
        parts["weight_offset_second"] = torch.zeros_like(scale[..., 0])
    parts["weight_offset"] = torch.zeros(len(weight), 1)
    # A chip multiplies x - 8, and this makes up for it. It has 16 parts if ranks may divide K.
    exact = (values * scale).view(len(weight), 16 if splits_k else 1, -1)
    return parts | {"scale_bias": 8 * exact.sum(dim=2)}


def to_mxfp8(weight: Tensor) -> dict[str, Tensor]:
    values, scale = foothill.dynamic_mx_quant(weight, dst_type="float8_e4m3fn")
    blocks = math.ceil(weight.shape[1] / MX_BLOCK)
    return {"weight": values, "weight_scale": scale.flatten(1)[:, :blocks].contiguous()}


def quantize(name: str, weight: Tensor, format: str, group_size: int) -> dict[str, Tensor]:
    """Returns the tensors that take the place of a layer's weight."""
    if format == "w4a8":
        if weight.shape[1] % INT4_GROUP:
            raise ValueError(f"w4a8 needs a multiple of {INT4_GROUP} inputs, which {name} lacks")
        parts = to_int4(weight, group_size, name.endswith(("o_proj.weight", "down_proj.weight")))
    else:
        parts = to_mxfp8(weight) if format == "mxfp8" else to_int8(weight)
    return {name.removesuffix("weight") + part: tensor for part, tensor in parts.items()}


def save_quantized(model: PreTrainedModel, folder: Path, format: str) -> None:
    """The model is saved first, since only there do its tensors have their usual names."""
    with tempfile.TemporaryDirectory() as plain:
        model.save_pretrained(plain)
        files = sorted(Path(plain).glob("*.safetensors"))
        floats = {name: x.bfloat16() for file in files for name, x in load_file(file).items()}
    if not any(map(LINEAR.fullmatch, floats)):
        raise ValueError(
            f"{type(model).__name__} has no layers such as q_proj; choose a Llama or Qwen"
        )

    has_experts = any(".experts." in name for name in floats)
    if format == "w8a16" and has_experts:
        raise ValueError("vllm-ascend has no w8a16 for experts")
    if format == "w4a8" and any(name.endswith("_proj.bias") for name in floats):
        raise ValueError("vllm-ascend's w4a8 layers ignore a bias, and this model has some")
    # In w4a8, experts have a scale per channel, and the layers beside them must then be w8a8.
    group_size = MX_BLOCK if format == "mxfp8" else 0 if has_experts else INT4_GROUP
    tensors: dict[str, Tensor] = {}
    schemes = {"model_quant_type": SCHEMES[format], "version": "1.0.0", "group_size": group_size}
    schemes["lm_head.weight"] = "FLOAT"
    for name, weight in floats.items():
        parts, scheme = {name: weight}, "FLOAT"
        if LINEAR.fullmatch(name):
            own = "w8a8" if format == "w4a8" and has_experts and ".experts." not in name else format
            parts, scheme = quantize(name, weight, own, group_size), SCHEMES[own]
        tensors |= parts
        schemes |= dict.fromkeys(parts, scheme)

    model.config.save_pretrained(folder)
    save_file(tensors, folder / "quant_model_weights.safetensors")
    (folder / "quant_model_description.json").write_text(json.dumps(schemes, indent=1))


def convert(name: str, folder: Path, format: str) -> None:
    tokenizer = AutoTokenizer.from_pretrained(name)
    save_quantized(AutoModelForCausalLM.from_pretrained(name, dtype=torch.bfloat16), folder, format)
    tokenizer.save_pretrained(folder)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", help="a Llama or Qwen model, by name or folder")
    parser.add_argument("folder", type=Path, help="where to write the checkpoint")
    parser.add_argument("--format", choices=SCHEMES, default="w8a8", help="default: w8a8")
    args = parser.parse_args()
    try:
        convert(args.model, args.folder, args.format)
    except (OSError, ValueError) as error:
        parser.exit(1, f"error: {error}\n")


if __name__ == "__main__":
    main()
