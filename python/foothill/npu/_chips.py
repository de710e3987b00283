"""The chips that torch_npu runs on, and how each introduces itself."""

from typing import NamedTuple


class Chip(NamedTuple):
    device_name: str
    soc_version: int


CHIPS = {
    "ascend310p": Chip("Ascend310P1", 200),
    "ascend910b": Chip("Ascend910B1", 220),
    "ascend910_93": Chip("Ascend910_9391", 250),
    "ascend950": Chip("Ascend950", 260),
}


def family_of(soc: str) -> str:
    """Returns a chip's family. A device's name, such as Ascend910B4, stands for its family."""
    if not isinstance(soc, str):
        raise TypeError(f"install: soc must be a str, got {soc!r}")
    name = soc.lower().replace("ascend910_95", "ascend950")
    for family in CHIPS:
        if name.startswith(family):
            return family
    raise ValueError(f"install: soc must be one of {', '.join(CHIPS)}, got {soc!r}")
