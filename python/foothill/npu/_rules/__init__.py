"""What a chip refuses of the calls that reach the device."""

from torch import Tensor


def review(op: str, operands: dict[str, Tensor | list[Tensor]]) -> bool:
    return True
