"""The operators of torch_npu, vllm-ascend and MindIE-SD, as translations into Foothill's."""

import torch

from foothill.npu._operators import (  # noqa: F401, as importing them declares their operators
    activation,
    codes,
    foreach,
    formats,
    matmul,
    quant,
    routing,
    scale_words,
    third_party,
)
from foothill.npu._operators.library import OPERATORS


def register() -> dict[str, object]:
    """Puts the operators in torch.ops, and returns what the torch_npu module has of them."""
    foreach.register()
    for operator in OPERATORS:
        operator.register()
    official = [operator.name for operator in OPERATORS if operator.namespace == "npu"]
    operators = {name: getattr(torch.ops.npu, name) for name in official}
    operators["npu_format_cast"] = formats.npu_format_cast
    return {**operators, **codes.OWN_CODES, "Format": codes.Format}
