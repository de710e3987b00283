"""What `install` was asked for."""

from dataclasses import dataclass, field

import torch


@dataclass(slots=True)
class Settings:
    soc: str = "ascend910b"  # a family, as foothill._native.chips spells it
    device: torch.device = field(default_factory=lambda: torch.device("cpu"))
    poison: bool = False
    devices: int = 1
    memory: int = 4 << 30  # bytes, of each device
    strict: bool = False


settings = Settings()
