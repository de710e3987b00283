"""Streams and events. Work runs in the order of its calls, so there is never any to wait for."""

import sys
import weakref
from typing import Any

import torch

from foothill.npu._device import Device, npu_device, traced_as_constant
from foothill.npu._runtime import devices

__all__ = [
    "Event",
    "Stream",
    "StreamContext",
    "current_stream",
    "default_stream",
    "set_stream",
    "stream",
]

# torch knows a stream by its device and number, and a program may know it by its identity.
_streams: "weakref.WeakValueDictionary[tuple[int, int], Stream]" = weakref.WeakValueDictionary()
_NPU = torch._C._autograd.DeviceType.PrivateUse1.value
_TorchEvent = torch.Event  # vllm-ascend rebinds that name to our class.


@traced_as_constant
def _tell_dynamo_the_type_of_events() -> None:
    """It asks for the type of what `__new__` returns, and torch 2.10 has no answer for an event."""
    variable: Any = torch._dynamo.variables.streams.EventVariable
    if "python_type" not in vars(variable):
        variable.python_type = lambda self: _TorchEvent


class Event(torch.Event):
    def __new__(
        cls, enable_timing: bool = False, blocking: bool = False, interprocess: bool = False
    ) -> "Event":
        if interprocess:
            raise NotImplementedError("Event: Foothill has no interprocess events. Use a barrier")
        if torch.compiler.is_compiling():  # Dynamo follows torch's own events and streams.
            _tell_dynamo_the_type_of_events()
            return _TorchEvent("npu", enable_timing=enable_timing)  # type: ignore[return-value]
        return super().__new__(cls, "npu")

    def __init__(
        self, enable_timing: bool = False, blocking: bool = False, interprocess: bool = False
    ) -> None:
        self.enable_timing = enable_timing
        self._timer = _TorchEvent("npu", enable_timing=True)  # torch times no subclass of its own.

    def record(self, stream: torch.Stream | None = None) -> None:
        super().record(stream)
        if self.enable_timing:
            self._timer.record(stream)

    def elapsed_time(self, end_event: torch.Event) -> float:
        """Returns milliseconds of this machine, which say nothing of an NPU."""
        try:
            return self._timer.elapsed_time(getattr(end_event, "_timer", end_event))
        except (ValueError, RuntimeError):
            raise RuntimeError(
                "elapsed_time: both events need enable_timing=True and a record()"
            ) from None


class Stream(torch.Stream):
    def __new__(cls, device: Device = None, priority: int = 0, **identity: int) -> "Stream":
        if torch.compiler.is_compiling():
            return torch.Stream(npu_device(device))  # type: ignore[return-value]
        arguments: dict[str, Any] = identity or {"device": npu_device(device)}
        new = super().__new__(cls, **arguments)
        _streams[new.device_index, new.stream_id] = new
        return new

    def __init__(self, device: Device = None, priority: int = 0, **identity: int) -> None:
        self.priority = priority

    @property
    def npu_stream(self) -> int:
        """On a chip this is a handle for native code. Here it only tells streams apart."""
        return self.stream_id

    def is_capturing(self) -> bool:
        return bool(sys.modules["torch.npu"].is_current_stream_capturing())

    def record_event(self, event: torch.Event | None = None) -> torch.Event:
        event = Event() if event is None else event
        event.record(self)
        return event

    def wait_event(self, event: torch.Event) -> None:
        event.wait(self)


def _stream(index: int, number: int) -> Stream:
    known = _streams.get((index, number))
    return known or Stream(stream_id=number, device_index=index, device_type=_NPU)


def default_stream(device: Device = None) -> torch.Stream:
    if torch.compiler.is_compiling():  # One stream is as good as another.
        return current_stream(device)
    return _stream(npu_device(device).index, 0)


def current_stream(device: Device = None) -> torch.Stream:
    current = torch.accelerator.current_stream(npu_device(device))
    if torch.compiler.is_compiling():
        return current
    return _stream(current.device_index, current.stream_id)


def set_stream(stream: torch.Stream) -> None:
    if not isinstance(stream, torch.Stream):
        raise TypeError(f"stream must be a torch.npu.Stream, got {stream!r}")
    if not torch.compiler.is_compiling():
        torch.accelerator.set_stream(stream)


class StreamContext:
    """Makes a stream and its device current for a `with` block. None asks for no change."""

    def __init__(self, stream_ctx: torch.Stream | None) -> None:
        self.stream = stream_ctx

    def __enter__(self) -> None:
        if self.stream is not None and not torch.compiler.is_compiling():
            self._outer = current_stream(getattr(self.stream, "device", None))
            self._outer_device = devices.current_device()
            set_stream(self.stream)

    def __exit__(self, *error: object) -> None:
        if self.stream is not None and not torch.compiler.is_compiling():
            set_stream(self._outer)
            devices.set_device(self._outer_device)


def stream(stream: torch.Stream | None) -> StreamContext:
    return StreamContext(stream)
