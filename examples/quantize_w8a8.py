"""Quantize a model's linear layers to W8A8, as a checkpoint that vllm-ascend can serve.

Weights become int8 with a scale for each output channel. Activations are quantized for each token
as the model runs, so no calibration is needed. The files have the layout of Huawei's ModelSlim.
"""

import argparse
import json
import re
import tempfile
from pathlib import Path

import torch
from safetensors.torch import load_file, save_file
from torch import Tensor
from transformers import AutoModelForCausalLM, AutoTokenizer, PreTrainedModel

import foothill

SCHEME = "W8A8_DYNAMIC"
# Embeddings, norms, routers and the output head stay in bfloat16.
LINEAR = re.compile(r".*\.(q|k|v|o|gate|up|down)_proj\.weight")


def quantize(name: str, weight: Tensor) -> dict[str, Tensor]:
    """Returns the tensors that take the place of an [N, K] weight."""
    codes, scale, _ = foothill.dynamic_quant(weight)
    scale = scale.to(weight.dtype)[:, None]
    return {name: codes, f"{name}_scale": scale, f"{name}_offset": torch.zeros_like(scale)}


def save_w8a8(model: PreTrainedModel, folder: Path) -> None:
    """The model is saved first, since only there do its tensors have their usual names."""
    with tempfile.TemporaryDirectory() as plain:
        model.save_pretrained(plain)
        files = sorted(Path(plain).glob("*.safetensors"))
        floats = {name: x.bfloat16() for file in files for name, x in load_file(file).items()}
    if not any(map(LINEAR.fullmatch, floats)):
        raise ValueError(
            f"{type(model).__name__} has no layers such as q_proj; choose a Llama or Qwen"
        )

    tensors: dict[str, Tensor] = {}
    schemes = {"model_quant_type": SCHEME, "version": "1.0.0", "lm_head.weight": "FLOAT"}
    for name, weight in floats.items():
        is_linear = LINEAR.fullmatch(name)
        parts = quantize(name, weight) if is_linear else {name: weight}
        tensors |= parts
        schemes |= dict.fromkeys(parts, SCHEME if is_linear else "FLOAT")

    model.config.save_pretrained(folder)
    save_file(tensors, folder / "quant_model_weights.safetensors")
    (folder / "quant_model_description.json").write_text(json.dumps(schemes, indent=1))


def convert(name: str, folder: Path) -> None:
    tokenizer = AutoTokenizer.from_pretrained(name)
    save_w8a8(AutoModelForCausalLM.from_pretrained(name, dtype=torch.bfloat16), folder)
    tokenizer.save_pretrained(folder)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", help="a Llama or Qwen model, by name or folder")
    parser.add_argument("folder", type=Path, help="where to write the checkpoint")
    args = parser.parse_args()
    try:
        convert(args.model, args.folder)
    except (OSError, ValueError) as error:
        parser.exit(1, f"error: {error}\n")


if __name__ == "__main__":
    main()
