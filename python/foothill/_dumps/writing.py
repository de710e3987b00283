"""Writing tensors to their places: all of them, or none."""

import os
from pathlib import Path

import numpy as np

from foothill._drafts import drafts, writing
from foothill._dumps.numpy_files import write_npy, write_npz
from foothill._dumps.place import ARCHIVES, TORCH_FILES, Place
from foothill._dumps.safetensors_files import write_safetensors
from foothill._dumps.stored import Array


def write(outputs: list[tuple[Place, str, Array]], inputs: list[Path]) -> None:
    """Each array goes to its place, in an archive under its key or else its name."""
    files: dict[str, tuple[Place, dict[str, Array]]] = {}
    for place, name, array in outputs:
        _, arrays = files.setdefault(os.path.realpath(place.path), (place, {}))
        key = place.key or name
        if key in arrays or (arrays and place.suffix not in ARCHIVES):
            raise ValueError(f"{place} is named for two outputs")
        if place.dtype:
            raise ValueError(f"{place} is an output, whose dtype the operator decides")
        if place.suffix in TORCH_FILES:
            raise ValueError(f"{place} must be a .npy, .npz, .safetensors or raw file")
        arrays[key] = array
    with drafts([place.path for place, _ in files.values()], inputs) as paths:
        for draft, (place, arrays) in zip(paths, files.values(), strict=True):
            first = next(iter(arrays.values()))
            with writing(place.path), draft.open("wb") as file:
                if place.suffix == ".safetensors":
                    write_safetensors(file, arrays)
                elif place.suffix == ".npz":
                    write_npz(file, arrays)
                elif place.suffix == ".npy":
                    write_npy(file, first)
                else:
                    file.write(first.reshape(-1).view(np.uint8).data)
