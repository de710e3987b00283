"""Whether torch tensors share memory, be they real or a tracer's fakes."""

from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

_MOST_WORK = 10_000  # steps of NumPy's search, whose worst case is exponential


def is_plain(tensor: Tensor) -> bool:
    """Whether it is neither a subclass, nor a transform's wrapper, nor a meta tensor."""
    return (
        type(tensor) in (Tensor, torch.nn.Parameter)
        and not tensor.is_meta
        and not torch._is_functional_tensor(tensor)
        and not torch._C._functorch.is_functorch_wrapped_tensor(tensor)
    )


def same_view(a: Tensor, b: Tensor) -> bool:
    return a is b or (_has_place(a) and _has_place(b) and _place(a) == _place(b))


def overlaps_itself(tensor: Tensor) -> bool:
    """Each axis must step clear of all that the finer axes span."""
    if not _has_place(tensor):
        return False
    spanned = 0
    for stride, size in sorted(zip(_hints(tensor.stride()), _hints(tensor.shape), strict=True)):
        if size > 1 and stride <= spanned:
            return True
        spanned += stride * (size - 1)
    return False


def find_clash(written: dict[str, Tensor], read: dict[str, Tensor]) -> tuple[str, str] | None:
    """The names of a tensor that is written, and of another that it overlaps."""
    accesses = [
        (_place(tensor), name, tensors is written)
        for tensors in (written, read)
        for name, tensor in tensors.items()
        if _has_place(tensor)
    ]
    accesses.sort(key=lambda access: (access[0].space, access[0].begin))
    reaching: list[tuple[_Place, str, bool]] = []  # the earlier ones that end beyond this start
    for place, name, writes in accesses:
        reaching = [each for each in reaching if each[0].reaches(place)]
        for other, other_name, other_writes in reaching:
            if (writes or other_writes) and place.overlaps(other):
                return (other_name, name) if other_writes else (name, other_name)
        reaching.append((place, name, writes))
    return None


class _Place(NamedTuple):
    """Where a tensor's elements lie, in bytes."""

    space: int  # 0 for real addresses. Each fake storage is an address space of its own.
    begin: int
    item_size: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]

    def reaches(self, later: "_Place") -> bool:
        span = sum(step * (n - 1) for step, n in zip(self.strides, self.shape, strict=True))
        return self.space == later.space and later.begin < self.begin + span + self.item_size

    def overlaps(self, other: "_Place") -> bool:
        return np.may_share_memory(self.outline(), other.outline(), _MOST_WORK)  # type: ignore[arg-type]

    def outline(self) -> NDArray[Any]:
        """An array that must never be read. It lies one byte on, since NumPy refuses address 0."""
        interface = {
            "data": (self.begin + 1, True),
            "typestr": f"|V{self.item_size}",
            "shape": self.shape,
            "strides": self.strides,
        }
        return np.asarray(SimpleNamespace(__array_interface__=interface))


def _hints(sizes: Any) -> tuple[Any, ...]:
    """What symbolic sizes are in the traced call, without a guard. None depends on data."""
    return tuple(n.node.hint if isinstance(n, torch.SymInt) else n for n in sizes)


def _has_place(tensor: Tensor) -> bool:
    """Whether it has elements, and it is known where in a storage they lie."""
    if not torch._C._has_storage(tensor):
        return False
    shape, steps = _hints(tensor.shape), _hints([tensor.storage_offset(), *tensor.stride()])
    return all(shape) and None not in steps


def _place(tensor: Tensor) -> _Place:
    size = tensor.element_size()
    if is_plain(tensor):
        space, begin = 0, tensor.data_ptr()
    else:
        space, begin = tensor.untyped_storage()._cdata, _hints([tensor.storage_offset()])[0] * size
    strides = tuple(stride * size for stride in _hints(tensor.stride()))
    return _Place(space, begin, size, _hints(tensor.shape), strides)
