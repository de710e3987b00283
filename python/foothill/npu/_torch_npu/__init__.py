"""The modules of torch_npu, and which of Foothill's names each of them has."""

from collections.abc import Mapping
from pathlib import Path
from types import ModuleType

import torch

from foothill.npu import _compile, _distributed, _operators
from foothill.npu._device import native
from foothill.npu._modules import provide, provide_placeholders, public_names
from foothill.npu._runtime import devices, graphs, memory, random, streams
from foothill.npu._testing import common_distributed, common_utils, testcase
from foothill.npu._torch_npu import (
    amp,
    combine,
    determinism,
    housekeeping,
    lacking,
    marks,
    metadata,
    optim,
    options,
    overflow,
    profiler,
    tensor_types,
)


def bind() -> None:
    """Makes every module importable, and puts real names back over any stubs."""
    version = {"__version__": metadata.VERSION}
    provide("torch_npu", version | _operators.register() | _some(housekeeping, "erase_stream"))
    provide("torch_npu.version", version)
    _bind_npu()

    provide("torch_npu._C", _some(housekeeping, "_weak_ref_tensor"))
    provide("torch_npu._C", _some(graphs, "_NPUTaskGroupHandle"))
    provide("torch_npu._C", _some(options, "_npu_getOption"))
    provide("torch_npu._C._distributed_c10d", _some(native, "ProcessGroupHCCL"))
    provide("torch_npu.distributed", _some(_distributed, "is_hccl_available"))
    provide("torch_npu.distributed", _some(torch.distributed, "is_available"))
    provide("torch_npu.op_plugin.atb._atb_ops", _some(housekeeping, "_register_atb_extensions"))
    provide("torch_npu.optim", _all(optim))
    provide("torch_npu.profiler", _all(profiler))
    provide("torch_npu.profiler.profiler", _all(profiler) | _some(profiler, "analyse"))
    provide("torch_npu.testing.common_distributed", _all(common_distributed))
    provide("torch_npu.testing.common_utils", _all(common_utils))
    provide("torch_npu.testing.testcase", _all(testcase))
    provide("torch_npu.utils", _all(combine))
    # Importing transfer_to_npu patches torch, so it is left for Python to find when it is asked.
    provide("torch_npu.contrib", {"__path__": [str(Path(__file__).with_name("contrib"))]})
    for module, contents in _compile.TORCHAIR.items():
        provide(module, contents)

    for module, advice in lacking.ADVICE.items():
        provide(module, {})
        provide_placeholders(module, advice)
        provide_placeholders(module.replace("torch_npu.npu", "torch.npu"), advice)


def _bind_npu() -> None:
    runtime = _all(devices, graphs, memory, random, streams)
    extras = _all(determinism, housekeeping, marks, options, overflow)
    _provide_npu("", runtime | extras | amp.AUTOCAST_STATE | tensor_types.TYPES)
    _provide_npu(".amp", _all(amp))
    _provide_npu(".amp.autocast_mode", _some(amp, "autocast", "custom_bwd", "custom_fwd"))
    _provide_npu(".amp.common", _some(amp, "amp_definitely_not_available"))
    _provide_npu(".amp.grad_scaler", _some(amp, "GradScaler", "OptState"))
    _provide_npu(".graphs", _all(graphs))
    _provide_npu(".memory", _all(memory))
    _provide_npu(".random", _all(random))
    _provide_npu(".streams", _some(streams, "Event", "Stream") | _some(graphs, "ExternalEvent"))
    _provide_npu(".utils", _all(devices, overflow, streams))
    _provide_npu(".utils", _some(overflow, "is_support_inf_nan", "npu_check_overflow"))


def _provide_npu(suffix: str, contents: Mapping[str, object]) -> None:
    provide(f"torch.npu{suffix}", contents)
    provide(f"torch_npu.npu{suffix}", contents, alias_of=f"torch.npu{suffix}")


def _all(*modules: ModuleType) -> dict[str, object]:
    return {name: value for module in modules for name, value in public_names(module).items()}


def _some(module: ModuleType, *names: str) -> dict[str, object]:
    return {name: getattr(module, name) for name in names}
