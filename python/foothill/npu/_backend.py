"""Registers the npu device with torch, once, and binds torch_npu's names, as often as asked."""

import functools
from typing import Any

import torch

from foothill import _native
from foothill.npu import (
    _aten,
    _autocast,
    _clients,
    _compile,
    _distributed,
    _host,
    _modules,
    _rules,
    _torch_npu,
)
from foothill.npu._device import native
from foothill.npu._settings import settings


def install(
    device: str | torch.device | None,
    soc: str,
    poison: bool,
    devices: int,
    memory: int,
    strict: bool,
) -> torch.device:
    """Returns the backing device."""
    backing = settings.device if device is None else _backing_device(device)
    if _register.cache_info().currsize and backing != settings.device:
        raise ValueError(f"install: device must stay {settings.device}, got {backing}")
    if (name := torch._C._get_privateuse1_backend_name()) not in ("privateuseone", "npu"):
        raise RuntimeError(f"install: torch has room for one added device, and {name} has it")

    if backing.type == "cuda":
        torch.cuda.init()
    settings.soc, settings.device, settings.poison = soc, backing, poison
    settings.devices, settings.memory, settings.strict = devices, memory, strict
    native.configure(backing, devices, memory, poison, strict)
    for owner, contents in _register().items():
        _modules.fill(owner, contents)
    _torch_npu.bind()
    _clients.register()
    return backing


def _backing_device(device: str | torch.device) -> torch.device:
    kind, colon, index = str(device).partition(":")
    if kind == "cpu" and not colon:
        return torch.device("cpu")
    if kind != "cuda" or (colon and not index.isdecimal()):
        raise ValueError(f"install: device must be cpu, cuda or cuda:N, got {device!r}")
    if not _native.built_with_cuda():
        raise ValueError(f"install: device is {device}, but Foothill was built without CUDA")
    if int(index or 0) >= (count := torch.cuda.device_count()):
        raise ValueError(f"install: device is {device}, but torch sees {count} GPUs")
    return torch.device("cuda", int(index or 0))


@functools.cache
def _register() -> dict[type, dict[str, Any]]:
    """Returns the methods that torch generates for the device, which a stub may later replace."""
    torch.utils.rename_privateuse1_backend("npu")
    native.register_backend()
    _aten.register()
    _autocast.register()
    _compile.register()
    _distributed.register()
    _host.register()
    _rules.register()
    _torch_npu.metadata.register()
    # Kernels are synchronous, so autograd's device threads would only add a handover to each pass.
    torch._C._set_multithreading_enabled(False)

    owners = torch.Tensor, torch.nn.Module, torch.nn.utils.rnn.PackedSequence
    generated = "npu", "is_npu"
    for owner in owners:
        for name in vars(owner).keys() & generated:
            delattr(owner, name)  # torch refuses to generate over a stub
    torch.utils.generate_methods_for_privateuse1_backend(for_storage=True)
    lazy: Any = torch.nn.UninitializedParameter  # It allows only the methods on a list.
    lazy._allowed_methods.append(vars(torch.Tensor)["npu"])
    return {o: {name: vars(o)[name] for name in vars(o).keys() & generated} for o in owners}
