"""The floor of a memory-bound operator: the best of four loops that only move its bytes."""

import ctypes
import functools
import os
import subprocess
import tempfile
from pathlib import Path
from typing import Any

import torch

from .buffers import allocate
from .timing import Contenders

LINE = 64


@functools.cache
def _move_lines() -> Any:
    with tempfile.TemporaryDirectory() as folder:
        library, source = Path(folder, "floor.so"), Path(__file__).with_suffix(".cc")
        flags = "-O2", "-march=native", "-shared", "-fPIC"
        subprocess.run([os.environ.get("CXX", "c++"), *flags, source, "-o", library], check=True)
        function = ctypes.CDLL(str(library)).move_lines
    function.argtypes = [ctypes.c_void_p] * 2 + [ctypes.c_int64] * 2 + [ctypes.c_int, ctypes.c_bool]
    return function


def loops(read: int, written: int) -> Contenders:
    """The five operators read a whole number of bytes for each that they write, or very nearly."""
    lines, ratio = written // LINE, round(read / written)
    source, target = (allocate([n * LINE], torch.uint8) for n in (lines * ratio, lines))

    def move(streams: int, streamed: bool) -> None:
        _move_lines()(source.data_ptr(), target.data_ptr(), lines, ratio, streams, streamed)

    return {
        f"{stores} stores, {streams_name}": functools.partial(move, streams, stores == "streaming")
        for stores in ("plain", "streaming")
        for streams, streams_name in ((1, "one stream"), (4, "four streams"))
    }
