"""A call of an operator, with its results by name."""

import copy
import dataclasses
import functools
from typing import Any

from foothill import _native, _registry
from foothill._dumps.stored import Array
from foothill._registry import ChipResult, Definition, Operand

# Tensors by name. A list's members are NAME.0, NAME.1 and so on.
Tensors = dict[str, Array]


def operand_of(name: str) -> str:
    return name.partition(".")[0]


def results_of(op: Definition) -> list[Operand]:
    """Lists what a call writes. What a mutated input NAME holds afterwards is updated_NAME."""
    return [
        each._replace(name=f"updated_{each.name}", doc=f"{each.name} after the call.")
        if each.mutated
        else each
        for each in op.results
    ]


@dataclasses.dataclass(frozen=True)
class Call:
    op: Definition
    arguments: dict[str, Any]  # every input and attribute, in the registry's order
    soc: str | None

    @property
    def on_950(self) -> bool:
        return (self.soc or "").lower().startswith(("ascend950", "ascend910_95"))

    @property
    def asked_dtype(self) -> str | None:
        """The dtype that an attribute chooses for the results, if one does."""
        for name in (each.dtype_attr for each in self.op.outputs):
            if name is not None and self.arguments[name] is not None:
                return _native.dtype_name(self.arguments[name], name)
        return None

    def changed(self, **changes: Any) -> "Call":
        return dataclasses.replace(self, arguments=self.arguments | changes)

    def run(self) -> Tensors:
        """Returns the results that the call makes. It mutates copies, and never its arguments."""
        copies = {
            x.name: copy.deepcopy(self.arguments[x.name]) for x in self.op.inputs if x.mutated
        }
        values = tuple((self.arguments | copies).values())
        returned = _native.operators[self.op.name].run(values, self.soc, None)
        results = [*self.op.split_outputs(returned), *copies.values()]
        tensors: Tensors = {}
        for operand, value in zip(results_of(self.op), results, strict=True):
            if operand.arity == "list":
                tensors |= {f"{operand.name}.{i}": member for i, member in enumerate(value)}
            elif value is not None:
                tensors[operand.name] = value
        return tensors

    def chip_result(self, name: str) -> ChipResult:
        """Says how a chip's version of the named result compares with ours."""
        return self._chip_results[operand_of(name)]

    @functools.cached_property
    def _chip_results(self) -> dict[str, ChipResult]:
        found = _registry.chip_results(self.op.name, tuple(self.arguments.values()), self.soc)
        return dict(zip((each.name for each in results_of(self.op)), found, strict=True))
