"""The operators' definitions, as the C++ registry holds them."""

import functools
import itertools
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple

from foothill import _native

# The dtypes allowed for each input and then each output. Any combination within a row is legal.
Row = tuple[tuple[str, ...], ...]


class Operand(NamedTuple):
    name: str
    arity: Literal["required", "optional", "list"]
    doc: str
    mutated: bool  # an input that is written in place
    dtype_attr: str | None = None  # the attribute that chooses an output's dtype
    in_place_of: str | None = None  # the input whose memory an output may take over


class Attribute(NamedTuple):
    name: str
    type: Literal["bool", "int", "float", "dtype", "choice", "ints"]
    default: bool | int | float | str | tuple[int, ...] | None  # None if it is absent or required
    choices: tuple[str, ...]
    since_version: int
    required: bool
    doc: str

    @property
    def is_dtype(self) -> bool:
        return self.type == "dtype"

    @property
    def optional(self) -> bool:
        """Whether a call may leave it absent, as None."""
        return self.default is None and not self.required


class Alias(NamedTuple):
    """The operator's name in another library, and the attributes that this name implies."""

    name: str
    presets: dict[str, Any]


class ChipResult(NamedTuple):
    """How a chip's version of a result compares with ours."""

    written: int  # it writes this many leading elements, and leaves the rest as they were
    exact: bool  # nothing is rounded, or only in one way that every device shares
    least_magnitude: float  # a cancellation gives it the rounding errors of a number of this size


class Profile(NamedTuple):
    rows: tuple[Row, ...]
    facts: list[str]


@dataclass(frozen=True)
class Definition:
    name: str
    cann_name: str
    summary: str
    description: str
    inputs: list[Operand]
    outputs: list[Operand]
    attributes: list[Attribute]
    exactness: Literal["same_bits", "bounded"]
    backends: Literal["cpu", "cpu_and_cuda", "composed"]
    torch_npu_names: list[Alias]
    aclnn_names: list[Alias]
    rows: tuple[Row, ...]  # with no chip named
    chips: dict[str, Profile]
    other_chips_unknown: bool
    format: str
    onnx_opsets: tuple[int, int] | None
    facts: list[str]

    @property
    def results(self) -> list[Operand]:
        """What a call writes: its outputs, and then the inputs that it mutates."""
        return [*self.outputs, *(operand for operand in self.inputs if operand.mutated)]

    def dtypes_of(self, name: str) -> set[str]:
        """Returns the dtypes that the named input or output may have with no chip named."""
        names = [operand.name for operand in self.inputs + self.outputs]
        return {dtype for row in self.rows for dtype in row[names.index(name)]}

    def values_from(self, arguments: Mapping[str, Any]) -> tuple[Any, ...]:
        """Orders named arguments for the native module. One tensor may stand for a list of one."""
        inputs = [arguments.get(operand.name) for operand in self.inputs]
        for i, operand in enumerate(self.inputs):
            is_lone = operand.name in arguments and not isinstance(inputs[i], (list, tuple))
            if operand.arity == "list" and is_lone:
                inputs[i] = [inputs[i]]
        return *inputs, *(arguments.get(a.name, a.default) for a in self.attributes)

    def split_outputs(self, returned: Any) -> list[Any]:
        """Lists a value for each output, from a call's None, lone output or tuple."""
        return [returned] if len(self.outputs) == 1 else list(returned or ())


def signatures(rows: tuple[Row, ...]) -> list[tuple[str, ...]]:
    """Lists every legal combination of dtypes."""
    return [signature for row in rows for signature in itertools.product(*row)]


def _read(operator: _native.Operator) -> Definition:
    fields = operator.describe()
    fields["inputs"] = [Operand(*entry) for entry in fields["inputs"]]
    fields["outputs"] = [Operand(*entry) for entry in fields["outputs"]]
    fields["attributes"] = [Attribute(*entry) for entry in fields["attributes"]]
    for names in "torch_npu_names", "aclnn_names":
        fields[names] = [Alias(*entry) for entry in fields[names]]
    fields["chips"] = {chip: Profile(*entry) for chip, entry in fields["chips"].items()}
    return Definition(**fields)


@functools.cache
def definitions() -> dict[str, Definition]:
    return {name: _read(operator) for name, operator in _native.operators.items()}


def find(name: str) -> Definition:
    """Finds an operator by its name here, in CANN, torch_npu or aclnn, in any letter case.

    Of the matmuls that share a name in torch_npu, this gives the int8 one, which comes first.
    """
    bare = re.sub(r"^(torch_npu|torch(\.ops\.(npu|mindiesd|foothill))?|foothill)\.", "", str(name))
    # CANN's name for a later version of an operator is that of aclnn, without the prefix.
    for spelling, op in itertools.product([bare, f"aclnn{bare}"], definitions().values()):
        own = Alias(op.name, {}), Alias(op.cann_name, {})
        for alias, presets in (*own, *op.torch_npu_names, *op.aclnn_names):
            if alias.lower() == spelling.lower():
                preset = [a._replace(default=presets.get(a.name, a.default)) for a in op.attributes]
                return replace(op, attributes=preset) if presets else op
    raise ValueError(f"op must be one of {', '.join(sorted(definitions()))}, got {name!r}")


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


def chip_results(op: str, values: tuple[object, ...], soc: str | None) -> list[ChipResult]:
    """Says how a chip's version of each of Definition.results compares, for a call on the CPU."""
    return [ChipResult(*entry) for entry in _native.operators[op].chip_results(values, soc)]
