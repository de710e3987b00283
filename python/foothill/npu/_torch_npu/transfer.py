"""What transfer_to_npu does to torch, for the rest of the process.

Only what torch_npu redirects is redirected, so that a call that it misses also fails here.
"""

import functools
import re
import sys
from collections.abc import Callable
from types import ModuleType
from typing import Any

import torch
import torch.distributed as dist
from torch.nn.parameter import UninitializedTensorMixin  # type: ignore[attr-defined]
from torch.utils import _device, _triton

from foothill.npu._modules import fill
from foothill.npu._settings import settings
from foothill.npu._torch_npu import lacking, profiler

_FUNCTIONS = """
    arange as_tensor bartlett_window blackman_window empty empty_like empty_strided eye from_file
    full full_like get_device_module hamming_window hann_window kaiser_window linspace load logspace
    normal ones ones_like rand rand_like randint randint_like randn randn_like randperm range
    scalar_tensor set_default_device sparse_compressed_tensor sparse_coo_tensor sparse_csr_tensor
    tensor tril_indices triu_indices zeros zeros_like"""
_METHODS = "new_empty new_empty_strided new_full new_ones new_tensor new_zeros pin_memory to"
_CUDA_FUNCTIONS = """
    caching_allocator_alloc can_device_access_peer current_stream default_stream
    get_device_capability get_device_name get_device_properties max_memory_allocated
    max_memory_reserved mem_get_info memory_allocated memory_reserved memory_stats memory_summary
    reset_max_memory_allocated reset_max_memory_cached reset_peak_memory_stats set_device
    set_per_process_memory_fraction synchronize"""


@functools.cache
def redirect_cuda() -> None:
    if settings.device.type == "cuda":
        raise RuntimeError(
            "transfer_to_npu: Foothill itself needs torch.cuda while npu tensors live on "
            f'{settings.device}. Install it with device="cpu".'
        )
    _redirect_tensors()
    _redirect_torch_cuda()
    if dist.is_available():
        _redirect_distributed()

    fill(torch.profiler, {"profile": profiler.profile, "schedule": profiler.schedule})
    torch.profiler.tensorboard_trace_handler = profiler.tensorboard_trace_handler  # type: ignore[assignment]
    # Compiled code would go round the redirection.
    fill(torch.jit, {"script": _unchanged, "script_method": _unchanged})
    fill(_triton, {"has_triton_package": lambda: False})


def _redirect_tensors() -> None:
    # `with torch.device(...)` knows factories by identity, and keeps the first list that it makes.
    _device._device_constructors()
    _redirect(torch, _FUNCTIONS)
    _redirect(torch.fft, "fftfreq rfftfreq")
    _redirect(torch.Tensor, _METHODS)
    _redirect(torch.nn.Module, "to to_empty")
    _redirect(torch.UntypedStorage, "__new__")
    for owner in _device.DeviceContext, torch.amp.autocast, torch.amp.GradScaler:
        _redirect(owner, "__init__")
    fill(torch, {"Event": _redirected_class(torch.Event)})
    fill(torch, {"Generator": _redirected_class(torch.Generator)})

    tensor: Any = torch.Tensor
    tensor.cuda, tensor.is_cuda = _redirected(tensor.npu), tensor.is_npu
    # A lazy module's parameters allow only the methods on this list.
    UninitializedTensorMixin._allowed_methods += [tensor.to]


def _redirect_torch_cuda() -> None:
    for suffix in "", ".amp", ".amp.autocast_mode", ".amp.grad_scaler", ".memory", ".random":
        _copy_names(f"torch_npu.npu{suffix}", sys.modules[f"torch.cuda{suffix}"])
    npu = sys.modules["torch.npu"]
    _redirect(torch.cuda, _CUDA_FUNCTIONS)
    _redirect(npu.device, "__init__")
    fill(torch.cuda, {"CUDAGraph": npu.NPUGraph, "DoubleTensor": npu.FloatTensor})


def _copy_names(source: str, target: ModuleType) -> None:
    """Copies the public names, and placeholders with them, but no submodules."""
    module = sys.modules[source]
    names = [name for name in vars(module) if name[0] != "_"] + [*lacking.ADVICE.get(source, ())]
    values = {name: getattr(module, name) for name in names}
    fill(target, {name: each for name, each in values.items() if not isinstance(each, ModuleType)})


def _redirect_distributed() -> None:
    _redirect(dist, "init_process_group", _to_hccl)
    _redirect(dist.distributed_c10d, "_new_group_with_tag", _to_hccl)
    _redirect(dist.ProcessGroup, "_get_backend")
    _redirect(dist.device_mesh, "init_device_mesh")
    _redirect(dist.device_mesh.DeviceMesh, "__init__")
    _redirect(torch.nn.parallel.DistributedDataParallel, "__init__")


def _to_npu(value: Any) -> Any:
    """Returns the npu's name for a CUDA device, also in a map. All else is unchanged."""
    if isinstance(value, str) and value.partition(":")[0] == "cuda":
        return "npu" + value.removeprefix("cuda")
    if isinstance(value, torch.device) and value.type == "cuda":
        return torch.device("npu", value.index)
    if isinstance(value, dict):  # torch.load's map_location, for a file from either device
        return {k: _to_npu(each) for key, each in value.items() for k in (key, _to_npu(key))}
    return value


def _to_hccl(value: Any) -> Any:
    """The same for a back end, such as "nccl" or "cpu:gloo,cuda:nccl"."""
    if isinstance(value, str) and re.fullmatch(r"(\w+:\w+,)*(cuda:)?nccl(,\w+:\w+)*", value):
        return value.replace("nccl", "hccl").replace("cuda", "npu")
    return _to_npu(value)


def _redirect(owner: object, names: str, convert: Callable[[Any], Any] = _to_npu) -> None:
    fill(owner, {name: _redirected(getattr(owner, name), convert) for name in names.split()})


def _redirected(function: Any, convert: Callable[[Any], Any] = _to_npu) -> Any:
    @functools.wraps(function)
    def call(*args: Any, **kwargs: Any) -> Any:
        if kwargs.get("device_ids"):
            kwargs["device_ids"] = [convert(device) for device in kwargs["device_ids"]]
        return function(*[convert(a) for a in args], **{k: convert(v) for k, v in kwargs.items()})

    return call


def _redirected_class(original: Any) -> type:
    """For a class whose methods cannot be replaced. It stands for the original in every check."""

    class Meta(type(original)):  # type: ignore[misc]
        def __call__(cls, *args: Any, **kwargs: Any) -> Any:
            return _redirected(original if cls is proxy else super().__call__)(*args, **kwargs)

        def __instancecheck__(cls, instance: object) -> bool:
            return issubclass(type(instance), cls)

        def __subclasscheck__(cls, subclass: type) -> bool:
            return (original if cls is proxy else cls) in subclass.__mro__

    proxy = Meta(original.__name__, (original,), {"__module__": "torch"})
    return proxy


def _unchanged(function: Any, *args: Any, **kwargs: Any) -> Any:
    return function
