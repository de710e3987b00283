"""The operators of torch_npu, vllm-ascend and MindIE-SD, as translations into Foothill's."""

import torch

from foothill.npu._operators import (  # noqa: F401, as importing them declares their operators
    activation,
    attention_atb,
    attention_fusion,
    attention_inference,
    attention_laser,
    block_quant,
    cache,
    casts,
    dtype_codes,
    encoded_scales,
    flat_quant,
    float_matmul,
    foreach,
    formats,
    gating,
    grouped_matmul,
    low_bit_matmul,
    matmul,
    norm,
    permute,
    quant,
    rotary,
    routing,
    sampling,
    swiglu_block_quant,
    swiglu_quant,
    third_party,
)
from foothill.npu._operators.translation import OPERATORS


def register() -> dict[str, object]:
    """Puts the operators in torch.ops, and returns what the torch_npu module has of them."""
    foreach.register()
    for operator in OPERATORS:
        operator.register()
    official = (each for each in OPERATORS if each.namespace in ("npu", "atb"))
    operators = {op.name: getattr(getattr(torch.ops, op.namespace), op.name) for op in official}
    return {
        **operators,
        **cache.register(),
        **formats.register(),
        **rotary.register(),
        **dtype_codes.OWN_CODES,
        "Format": dtype_codes.Format,
    }
