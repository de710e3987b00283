"""NPUGraph: a list of operations, tied to the memory that they read and wrote when captured.

An NPU runs nothing during capture. Here each operation has to run, to be checked and to give its
results their shapes, so its effects are undone when the capture ends.
"""

import contextlib
import itertools
from collections.abc import Iterator
from typing import Any, NamedTuple

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

from foothill.npu import _device, _streams
from foothill.npu._device import NPU

aten = torch.ops.aten

_ERROR_MODES = "global", "thread_local", "relaxed"
_pool_ids = itertools.count(1)


class _Step(NamedTuple):
    op: torch._ops.OpOverload
    args: tuple[Any, ...]
    kwargs: dict[str, Any]
    results: dict[int, torch.Tensor]  # the new tensors, by their place among all that op returns


def _tensors(tree: Any) -> list[torch.Tensor]:
    return [leaf for leaf in tree_leaves(tree) if isinstance(leaf, torch.Tensor)]


def _freeze(tensor: torch.Tensor) -> torch.Tensor:
    """The same memory, whatever set_ or resize_ does to `tensor`. A host scalar goes by value."""
    if tensor.device == NPU:
        return _device.wrap(_device.unwrap(tensor))
    return tensor.detach().clone() if tensor.dim() == 0 else tensor.detach()


def _memory(tensor: torch.Tensor) -> int:
    return tensor.untyped_storage().data_ptr()


def _needs_the_host(op: torch._ops.OpOverload, arguments: dict[str, Any]) -> bool:
    """Whether the host would have to wait for values from the device."""
    if op is aten.copy_.default or op is aten._to_copy.default:
        target = arguments["self"].device if op is aten.copy_.default else arguments.get("device")
        return target is not None and target.type != "npu" and not arguments.get("non_blocking")
    if op is aten.index.Tensor:
        return any(index.dtype == torch.bool for index in _tensors(arguments["indices"]))
    if op is aten.repeat_interleave.Tensor:
        return arguments.get("output_size") is None
    return torch.Tag.data_dependent_output in op.tags or torch.Tag.dynamic_output_shape in op.tags


class _Capture(TorchDispatchMode):
    def __init__(self) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self.steps: list[_Step] = []
        self._overwritten: list[tuple[torch.Tensor, torch.Tensor]] = []
        self._created: dict[int, torch.Tensor] = {}

    @classmethod
    def ignore_compile_internals(cls) -> bool:
        return True  # compile as usual, and capture what the compiled code calls

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # `untraced` does that without importing it

    @_device.untraced
    def __torch_dispatch__(self, op: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        inputs = _tensors((args, kwargs))
        device = kwargs.get("device")
        on_npu = any(t.device == NPU for t in inputs) or (device and device.type == "npu")
        if not on_npu or torch.Tag.inplace_view in op.tags:
            return op(*args, **kwargs)
        # Inference mode leaves these whole, and the steps inside may be views or need the host.
        if torch._C._dispatch_has_kernel_for_dispatch_key(op.name(), "CompositeImplicitAutograd"):
            with self:
                return op._op_dk(torch.DispatchKey.CompositeImplicitAutograd, *args, **kwargs)

        schema = op._schema.arguments
        arguments = {a.name: value for a, value in zip(schema, args, strict=False)} | kwargs
        if _needs_the_host(op, arguments):
            raise RuntimeError(f"{op} makes the host wait, so a graph cannot capture it")
        written = _tensors([arguments.get(a.name) for a in schema if a.is_write])
        for tensor in written:
            if _memory(tensor) not in self._created:
                self._overwritten.append((_freeze(tensor), tensor.clone()))

        result = op(*args, **kwargs)
        known = {_memory(tensor) for tensor in inputs}
        new = {i: _freeze(t) for i, t in enumerate(_tensors(result)) if _memory(t) not in known}
        if new or written or result is None:  # and so not a view
            args, kwargs = tree_map_only(torch.Tensor, _freeze, (args, kwargs))
            self.steps.append(_Step(op, args, kwargs, new))
            self._created |= {_memory(t): t for t in new.values() if t.device == NPU}
        return result

    def undo(self) -> None:
        with _below_autograd():
            for tensor, before in reversed(self._overwritten):
                tensor.copy_(before)
            for tensor in self._created.values():
                _device.blank(tensor)


@contextlib.contextmanager
def _below_autograd() -> Iterator[None]:
    """A graph writes to memory, and torch's bookkeeping never hears of it."""
    with torch.inference_mode(), torch._C._AutoDispatchBelowADInplaceOrView():
        yield


class NPUGraph:
    def __init__(self) -> None:
        self._capture: _Capture | None = None
        self._mode = contextlib.ExitStack()
        self._steps: list[_Step] | None = None
        self._pool = graph_pool_handle()

    def capture_begin(self, pool: Any = None, capture_error_mode: str = "global") -> None:
        if capture_error_mode not in _ERROR_MODES:
            raise ValueError(
                f"capture_error_mode must be one of {', '.join(_ERROR_MODES)}, "
                f"got {capture_error_mode!r}"
            )
        if _streams.state.capturing:
            raise RuntimeError("capture_begin: a capture is under way already")
        if self._steps is not None:
            raise RuntimeError("capture_begin: this graph is captured already, so reset() it first")
        self._pool = pool or self._pool
        self._capture = self._mode.enter_context(_Capture())
        _streams.state.capturing = True

    def capture_end(self) -> None:
        capture, self._capture = self._capture, None
        if capture is None:
            raise RuntimeError("capture_end: capture_begin was not called")
        _streams.state.capturing = False
        self._mode.close()
        capture.undo()
        self._steps = capture.steps

    @_device.untraced
    def replay(self) -> None:
        if self._steps is None:
            raise RuntimeError("replay: this graph has not been captured")
        with _below_autograd():
            for op, args, kwargs, results in self._steps:
                values = _tensors(op(*args, **kwargs))
                for place, tensor in results.items():
                    tensor.copy_(values[place], non_blocking=True)

    def reset(self) -> None:
        self._steps = None

    def pool(self) -> Any:
        return self._pool


def graph_pool_handle() -> tuple[int, int]:
    """Returns only a token, since graphs share no memory here."""
    return 0, next(_pool_ids)


@contextlib.contextmanager
def graph(
    npu_graph: NPUGraph,
    pool: Any = None,
    stream: _streams.Stream | None = None,
    auto_dispatch_capture: bool = False,
    capture_error_mode: str = "global",
) -> Iterator[None]:
    """`auto_dispatch_capture` lets an NPU update attention steps, of which there are none here."""
    with _streams.stream(_streams.Stream() if stream is None else stream):
        npu_graph.capture_begin(pool, capture_error_mode)
        try:
            yield
        except BaseException:
            npu_graph.capture_end()
            npu_graph.reset()
            raise
        npu_graph.capture_end()
