"""A stand-in for torch_npu, so that code written for an Ascend NPU runs with real numbers."""

import json
import os
import sys
from typing import TYPE_CHECKING

from foothill.npu import _chips, _modules, _options
from foothill_autoload import VARIABLE

if TYPE_CHECKING:
    import torch

__all__ = ["install"]


def install(
    soc: str = "ascend910b",
    device: "str | torch.device | None" = None,
    poison: bool = False,
    *,
    devices: int = 1,
    memory: int | str = "4GiB",
    strict: bool = False,
) -> None:
    """Makes `import torch_npu`, `torch.npu` and the "npu" device work here and in child processes.

    The first call with a new build of torch compiles the device. It may be called again, to change
    any argument but `device`, or to put real operators back over stubs.

    Args:
        soc: the chip to act as. Operators reject the arguments that it rejects.
        device: where npu tensors really live: "cpu", "cuda" or "cuda:N". The first call settles it,
            and takes None for the CPU.
        poison: fill what an NPU leaves unwritten with NaN or a marker, and not with zeros.
        devices: how many npus there are, up to 16.
        memory: what each npu reports as its total: bytes, or text such as "2GiB".
        strict: raise an error, and not a SocWarning, for a call that is known to fail on the chip,
            and for allocating more than `memory`.

    Raises:
        RuntimeError: torch_npu is installed, torch is too old or has another added device, or the
            device cannot be compiled.
    """
    options = {
        "soc": _chips.family_of(soc),
        "poison": _options.flag("poison", poison),
        "devices": _options.device_count(devices),
        "memory": _options.byte_count(memory),
        "strict": _options.flag("strict", strict),
    }
    _modules.refuse_to_shadow()  # before torch is imported, since torch would load it
    _import_torch()

    from foothill.npu import _backend

    backing = _backend.install(device, **options)  # type: ignore[arg-type]
    os.environ[VARIABLE] = json.dumps({**options, "device": str(backing)})


def _import_torch() -> None:
    """What this process inherited is hidden meanwhile, so that torch does not install that."""
    if "torch" not in sys.modules:
        inherited = {VARIABLE: os.environ.pop(VARIABLE)} if VARIABLE in os.environ else {}
        try:
            __import__("torch")
        finally:
            os.environ.update(inherited)
    if (version := sys.modules["torch"].__version__) < "2.10.0.dev0":
        raise RuntimeError(f"install: torch must be 2.10 or later, got {version}")
