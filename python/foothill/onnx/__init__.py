"""Ascend's ONNX models in ONNX Runtime. This needs the `onnx` extra."""

import os
import tempfile
import weakref
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import onnxruntime
from onnxruntime.capi import onnxruntime_pybind11_state as _ort

from foothill import _native
from foothill.onnx._files import ModelFile, Source, is_ort_format, naming
from foothill.onnx._inspect import inspect
from foothill.onnx._nodes import has_foreign_nodes
from foothill.onnx._rewrite import rewrite
from foothill.onnx._save import is_large, require_apart, save, serialize

__all__ = ["InferenceSession", "convert", "inspect", "library_path"]

_DATA_FOLDER = "session.model_external_initializers_file_folder_path"
_ORT_FAULTS = (
    _ort.Fail,
    _ort.InvalidArgument,
    _ort.InvalidGraph,
    _ort.InvalidProtobuf,
    _ort.NotImplemented,
    _ort.RuntimeException,
)


def library_path() -> str:
    """The custom-op library, for `SessionOptions.register_custom_ops_library`."""
    return str(Path(_native.__file__).with_name("libfoothill_onnxruntime.so"))


def InferenceSession(
    path_or_bytes: Source,
    sess_options: onnxruntime.SessionOptions | None = None,
    providers: Sequence[Any] | None = None,
    provider_options: Sequence[dict[Any, Any]] | None = None,
    **kwargs: Any,
) -> onnxruntime.InferenceSession:
    """onnxruntime's session, for a model that may have Ascend's nodes or be in deploy form.

    The library is registered in `sess_options`. A model that cannot run raises ValueError.
    """
    options = sess_options or onnxruntime.SessionOptions()
    options.register_custom_ops_library(library_path())

    def session(model: Source) -> onnxruntime.InferenceSession:
        try:
            return onnxruntime.InferenceSession(
                model, options, providers, provider_options, **kwargs
            )
        except _ORT_FAULTS as fault:
            raise ValueError(str(fault)) from None

    with naming(path_or_bytes):
        if is_ort_format(path_or_bytes):
            return session(path_or_bytes)
        file = ModelFile(path_or_bytes, _data_folder(options))
        if not has_foreign_nodes(file.model) or not rewrite(file, use_library=True):
            return session(path_or_bytes)
        file.reader.load(file.model)
        if not is_large(file.model):
            return session(serialize(file.model))
        folder = tempfile.TemporaryDirectory(prefix="foothill-")
        save(file.model, Path(folder.name, "model.onnx"), check=False)
        result = session(Path(folder.name, "model.onnx"))
        weakref.finalize(result, folder.cleanup)  # set_providers reads the file again
        return result


def convert(source: Source, destination: str | os.PathLike[str]) -> None:
    """Writes a model as standard ONNX, or raises ValueError and writes nothing."""
    with naming(source):
        file = ModelFile(source)
        require_apart(destination, file.paths())
        if has_foreign_nodes(file.model):
            rewrite(file, use_library=False)
        file.reader.load(file.model)
        save(file.model, destination, check=True)


def _data_folder(options: onnxruntime.SessionOptions) -> str:
    try:
        return str(options.get_session_config_entry(_DATA_FOLDER))
    except RuntimeError:  # it is not set
        return ""
