"""A call of an operator, with its outputs by name."""

import dataclasses
from typing import Any

from foothill import _native
from foothill._dumps.stored import Array
from foothill._registry import Definition

# Tensors by name. A list's members are NAME.0, NAME.1 and so on.
Tensors = dict[str, Array]


def operand_of(name: str) -> str:
    return name.partition(".")[0]


@dataclasses.dataclass(frozen=True)
class Call:
    op: Definition
    arguments: dict[str, Any]  # every input and attribute, in the registry's order
    soc: str | None

    @property
    def on_950(self) -> bool:
        return (self.soc or "").lower().startswith(("ascend950", "ascend910_95"))

    def changed(self, **changes: Any) -> "Call":
        return dataclasses.replace(self, arguments=self.arguments | changes)

    def run(self) -> Tensors:
        result = _native.operators[self.op.name].run(tuple(self.arguments.values()), self.soc, None)
        tensors: Tensors = {}
        for output, value in zip(
            self.op.outputs, result if len(self.op.outputs) > 1 else [result], strict=True
        ):
            if output.arity == "list":
                tensors |= {f"{output.name}.{i}": member for i, member in enumerate(value)}
            elif value is not None:
                tensors[output.name] = value
        return tensors
