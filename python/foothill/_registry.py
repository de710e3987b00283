"""The operators' definitions, as the C++ registry holds them."""

import functools
import itertools
import re
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple

from foothill import _native

# The dtypes allowed for each input and then each output. Any combination within a row is legal.
Row = tuple[tuple[str, ...], ...]


class Operand(NamedTuple):
    name: str
    arity: Literal["required", "optional", "list"]


class Attribute(NamedTuple):
    name: str
    default: bool | int | float | str
    choices: tuple[str, ...]
    since_version: int
    required: bool  # the default then only gives the type
    is_dtype: bool


class Profile(NamedTuple):
    rows: tuple[Row, ...]
    facts: list[str]


@dataclass(frozen=True)
class Definition:
    name: str
    cann_name: str
    summary: str
    inputs: list[Operand]
    outputs: list[Operand]
    attributes: list[Attribute]
    rows: tuple[Row, ...]  # with no chip named
    chips: dict[str, Profile]
    other_chips_unknown: bool
    format: str
    onnx_opsets: tuple[int, int] | None
    facts: list[str]


def signatures(rows: tuple[Row, ...]) -> list[tuple[str, ...]]:
    """Every legal combination of dtypes."""
    return [signature for row in rows for signature in itertools.product(*row)]


def _read(operator: _native.Operator) -> Definition:
    fields = operator.describe()
    fields["inputs"] = [Operand(*entry) for entry in fields["inputs"]]
    fields["outputs"] = [Operand(*entry) for entry in fields["outputs"]]
    fields["attributes"] = [Attribute(*entry) for entry in fields["attributes"]]
    fields["chips"] = {chip: Profile(*entry) for chip, entry in fields["chips"].items()}
    return Definition(**fields)


@functools.cache
def definitions() -> dict[str, Definition]:
    return {name: _read(operator) for name, operator in _native.operators.items()}


# Names in torch, torch_npu and aclnn. Some that look alike are other operators:
# npu_moe_init_routing is not npu_moe_init_routing_v2, nor aclnnAscendQuant the node AscendQuant.
_OTHER_NAMES = {
    "dequant_swiglu_quant": r"npu_dequant_swiglu_quant|aclnnDequantSwigluQuant(V2)?",
    "dynamic_quant": r"npu_dynamic_quant(_asymmetric)?|aclnnDynamicQuant(V[234])?",
    "foreach_expm1": r"_foreach_expm1_?|aclnnForeachExpm1",
    "grouped_matmul": r"npu_grouped_matmul|aclnnGroupedMatmul(V[2-5]|WeightNz)?",
    "la_preprocess": r"aclnnLaPreprocess",
    "moe_init_routing": r"npu_moe_init_routing_v2|aclnnMoeInitRoutingV3",
    "moe_token_unpermute": r"npu_moe_token_unpermute|aclnnMoeTokenUnpermute",
    "quant_matmul": r"npu_quant_matmul|aclnnQuantMatmul(V[345]|WeightNz)",
    "quantize": r"npu_quantize|aclnnQuantize",
    "swiglu": r"npu_swiglu|aclnnSwiGlu",
}


def find(name: str) -> Definition:
    """By its name here, in CANN, torch_npu or aclnn, in any letter case."""
    bare = re.sub(r"^(torch_npu|torch(\.ops\.(npu|mindiesd|foothill))?|foothill)\.", "", str(name))
    for op in definitions().values():
        names = f"{op.name}|{op.cann_name}|{_OTHER_NAMES.get(op.name, op.name)}"
        if not re.fullmatch(names, bare, re.IGNORECASE):
            continue
        if not bare.lower().endswith("_asymmetric"):
            return op
        preset = (
            a._replace(default=False) if a.name == "is_symmetrical" else a for a in op.attributes
        )
        return replace(op, attributes=list(preset))
    raise ValueError(f"op must be one of {', '.join(definitions())}, got {name!r}")


def _evaluate(kind: str, a: Any, b: Any) -> Any:
    import torch  # whose symbols these are

    if kind == "lesser":
        return torch.sym_min(a, b)
    if kind == "rounded_up":
        return (a + b - 1) // b * b
    if kind in ("sum", "difference"):
        return a + b if kind == "sum" else a - b
    return a * b if kind == "product" else a // b


def infer(
    op: str, values: tuple[object, ...], soc: str | None
) -> list[list[tuple[str, tuple[Any, ...]]]]:
    """Checks a call of TensorSpecs, and gives the dtype and the shape of each output's tensors.

    Dimensions may be torch.SymInt. They pass every check, and so add no guard.
    """
    return [list(output) for output in _native.operators[op].infer(values, soc, _evaluate)]
