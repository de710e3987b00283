"""Opening a model, and naming it in errors."""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path

import onnx
from google.protobuf.message import DecodeError
from onnx import FunctionProto, ModelProto, OperatorSetIdProto

from foothill.onnx._functions import Functions
from foothill.onnx._protos import all_bodies, attributes_in
from foothill.onnx._tensors import Reader, place_of, stored_tensors, tensors, values_of

Source = str | bytes | os.PathLike[str]

ONNX_FAULTS = onnx.checker.ValidationError, onnx.shape_inference.InferenceError

_LARGEST_MESSAGE = 2**31 - 1  # protobuf's limit, in bytes


def first_line(fault: Exception) -> str:
    return str(fault).strip().partition("\n")[0]


@contextlib.contextmanager
def naming(source: Source) -> Iterator[None]:
    """Puts the file's name before a refusal, and keeps that to one line."""
    try:
        yield
    except ValueError as refusal:
        name = "" if isinstance(source, bytes) else f"{os.fspath(source)!r}: "
        raise ValueError(name + first_line(refusal)) from None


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
        self.model = _parse(source)
        self.functions = Functions(self.model)
        if isinstance(source, bytes):
            self._paths = set()
            self.reader = Reader(Path(folder), [Path(folder).resolve()])
        else:
            path = Path(source)
            self._paths = {path}
            self.reader = Reader(path.parent, [path.parent.resolve(), path.resolve().parent])

    def paths(self) -> set[Path]:
        """The model's file and those of its external data."""
        locations = {place_of(tensor).get("location") for tensor in tensors(self.model)}
        return self._paths | {self.reader.folder / each for each in locations if each}


def _parse(source: Source) -> ModelProto:
    size = len(source) if isinstance(source, bytes) else Path(source).stat().st_size
    if size > _LARGEST_MESSAGE:
        raise ValueError(f"the model is not ONNX, which stops at 2 GiB: it has {size} bytes")
    try:
        data = source if isinstance(source, bytes) else Path(source).read_bytes()
        model = onnx.load_model_from_string(data)
    except DecodeError:
        raise ValueError("the model is truncated, is nested too deeply, or is not ONNX") from None
    if not model.HasField("graph") or not model.opset_import:
        raise ValueError("the model is truncated, or is not ONNX: it lacks a graph or an opset")
    if any(isinstance(name, bytes) for name in _names(model)):  # as protobuf gives bad text
        raise ValueError("the model is damaged: it has a name that is not UTF-8")
    for opset in _opsets(model):
        if not 0 <= opset.version < 2**31:
            raise ValueError(f"the model is damaged: it imports opset {opset.version}")
    return model


def _opsets(model: ModelProto) -> Iterator[OperatorSetIdProto]:
    yield from model.opset_import
    for function in model.functions:
        yield from function.opset_import


def _names(model: ModelProto) -> Iterator[object]:
    yield from (opset.domain for opset in _opsets(model))
    yield from (values_of(tensor).name for tensor in stored_tensors(model))
    yield from (place_of(tensor).get("location") for tensor in tensors(model))
    for body in all_bodies(model):
        yield body.name
        if isinstance(body, FunctionProto):
            yield from (body.domain, body.overload, *body.input, *body.output)
        else:
            yield from (each.name for each in [*body.input, *body.output])
        for node in body.node:
            yield from (node.name, node.op_type, node.domain, node.overload)
            yield from (*node.input, *node.output)
        for attribute in attributes_in(body):
            yield from (attribute.name, attribute.ref_attr_name)
