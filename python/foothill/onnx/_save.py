"""Writing all of a model or none of it."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path

import onnx
from google.protobuf.message import EncodeError
from onnx import ModelProto, TensorProto

from foothill._atomic_write import atomic_write, flush, writing
from foothill.onnx._files import ONNX_FAULTS, first_line
from foothill.onnx._tensors import stored_tensors, tensors

LARGEST_FILE = 2**31 - 2**27  # bytes of tensors. Protobuf stops at 2 GiB.
_SMALLEST_EXTERNAL = 1024  # bytes


def is_large(model: ModelProto) -> bool:
    # ByteSize fails for a tensor that is itself over protobuf's limit.
    return sum(len(t.raw_data) or t.ByteSize() for t in tensors(model)) > LARGEST_FILE


def serialize(model: ModelProto) -> bytes:
    try:
        return bytes(model.SerializeToString())
    except EncodeError:
        raise ValueError("the result would be over 2 GiB, even without its tensors") from None


def require_apart(destination: str | os.PathLike[str], inputs: set[Path]) -> None:
    """Refuses a destination whose files would replace one of `inputs`."""
    for path in Path(destination), _data_of(_real(destination)):
        if os.path.exists(path) and any(map(path.samefile, filter(os.path.exists, inputs))):
            raise ValueError(f"the destination would overwrite {str(path)!r}, an input")


def save(model: ModelProto, destination: str | os.PathLike[str], *, check: bool) -> None:
    """Writes a model. The tensors of a large one go to DESTINATION.data."""
    path, large = _real(destination), is_large(model)
    data = _data_of(path)
    if os.fspath(destination).endswith(os.sep):
        raise ValueError(f"{destination!r} must be an ordinary file in a folder that exists")
    if large and data.is_dir():
        raise ValueError(f"{str(data)!r} is a folder, where the tensors would go")
    with atomic_write([path]) as (temporary,):
        temporary_data = temporary.with_name(data.name)  # where the checker looks for it
        if large:
            _write(temporary_data, _take_tensors(model, data.name), data)
        _write(temporary, [serialize(model)], path)
        if check:
            _check(model, temporary)
        if large:
            # A full disk must show before the old model is touched.
            flush(temporary_data, data)
            flush(temporary, path)
            path.unlink(missing_ok=True)  # so that no old model ever points into the new data
            temporary_data.replace(data)


def _real(path: str | os.PathLike[str]) -> Path:
    return Path(os.path.realpath(path))


def _data_of(path: Path) -> Path:
    return path.parent / f"{path.name}.data"


def _take_tensors(model: ModelProto, location: str) -> Iterator[bytes]:
    """Gives the pieces of the data file, and leaves each tensor pointing at its piece."""
    offset = 0
    for tensor in stored_tensors(model):
        if isinstance(tensor, TensorProto) and len(data := tensor.raw_data) >= _SMALLEST_EXTERNAL:
            onnx.external_data_helper.set_external_data(tensor, location, offset, len(data))
            tensor.ClearField("raw_data")
            offset += len(data)
            yield data


def _write(temporary: Path, pieces: Iterable[bytes], target: Path) -> None:
    with writing(target), temporary.open("wb") as file:
        file.writelines(pieces)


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
