"""Files from torch.save that hold a tensor, or lists and dicts of tensors."""

import functools
import pickle
import re
import zipfile
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

from foothill._dumps.dtypes import dtype_name, numpy_dtype
from foothill._dumps.stored import Array, Entries, Stored, Unsupported

_NPU_REBUILD = "torch_npu.utils.storage._rebuild_npu_tensor"


def open_torch(path: Path) -> Entries:
    """Lists the tensors. A list's are 0, 1 and so on, a lone one is 0, and dots join keys."""
    import torch

    if not zipfile.is_zipfile(path):
        raise Unsupported("is truncated, or is not the zip archive that torch.save writes")
    try:
        with torch.serialization.safe_globals([(_rebuild_on_cpu, _NPU_REBUILD)]):
            saved = torch.load(path, map_location="cpu", weights_only=True, mmap=True)
    except pickle.UnpicklingError as refusal:
        # torch's own message runs to paragraphs, and suggests loading the file unsafely.
        if found := re.search(r"GLOBAL (\S+)", str(refusal)):
            raise Unsupported(
                f"must hold only tensors, and other objects are never loaded, got {found[1]!r}"
            ) from None
        raise ValueError("torch's weights_only does not accept its pickle") from None
    verify = functools.cache(lambda: _verify(path))
    leaves = _leaves(saved if isinstance(saved, (Mapping, list, tuple)) else [saved], "")
    return {key: functools.partial(_open, value, verify) for key, value in leaves}


def _rebuild_on_cpu(storage: Any, offset: int, size: Any, stride: Any, *_: object) -> Any:
    """Stands in for torch_npu's function, which makes this same view and moves it to an NPU."""
    import torch

    return torch.empty(0, dtype=storage.dtype).set_(storage, offset, size, stride)


def _verify(path: Path) -> None:
    """torch maps the records as they lie, and looks at neither checksum nor compression."""
    with zipfile.ZipFile(path) as archive:
        records = archive.infolist()
        if any(record.compress_type != zipfile.ZIP_STORED for record in records):
            raise Unsupported("must not be compressed")
        if any(record.CRC for record in records) and (name := archive.testzip()):
            raise ValueError(f"the checksum or the header of {name!r} is wrong")


def _leaves(container: Any, prefix: str) -> Iterator[tuple[str, Any]]:
    for key, value in container.items() if isinstance(container, Mapping) else enumerate(container):
        if isinstance(value, (Mapping, list, tuple)):
            yield from _leaves(value, f"{prefix}{key}.")
        elif value is not None:
            yield f"{prefix}{key}", value


def _open(tensor: Any, verify: Callable[[], None]) -> Stored:
    import torch

    if not isinstance(tensor, torch.Tensor):
        raise Unsupported(f"must be a tensor, got {type(tensor).__name__}")
    if tensor.layout != torch.strided or tensor.is_meta:
        raise Unsupported("must be a dense tensor with data")
    if (name := dtype_name(str(tensor.dtype))) in (None, "int4"):
        raise Unsupported(f"holds {tensor.dtype}, which is not supported")
    nibble_format = name if name == "float4_e2m1" else None
    dtype = numpy_dtype("uint8" if nibble_format else str(name))

    def load() -> Array:
        verify()
        plain = tensor.int_repr() if tensor.is_quantized else tensor.detach().resolve_neg()
        words = plain.view(getattr(torch, f"int{8 * dtype.itemsize}"))
        array: Array = words.contiguous().numpy().view(dtype)
        return array if array.flags.aligned else array.copy()  # Only torch.save aligns records.

    return Stored(dtype, tuple(tensor.shape), load, nibble_format)
