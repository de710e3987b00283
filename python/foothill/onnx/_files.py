"""Models on disk."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy.typing as npt
import onnx
from google.protobuf.message import DecodeError
from onnx import GraphProto, ModelProto, NodeProto, TensorProto, external_data_helper

from foothill._drafts import drafts

Source = str | bytes | os.PathLike[str]

LARGEST_FILE = 2**31 - 2**27  # bytes of tensors. Protobuf stops at 2 GiB.
ONNX_FAULTS = onnx.checker.ValidationError, onnx.shape_inference.InferenceError


def first_line(fault: Exception) -> str:
    return str(fault).strip().partition("\n")[0]


def subgraphs(node: NodeProto) -> Iterator[GraphProto]:
    for attribute in node.attribute:
        yield from [attribute.g] if attribute.HasField("g") else attribute.graphs


def graphs(graph: GraphProto) -> Iterator[GraphProto]:
    yield graph
    for node in graph.node:
        for subgraph in subgraphs(node):
            yield from graphs(subgraph)


def _tensors(model: ModelProto) -> Iterator[TensorProto]:
    for graph in graphs(model.graph):
        yield from graph.initializer
        yield from (a.t for node in graph.node for a in node.attribute if a.HasField("t"))


def _names(model: ModelProto) -> Iterator[object]:
    for graph in graphs(model.graph):
        yield from (each.name for each in [*graph.input, *graph.output, *graph.initializer])
        for node in graph.node:
            yield from (node.name, node.op_type, node.domain, *node.input, *node.output)
            yield from (attribute.name for attribute in node.attribute)


def is_ort_format(source: Source) -> bool:
    """ONNX Runtime's own format, in which there is nothing to rewrite."""
    return source[4:8] == b"ORTM" if isinstance(source, bytes) else str(source).endswith(".ort")


class ModelFile:
    """A model whose external data is read only when it is needed.

    That data lies beside a file, and for bytes in `folder`.
    """

    def __init__(self, source: Source, folder: str = "") -> None:
        if not isinstance(source, (str, bytes, os.PathLike)):
            raise TypeError(f"the model must be a path or bytes, got {type(source).__name__}")
        self.path = None if isinstance(source, bytes) else Path(source)
        self.folder = str(self.path.parent if self.path else Path(folder))
        name = repr(str(self.path)) if self.path else "the model"
        try:
            data = source if isinstance(source, bytes) else Path(source).read_bytes()
            self.model = onnx.load_model_from_string(data)
        except DecodeError:
            raise ValueError(f"{name} is truncated, or is not ONNX") from None
        if not self.model.HasField("graph") or not self.model.opset_import:
            raise ValueError(f"{name} is truncated, or is not ONNX: it lacks a graph or an opset")
        if any(isinstance(each, bytes) for each in _names(self.model)):
            raise ValueError(f"{name} is damaged: it has a name that is not UTF-8")

    def array(self, tensor: TensorProto) -> npt.NDArray[Any]:
        self._load(tensor)
        try:
            return onnx.numpy_helper.to_array(tensor)
        except (ValueError, TypeError, KeyError) as fault:
            raise ValueError(f"tensor {tensor.name!r} is malformed: {fault}") from None

    def load_external_data(self) -> None:
        for tensor in _tensors(self.model):
            self._load(tensor)

    def _load(self, tensor: TensorProto) -> None:
        if not external_data_helper.uses_external_data(tensor):
            return
        try:
            tensor.raw_data = self._read({e.key: e.value for e in tensor.external_data})
            tensor.ClearField("data_location")
            tensor.ClearField("external_data")
            onnx.numpy_helper.to_array(tensor)  # which notices a file that ends too soon
        except (ValueError, TypeError, KeyError, OSError) as fault:
            raise ValueError(
                f"the external data of {tensor.name!r} is missing or truncated: {fault}"
            ) from None

    def _read(self, place: dict[str, str]) -> bytes:
        """onnx's own reader refuses links, of which a model hub's cache is made."""
        path = Path(self.folder, place["location"]).resolve()
        homes = [Path(self.folder).resolve(), *([self.path.resolve().parent] if self.path else [])]
        if not path.is_file() or not any(map(path.is_relative_to, homes)):
            raise ValueError(f"{place['location']!r} is no file in the model's folder")
        with path.open("rb") as file:
            file.seek(int(place.get("offset", 0)))
            return file.read(min(int(place.get("length", -1)), path.stat().st_size))

    def require_apart_from(self, destination: Path) -> None:
        """Refuses a destination whose files would replace one of this model's."""
        ours = {self.path} if self.path else set()
        for tensor in _tensors(self.model):
            ours |= {
                Path(self.folder, e.value) for e in tensor.external_data if e.key == "location"
            }
        for theirs in destination, _data_of(destination.resolve()):
            if theirs.exists() and any(path.exists() and path.samefile(theirs) for path in ours):
                raise ValueError(f"the destination would overwrite {str(theirs)!r}, an input")


def _data_of(path: Path) -> Path:
    return path.parent / f"{path.name}.data"


def is_large(model: ModelProto) -> bool:
    return sum(tensor.ByteSize() for tensor in _tensors(model)) > LARGEST_FILE


def save(model: ModelProto, destination: str | os.PathLike[str], *, check: bool) -> None:
    """Writes all of a model or none of it. The tensors of a large one go to DESTINATION.data."""
    path = Path(destination).resolve()
    if os.fspath(destination).endswith(os.sep):
        raise ValueError(f"{destination!r} must be an ordinary file in a folder that exists")
    with drafts([path]) as (draft,):
        if is_large(model):
            for tensor in _tensors(model):
                if len(tensor.raw_data) >= 1024:
                    external_data_helper.set_external_data(tensor, _data_of(path).name)
        onnx.save_model(model, draft, format="protobuf")
        if check:
            _check(model, draft)
        if _data_of(draft).exists():
            path.unlink(missing_ok=True)  # so that no old model ever points into the new data
            _data_of(draft).replace(_data_of(path))


def _check(model: ModelProto, saved: Path) -> None:
    """The checker fails any input or output of unknown rank, with which a model still runs."""
    types = [each.type for each in [*model.graph.input, *model.graph.output]]
    try:
        if all(t.tensor_type.HasField("shape") for t in types if t.HasField("tensor_type")):
            onnx.checker.check_model(saved, full_check=True)
        else:
            onnx.shape_inference.infer_shapes(model, check_type=True, strict_mode=True)
    except ONNX_FAULTS as fault:
        raise ValueError(f"the result would not be valid ONNX: {first_line(fault)}") from None
