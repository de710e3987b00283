"""torch.npu.mstx, whose marks and ranges go into the profiler's trace."""

import functools
import itertools
import threading
import warnings
from collections import defaultdict
from collections.abc import Callable
from typing import Any

from torch.profiler import record_function

__all__ = ["mstx"]

_ids = itertools.count(1)  # 0 stands for a range that did not start
_started: dict[int, record_function] = {}


class _Stacks(threading.local):
    def __init__(self) -> None:
        self.by_domain: dict[str, list[int]] = defaultdict(list)


_pushed = _Stacks()


class annotate:
    """A range round a block, or round each call of a function."""

    def __init__(self, message: str = "", stream: object = None, domain: str = "default") -> None:
        self.message = message

    def __enter__(self) -> "annotate":
        self.range_id = mstx.range_start(self.message)
        return self

    def __exit__(self, *exception: object) -> None:
        mstx.range_end(self.range_id)

    def __call__(self, function: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(function)
        def annotated(*args: Any, **kwargs: Any) -> Any:
            with annotate(self.message or function.__name__):
                return function(*args, **kwargs)

        return annotated


class mstx:
    """Work runs in the order of its calls, so a range is the same on every stream."""

    annotate = mstx_range = annotate

    @staticmethod
    def mark(message: str, stream: object = None, domain: str = "default") -> None:
        mstx.range_end(mstx.range_start(message))

    @staticmethod
    def range_start(message: str, stream: object = None, domain: str = "default") -> int:
        if not message or not isinstance(message, str):  # torch_npu lets the program go on
            warnings.warn(f"mstx: message must be a non-empty str, got {message!r}", stacklevel=2)
            return 0
        range_id = next(_ids)
        _started[range_id] = record_function(message).__enter__()
        return range_id

    @staticmethod
    def range_end(range_id: int, domain: str = "default") -> None:
        if started := _started.pop(range_id, None):
            started.__exit__(None, None, None)

    @staticmethod
    def range_push(message: str, stream: object = None, domain: str = "default") -> int:
        """Returns the depth of the new range, or -1 if it did not start."""
        if not (range_id := mstx.range_start(message)):
            return -1
        _pushed.by_domain[domain].append(range_id)
        return len(_pushed.by_domain[domain]) - 1

    @staticmethod
    def range_pop(domain: str = "default") -> int:
        """Returns the depth of the range that it ends, or -1 if there is none."""
        if not (stack := _pushed.by_domain[domain]):
            return -1
        mstx.range_end(stack.pop())
        return len(stack)
