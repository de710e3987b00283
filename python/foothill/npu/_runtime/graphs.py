"""NPUGraph. csrc/graph.h records and replays the kernels, and this pauses a replay at events."""

import contextlib
import itertools
import threading
from collections.abc import Iterator
from typing import Any, Literal, NamedTuple, NoReturn

import torch
from torch.optim.optimizer import register_optimizer_step_pre_hook

from foothill.npu._device import native, traced_as_constant, untraced
from foothill.npu._operators.caution import warn, warn_refused
from foothill.npu._runtime import streams

__all__ = [
    "ExternalEvent",
    "NPUGraph",
    "graph",
    "graph_pool_handle",
    "graph_task_group_begin",
    "graph_task_group_end",
    "graph_task_update_begin",
    "graph_task_update_end",
    "is_current_stream_capturing",
]

_ERROR_MODES = "global", "thread_local", "relaxed"
_pool_ids = itertools.count(1)


class _NPUTaskGroupHandle(NamedTuple):
    """The steps of a graph from `first` up to `last`."""

    steps: Any
    first: int
    last: int


class _ThreadState(threading.local):
    capturing: "NPUGraph | None" = None
    group_start: int | None = None
    updating: _NPUTaskGroupHandle | None = None


_thread = _ThreadState()
_Action = Literal["wait", "record", "reset"]


class ExternalEvent:
    """A flag that a graph can wait for, while the host updates the steps that follow."""

    def __init__(self) -> None:
        self._is_set = False
        self._waiting: list[NPUGraph] = []

    def wait(self, stream: torch.Stream | None = None) -> None:
        self._capture_or_apply("wait")

    def record(self, stream: torch.Stream | None = None) -> None:
        self._capture_or_apply("record")

    def reset(self, stream: torch.Stream | None = None) -> None:
        self._capture_or_apply("reset")

    def _capture_or_apply(self, action: _Action) -> None:
        if (graph := _thread.capturing) is not None:
            graph._events.append((len(graph._steps), self, action))
        elif action != "wait":
            self._set(action == "record")

    def _set(self, is_set: bool) -> None:
        self._is_set = is_set
        if is_set:
            waiting, self._waiting = self._waiting, []
            for graph in waiting:
                graph._resume()


def _check_capturable(optimizer: torch.optim.Optimizer, *arguments: Any) -> None:
    if _thread.capturing and not all(g.get("capturable", True) for g in optimizer.param_groups):
        warn(type(optimizer).__name__, "without capturable=True, a replay does not count its step")


class NPUGraph:
    def __init__(self) -> None:
        self._steps: Any = None
        self._events: list[tuple[int, ExternalEvent, _Action]] = []  # each before that step
        self._paused: Iterator[ExternalEvent] | None = None
        self._pool = graph_pool_handle()

    def capture_begin(self, pool: Any = None, capture_error_mode: str = "global") -> None:
        if capture_error_mode not in _ERROR_MODES:
            raise ValueError(
                f"capture_error_mode must be one of {', '.join(_ERROR_MODES)}, "
                f"got {capture_error_mode!r}"
            )
        if _thread.capturing is not None:
            raise RuntimeError("capture_begin: a capture is under way already")
        if self._steps is not None:
            raise RuntimeError("capture_begin: this graph is captured already, so reset() it first")
        if streams.current_stream() == streams.default_stream():
            warn_refused("capture_begin", "a capture on the default stream")
        self._pool = pool or self._pool
        self._steps = native.Graph()
        self._steps.begin_capture()
        self._hook = register_optimizer_step_pre_hook(_check_capturable)
        _thread.capturing = self

    def capture_end(self) -> None:
        if _thread.capturing is not self:
            raise RuntimeError("capture_end: capture_begin was not called")
        _thread.capturing = _thread.group_start = None
        self._hook.remove()
        self._steps.end_capture()

    @untraced
    def replay(self) -> None:
        if _thread.capturing is not None:
            raise RuntimeError("replay: a graph cannot be replayed during a capture")
        if self._steps is None:
            raise RuntimeError("replay: this graph has not been captured")
        if self._paused is not None:
            raise RuntimeError(
                "replay: the last replay is paused at an ExternalEvent. Call its record() first"
            )
        self._paused = self._run()
        self._resume()

    def _run(self) -> Iterator[ExternalEvent]:
        """Replays, and yields each event that it has to wait for."""
        done = 0
        for position, event, action in self._events:
            self._steps.replay(done, position)
            done = position
            if action != "wait":
                event._set(action == "record")
            elif not event._is_set:
                yield event
        self._steps.replay(done, len(self._steps))

    @untraced
    def _resume(self) -> None:
        replay, self._paused = self._paused, None
        if replay is None:  # The graph was reset while it waited.
            return
        self._steps.set_paused(False)
        if (event := next(replay, None)) is not None:
            self._paused = replay
            self._steps.set_paused(True)
            event._waiting.append(self)

    def reset(self) -> None:
        if _thread.capturing is self:
            self.capture_end()
        if self._steps is not None:
            self._steps.set_paused(False)
        for _, event, _ in self._events:
            event._waiting = [graph for graph in event._waiting if graph is not self]
        self._steps, self._events, self._paused = None, [], None

    def register_generator_state(self, generator: torch.Generator) -> None:
        """A replay advances every generator that the capture used, registered or not."""

    def pool(self) -> Any:
        return self._pool

    def update(self, cpu_update_input: Any) -> NoReturn:
        raise NotImplementedError(
            "NPUGraph.update is not implemented in Foothill. Use graph_task_update_begin"
        )


def graph_pool_handle() -> tuple[int, int]:
    """Returns only a token, since graphs share no memory here."""
    return 0, next(_pool_ids)


@traced_as_constant
def is_current_stream_capturing() -> bool:
    return _thread.capturing is not None


@contextlib.contextmanager
def graph(
    npu_graph: NPUGraph,
    pool: Any = None,
    stream: torch.Stream | None = None,
    auto_dispatch_capture: bool = False,
    capture_error_mode: str = "global",
) -> Iterator[None]:
    """`auto_dispatch_capture` prepares for NPUGraph.update, and changes nothing here."""
    with streams.stream(streams.Stream() if stream is None else stream):
        npu_graph.capture_begin(pool, capture_error_mode)
        try:
            yield
        except BaseException:
            npu_graph.reset()
            raise
        npu_graph.capture_end()


def graph_task_group_begin(stream: torch.Stream) -> None:
    if _thread.capturing is None or _thread.group_start is not None:
        raise RuntimeError("graph_task_group_begin: it needs a capture, with no task group open")
    _thread.group_start = len(_thread.capturing._steps)


def graph_task_group_end(stream: torch.Stream) -> _NPUTaskGroupHandle:
    first, _thread.group_start = _thread.group_start, None
    if _thread.capturing is None or first is None:
        raise RuntimeError("graph_task_group_end: graph_task_group_begin was not called")
    return _NPUTaskGroupHandle(_thread.capturing._steps, first, len(_thread.capturing._steps))


def graph_task_update_begin(stream: torch.Stream, handle: _NPUTaskGroupHandle) -> None:
    """Until the update ends, calls do not run. They give the group's steps new arguments."""
    if not isinstance(handle, _NPUTaskGroupHandle):
        raise TypeError(f"handle must come from graph_task_group_end, got {handle!r}")
    handle.steps.begin_update(handle.first, handle.last)
    _thread.updating = handle


def graph_task_update_end(stream: torch.Stream) -> None:
    handle, _thread.updating = _thread.updating, None
    if handle is None:
        raise RuntimeError("graph_task_update_end: graph_task_update_begin was not called")
    handle.steps.end_update()
