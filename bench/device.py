"""What the npu device adds to a call, against the same call on CPU tensors."""

import copy
from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor

import foothill
import foothill.npu

from .buffers import integers, normal
from .cases import Case, Work

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"


def on_both(label: str, function: Callable[[Tensor], Any], x: Tensor) -> Work:
    foothill.npu.install()
    rivals: dict[str, Callable[[], Any]] = {"CPU tensors": partial(function, x)}
    return Work(label, [x], partial(function, x.to("npu")), function, rivals, norm_error=1e-6)


def npu_add(columns: int) -> Work:
    return on_both(f"`x + x`, fp32 [3,{columns}]", lambda x: x + x, normal(3, columns))


def npu_view(columns: int) -> Work:
    return on_both(f"`x.t()`, fp32 [3,{columns}]", Tensor.t, normal(3, columns))


def npu_dynamic_quant(columns: int) -> Work:
    foothill.npu.install()
    import torch_npu

    x = normal(1, columns, dtype=torch.bfloat16)
    return Work(
        f"npu_dynamic_quant, bf16 [1,{columns}]",
        [x],
        partial(torch_npu.npu_dynamic_quant, x.to("npu")),
        foothill.dynamic_quant,
        {"foothill.dynamic_quant": partial(foothill.dynamic_quant, x)},
    )


def npu_fractal_nz(tokens: int) -> Work:
    """Goes through so many weights that each comes from memory, as in a model."""
    foothill.npu.install()
    import torch_npu

    torch.npu.config.allow_internal_format = True  # type: ignore[attr-defined]
    x, scale = integers(128, tokens, 2048, dtype=torch.int8), torch.ones(4096)
    weights = [integers(128, 2048, 4096, dtype=torch.int8) for _ in range(24)]
    packed = list(map(foothill.pack_weight, weights))
    cast = [torch_npu.npu_format_cast(w.to("npu"), torch_npu.Format.FRACTAL_NZ) for w in weights]
    on_npu = partial(torch_npu.npu_quant_matmul, x.to("npu"), scale=scale.to("npu"))

    def with_packed() -> list[Tensor]:
        return [foothill.quant_matmul(x, w, scale=scale, output_dtype="bfloat16") for w in packed]

    return Work(
        f"npu_quant_matmul, int8 [{tokens},2048] by 24 FRACTAL_NZ [2048,4096]",
        [],
        lambda: [on_npu(w, output_dtype=torch.bfloat16) for w in cast],
        with_packed,
        {"quant_matmul, packed": with_packed},
    )


def npu_decode(context: int) -> Work:
    foothill.npu.install()
    from transformers import AutoModelForCausalLM, DynamicCache

    def decoder(model: Any) -> Callable[[], Tensor]:
        """Returns the step that follows `context` tokens, which can be taken again and again."""
        tokens = torch.arange(context + 1, device=model.device)[None]
        cache = DynamicCache()
        model(tokens[:, :-1], cache=cache)

        def step() -> Tensor:
            logits: Tensor = model(tokens[:, -1:], cache=cache).logits
            cache.crop(-1)
            return logits.float()

        return step

    model: Any = AutoModelForCausalLM.from_pretrained(MODEL, dtype=torch.bfloat16)
    on_npu, on_cpu = decoder(copy.deepcopy(model).to("npu")), decoder(model)
    label = f"SmolLM2-135M in transformers, bf16, a token after {context}"
    return Work(label, [], on_npu, on_cpu, {"CPU tensors": on_cpu}, norm_error=1e-6)


CLOSE_TO_THE_CPU = [
    Case(npu_add, 4, 2),
    Case(npu_view, 4, 1.5),
    Case(npu_dynamic_quant, 7168, 3),
    Case(npu_decode, 64, 1.25),
]

CLOSE_TO_PACKED = [Case(npu_fractal_nz, tokens, 1.1) for tokens in (1, 16, 64)]
