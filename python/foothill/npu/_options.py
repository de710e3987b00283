"""The options of `install`: their checks, and their form on a command line."""

import re
from typing import Any

MAX_DEVICES = 16  # as csrc/device.h has it

# `python -m foothill.npu` has these as --NAME, and pytest as --npu-NAME.
FLAGS: dict[str, dict[str, Any]] = {
    "soc": {"metavar": "SOC", "help": "the chip to stand in for, such as ascend910b"},
    "device": {"metavar": "DEVICE", "help": "where tensors live: cpu (default), cuda or cuda:N"},
    "poison": {"action": "store_true", "help": "mark what an NPU leaves unwritten"},
    "devices": {"type": int, "metavar": "N", "help": "how many npus there are (default: 1)"},
    "memory": {"metavar": "SIZE", "help": "the memory that each npu reports (default: 4GiB)"},
    "strict": {"action": "store_true", "help": "raise on calls that the chip is known to reject"},
}

_SIZE = re.compile(r"([0-9]{1,19}(?:\.[0-9]+)?) ?(?:([KMGT])(i?)B|B)?", re.IGNORECASE)


def given(namespace: object, prefix: str = "") -> dict[str, Any]:
    """Returns the arguments of `install` that a parsed command line has set."""
    values = {name: getattr(namespace, prefix + name) for name in FLAGS}
    return {name: v for name, v in values.items() if v is not None and v is not False}


def flag(name: str, value: object) -> bool:
    if not isinstance(value, bool):
        raise TypeError(f"install: {name} must be True or False, got {value!r}")
    return value


def device_count(devices: object) -> int:
    if not isinstance(devices, int) or isinstance(devices, bool):
        raise TypeError(f"install: devices must be an int, got {devices!r}")
    if not 1 <= devices <= MAX_DEVICES:
        raise ValueError(f"install: devices must be from 1 to {MAX_DEVICES}, got {devices}")
    return devices


def byte_count(memory: object) -> int:
    if not isinstance(memory, int | str) or isinstance(memory, bool):
        raise TypeError(f"install: memory must be an int or a str, got {memory!r}")
    if match := _SIZE.fullmatch(str(memory)):
        number, prefix, binary = match.groups()
        power = "KMGT".index(prefix.upper()) + 1 if prefix else 0
        count = int(float(number) * (1024 if binary else 1000) ** power)
        if 0 < count <= 2**50:
            return count
    raise ValueError(
        f"install: memory must be from 1 byte to 1024TiB, such as 2GiB or 500MB, got {memory!r}"
    )
