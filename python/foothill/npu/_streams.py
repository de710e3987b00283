"""Streams and events. Work runs in the order of its calls, so there is never any to wait for."""

import contextlib
import threading
import time
from collections.abc import Iterator
from typing import Any

import torch

from foothill.npu._device import NPU, index_of
from foothill.npu._settings import settings

Device = int | str | torch.device | None


class _ThreadState(threading.local):
    stream: "Stream | None" = None
    capturing = False


state = _ThreadState()


def synchronize(device: Device = None) -> None:
    index_of(device)
    if state.capturing:
        raise RuntimeError("synchronize: the host cannot wait while a graph is being captured")
    if settings.device.type == "cuda":
        torch.cuda.synchronize(settings.device)


class Event:
    def __init__(
        self, enable_timing: bool = False, blocking: bool = False, interprocess: bool = False
    ) -> None:
        if interprocess:
            raise NotImplementedError("Event: interprocess is not supported")
        self.enable_timing = enable_timing
        self._seconds: float | None = None

    def record(self, stream: "Stream | None" = None) -> None:
        if self.enable_timing and not state.capturing:
            synchronize()
            self._seconds = time.perf_counter()

    def wait(self, stream: "Stream | None" = None) -> None:
        pass

    def query(self) -> bool:
        return True

    def synchronize(self) -> None:
        synchronize()

    def elapsed_time(self, end_event: "Event") -> float:
        """Returns milliseconds of this machine, which say nothing of an NPU."""
        if self._seconds is None or end_event._seconds is None:
            raise RuntimeError("elapsed_time: both events need enable_timing=True and a record()")
        return 1000 * (end_event._seconds - self._seconds)


class Stream:
    """Not a torch.Stream, so that Dynamo traces it as the plain Python that it is."""

    device = NPU

    def __init__(self, device: Device = None, priority: int = 0) -> None:
        index_of(device)
        self.priority = priority

    def record_event(self, event: Event | None = None) -> Event:
        event = Event() if event is None else event
        event.record(self)
        return event

    def wait_event(self, event: Event) -> None:
        pass

    def wait_stream(self, stream: "Stream") -> None:
        pass

    def query(self) -> bool:
        return True

    def synchronize(self) -> None:
        synchronize()


_default = Stream()


def default_stream(device: Device = None) -> Stream:
    index_of(device)
    return _default


def current_stream(device: Device = None) -> Stream:
    index_of(device)
    if torch.compiler.is_compiling():  # Dynamo 2.10 cannot guard on a thread's own objects
        return _default
    return state.stream or _default


def set_stream(stream: Stream) -> None:
    if not isinstance(stream, Stream):
        raise TypeError(f"stream must be a torch.npu.Stream, got {stream!r}")
    if not torch.compiler.is_compiling():
        state.stream = stream


@contextlib.contextmanager
def stream(stream: Stream | None) -> Iterator[None]:
    outer = current_stream()
    set_stream(outer if stream is None else stream)
    try:
        yield
    finally:
        set_stream(outer)


def is_current_stream_capturing() -> bool:
    return state.capturing


def record_stream(self: torch.Tensor, stream: Any) -> None:
    """Does nothing, since no memory is in use after the call that used it has returned."""
    if not (self.device == NPU and isinstance(stream, Stream)):
        torch._C.TensorBase.record_stream(self, stream)
