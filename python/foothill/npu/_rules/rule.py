"""The form of a rule: which operands of which operators a chip refuses, and who says so."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass

from torch import Tensor

from foothill.npu._chips import CHIPS

Operands = Mapping[str, Tensor | list[Tensor]]

# Returns what is wrong with a tensor, in words that follow its name, or None.
Test = Callable[[Tensor], str | None]

EVERY = "*"

THE_310P = ("ascend310p",)
THE_910S = "ascend910b", "ascend910_93"
THE_950 = ("ascend950",)


@dataclass(frozen=True, kw_only=True)
class Rule:
    namespace: str = "aten"
    operators: str  # names with spaces between, each of which stands for its in-place form too
    but: str = ""  # the exceptions to EVERY
    operands: str = EVERY  # by their names in the schema. Those on the host always pass.
    test: Test
    when: Callable[[Operands], bool] = lambda operands: True
    chips: Collection[str] = tuple(CHIPS)
    source: str  # as docs/chip_rules.md cites it

    def covers(self, op: str, soc: str) -> bool:
        namespace, _, name = op.removesuffix("_").partition("::")
        return (
            soc in self.chips
            and namespace == self.namespace
            and _is_among(name, self.operators)
            and not _is_among(name, self.but)
        )

    def fault(self, operands: Operands) -> str | None:
        """Describes the first operand that breaks the rule."""
        for name in operands:
            if _is_among(name, self.operands):
                for tensor in members(operands, name):
                    if is_on_npu(tensor) and (fault := self.test(tensor)) and self.when(operands):
                        return f"{name} {fault}"
        return None


def members(operands: Operands, name: str) -> list[Tensor]:
    value = operands.get(name, [])
    return [value] if isinstance(value, Tensor) else value


def is_on_npu(tensor: Tensor) -> bool:
    return tensor.device.type == "npu"


def _is_among(name: str, names: str) -> bool:
    return names == EVERY or name in names.split()
