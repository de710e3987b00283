"""Which kernel each of torch's operators gets on the npu.

Most are forwarded: they run whole on the backing device. Views borrow the CPU's kernel, which
touches no data. A few are written here or in csrc/kernels.cc, and the rest are left to torch, which
makes them of the others.
"""

import sys
from typing import Any, NoReturn

import torch
from torch import Tensor

from foothill.npu import _sync_batch_norm
from foothill.npu._device import implement, native, untraced
from foothill.npu._operators.caution import warn, warn_refused
from foothill.npu._settings import settings

_library = torch.library.Library("aten", "IMPL")
_every_namespace = torch.library.Library("_", "IMPL")

# Arguments that may be on another device. So may any 0-d tensor of the host that is only read.
_FROM_ANYWHERE = {
    "copy_": ("self", "src"),
    "index": ("indices",),
    "index_put": ("indices",),
    "index_put_": ("indices",),
    "_index_put_impl_": ("indices",),
    "_unsafe_index": ("indices",),
    "_unsafe_index_put": ("indices",),
    "_ctc_loss": ("input_lengths", "target_lengths"),
    "_ctc_loss_backward": ("input_lengths", "target_lengths"),
    "_nested_from_padded": ("cpu_nested_shape_example",),
}

# These go one tensor at a time, have a result on the host, or are views that do not say so.
_LEFT_TO_TORCH = "_foreach_", "_pack_padded_sequence", "_unsafe_view", "unsafe_split"

# The CPU's kernels for these read only metadata, or draw from the generator of their operand.
_BORROWED = (
    "_nested_tensor_size",
    "_nested_tensor_strides",
    "_nested_tensor_storage_offsets",
    "native_dropout",
)


def register() -> None:
    implement(_library, "aten::histc", _histogram)
    implement(_library, "aten::normal_", _normal)
    _library.impl("_efficientzerotensor", _zeros, "PrivateUse1")
    _library.impl("_lazy_clone", _clone, "PrivateUse1")
    _library.impl("_pin_memory", _pin_memory, "PrivateUse1")
    _library.impl("_has_compatible_shallow_copy_type", _can_share_type, "PrivateUse1")
    _sync_batch_norm.register(_library)
    for key in "PrivateUse1", "AutogradPrivateUse1":
        _library.impl("_thnn_fused_lstm_cell", _lstm_cell, key)
        _library.impl("_thnn_fused_gru_cell", _gru_cell, key)
    for key in "SparsePrivateUse1", "SparseCsrPrivateUse1", "QuantizedPrivateUse1":
        _every_namespace.fallback(_refuse_layout, key)

    # Autograd relies on the implicit composites being taken apart. The explicit ones would work
    # too if they were, but at a trip through the device for each step.
    primitive = _overloads_with("CPU")
    composite = _overloads_with(
        "CompositeExplicitAutograd", "CompositeExplicitAutogradNonFunctional"
    ) - _overloads_with("CompositeImplicitAutograd")
    for overload in (primitive | composite) - _overloads_with("PrivateUse1"):
        _register(overload, "PrivateUse1", overload in primitive)
    for overload in _overloads_with("NestedTensorCPU"):
        _register(overload, "NestedTensorPrivateUse1", is_primitive=True)


def _register(overload: str, key: str, is_primitive: bool) -> None:
    name, _, variant = overload.removeprefix("aten::").partition(".")
    if name.startswith(_LEFT_TO_TORCH):
        return
    schema = torch._C._get_schema(f"aten::{name}", variant)
    if name in _BORROWED or _touches_no_data(schema):
        if is_primitive:
            native.borrow(overload, key)
    elif is_primitive or not _needs_the_npu_itself(schema):
        native.forward(overload, key, _FROM_ANYWHERE.get(name, ()))


def _overloads_with(*keys: str) -> set[str]:
    names = (n for key in keys for n in torch._C._dispatch_get_registrations_for_dispatch_key(key))
    return {name for name in names if name.startswith("aten::")}


def _tags(schema: torch.FunctionSchema) -> list[torch.Tag]:
    found = torch._C._get_operation_overload(schema.name, schema.overload_name)
    return list(found[2]) if found else []


def _touches_no_data(schema: torch.FunctionSchema) -> bool:
    if schema.name.endswith("_"):
        return torch.Tag.inplace_view in _tags(schema)
    return any(r.alias_info is not None and not r.alias_info.is_write for r in schema.returns)


def _needs_the_npu_itself(schema: torch.FunctionSchema) -> bool:
    """Says whether a composite places its result, as `ones_like` does, or draws random numbers."""
    places = any(argument.name == "device" for argument in schema.arguments)
    return places or torch.Tag.nondeterministic_seeded in _tags(schema)


def demotes_float64() -> bool:
    """Called at a cast to float64. torch's own formulas get what they ask for."""
    caller = sys._getframe().f_back
    while caller is not None and caller.f_globals.get("__package__") == "foothill.npu._torch_npu":
        caller = caller.f_back  # transfer_to_npu only passes the call on.
    module = caller.f_globals.get("__name__", "") if caller else "torch"
    if module.partition(".")[0] == "torch" and module != "torch.nn.modules.module":
        return False
    result = "as it does here" if settings.strict else "as it does here only with strict"
    warn("to", f"a cast to float64 gives float32 on {settings.soc}, {result}")
    return settings.strict


@untraced
def _histogram(self: Tensor, *args: Any) -> Tensor:
    """Expert layers count integer ids with histc, which the CPU alone refuses."""
    values = self if self.is_floating_point() else self.double()
    return torch.histc(values, *args).to(self.dtype)


@untraced
def _normal(self: Tensor, *args: float, generator: torch.Generator) -> Tensor:
    """A chip draws integers too, by casting."""
    if self.is_floating_point() or self.is_complex():
        return self.normal_(*args, generator=generator)
    drawn = torch.empty_like(self, dtype=torch.float32).normal_(*args, generator=generator)
    return self.copy_(drawn)


@untraced
def _zeros(size: list[int], **options: Any) -> Tensor:
    return torch.zeros(size, **options)  # An efficient zero tensor would have no memory.


@untraced
def _clone(self: Tensor) -> Tensor:
    return self.clone()  # A copy on write would move the backing memory from under the tensor.


@untraced
def _pin_memory(self: Tensor, device: object = None) -> Tensor:
    warn_refused("pin_memory", "self on the npu")
    return self.clone()


@untraced
def _can_share_type(self: Tensor, other: Tensor) -> bool:
    """Lets `parameter.data = parameter.data.npu()` work, and so keeps tied weights tied."""
    return all(
        t.layout == torch.strided
        and not (t.is_meta or t.is_quantized or t.is_nested)
        and not torch._C._dispatch_keys(t).has(torch.DispatchKey.Python)
        for t in (self, other)
    )


def _biased(gates: Tensor, bias: Tensor | None) -> Tensor:
    return gates if bias is None else gates + bias


@untraced
def _lstm_cell(
    x: Tensor, h: Tensor, cell: Tensor, x_bias: Tensor | None = None, h_bias: Tensor | None = None
) -> tuple[Tensor, Tensor, Tensor]:
    """torch expects fused cells of every accelerator. Their last result is a workspace."""
    input_gate, forget, candidate, output = (_biased(x, x_bias) + _biased(h, h_bias)).chunk(4, 1)
    cell = forget.sigmoid() * cell + input_gate.sigmoid() * candidate.tanh()
    return output.sigmoid() * cell.tanh(), cell, cell.new_empty(0)


@untraced
def _gru_cell(
    x: Tensor, h: Tensor, state: Tensor, x_bias: Tensor | None = None, h_bias: Tensor | None = None
) -> tuple[Tensor, Tensor]:
    x_reset, x_update, x_new = _biased(x, x_bias).chunk(3, 1)
    h_reset, h_update, h_new = _biased(h, h_bias).chunk(3, 1)
    new = (x_new + (x_reset + h_reset).sigmoid() * h_new).tanh()
    return (state - new) * (x_update + h_update).sigmoid() + new, state.new_empty(0)


def _refuse_layout(op: torch._ops.OpOverload, *args: Any, **kwargs: Any) -> NoReturn:
    raise NotImplementedError(
        f"{op}: Foothill's npu has no sparse or quantized tensors. Keep them on the CPU"
    )
