"""A model's tensors: where they are, and their values."""

import math
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import numpy.typing as npt
from onnx import GraphProto, ModelProto, SparseTensorProto, TensorProto, helper, numpy_helper

from foothill.onnx._protos import all_bodies, attributes_in

Array = npt.NDArray[Any]
Stored = TensorProto | SparseTensorProto

_LARGEST_SPARSE = 2**31  # elements


def stored_tensors(model: ModelProto) -> Iterator[Stored]:
    for body in all_bodies(model):
        if isinstance(body, GraphProto):
            yield from body.initializer
            yield from body.sparse_initializer
        for attribute in attributes_in(body):
            yield from (
                getattr(attribute, f) for f in ("t", "sparse_tensor") if attribute.HasField(f)
            )
            yield from attribute.tensors
            yield from attribute.sparse_tensors


def tensors(model: ModelProto) -> Iterator[TensorProto]:
    """A sparse tensor counts as its values and its indices."""
    for each in stored_tensors(model):
        yield from [each] if isinstance(each, TensorProto) else [each.values, each.indices]


def values_of(tensor: Stored) -> TensorProto:
    """The part that has the name and the element type."""
    return tensor if isinstance(tensor, TensorProto) else tensor.values


def is_external(tensor: TensorProto) -> bool:
    return tensor.data_location == TensorProto.EXTERNAL


def place_of(tensor: TensorProto) -> dict[str, str]:
    return {entry.key: entry.value for entry in tensor.external_data}


def _byte_count(tensor: TensorProto) -> int:
    """Types narrower than a byte are packed, and have their width in their name."""
    if tensor.data_type not in helper.get_all_tensor_dtypes() or min(tensor.dims, default=0) < 0:
        raise ValueError(f"it has element type {tensor.data_type} and shape {list(tensor.dims)}")
    width = re.search(r"\d+", TensorProto.DataType.Name(tensor.data_type))
    bits = (
        int(width[0]) if width else 8 * helper.tensor_dtype_to_np_dtype(tensor.data_type).itemsize
    )
    return (math.prod(tensor.dims) * bits + 7) // 8


class Reader:
    """Reads tensors whose external data is named from `folder`, and lies in one of `homes`."""

    def __init__(self, folder: Path, homes: list[Path]) -> None:
        self.folder, self._homes = folder, homes

    def array(self, tensor: Stored) -> Array:
        if isinstance(tensor, SparseTensorProto):
            return self._dense(tensor)
        if is_external(tensor):
            data = self._read(tensor)
            tensor = TensorProto(data_type=tensor.data_type, dims=tensor.dims, raw_data=data)
        try:
            _byte_count(tensor)
            return numpy_helper.to_array(tensor)
        except (ValueError, TypeError, KeyError) as fault:
            raise ValueError(f"tensor {tensor.name!r} is malformed: {fault}") from None

    def load(self, model: ModelProto) -> None:
        """Brings all external data into the model."""
        for tensor in filter(is_external, tensors(model)):
            tensor.raw_data = self._read(tensor)
            tensor.ClearField("data_location")
            tensor.ClearField("external_data")

    def _dense(self, tensor: SparseTensorProto) -> Array:
        """Indices are [count] into the flat tensor, or [count, rank]."""
        values, indices = self.array(tensor.values), self.array(tensor.indices)
        shape = tuple(tensor.dims)
        try:
            if math.prod(shape) > _LARGEST_SPARSE:
                raise ValueError(f"shape {list(shape)} has over {_LARGEST_SPARSE} elements")
            if indices.shape[:1] != values.shape:
                raise ValueError("its indices and its values differ in number")
            dense = np.zeros(shape, values.dtype)
            axes, lengths = (indices.T, shape) if indices.ndim == 2 else ([indices], [dense.size])
            dense.flat[np.ravel_multi_index(tuple(axes), lengths)] = values
        except (ValueError, TypeError, IndexError) as fault:
            raise ValueError(f"tensor {tensor.values.name!r} is malformed: {fault}") from None
        return dense

    def _read(self, tensor: TensorProto) -> bytes:
        """onnx's own reader refuses links, of which a model hub's cache is made."""
        place = place_of(tensor)
        location = place.get("location", "")
        try:
            count, offset = _byte_count(tensor), int(place.get("offset", 0))
            if int(place.get("length", 0)) not in (0, count):
                raise ValueError(f"its length is {place['length']!r}, and its shape needs {count}")
            path = Path(self.folder, location)
            if not path.is_file() or not any(map(path.resolve().is_relative_to, self._homes)):
                raise ValueError(f"{location!r} is no file in the model's folder")
            size = path.stat().st_size
            if not 0 <= offset <= size - count:
                raise ValueError(
                    f"it needs bytes {offset} to {offset + count} of {location!r}, which has {size}"
                )
            with path.open("rb") as file:
                file.seek(offset)
                return file.read(count)
        except (ValueError, TypeError, OSError) as fault:
            raise ValueError(
                f"the external data of {tensor.name!r} is missing or truncated: {fault}"
            ) from None
