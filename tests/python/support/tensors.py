"""Torch tensors with the bits of NumPy arrays, and the reverse."""

import ml_dtypes
import torch

from .arrays import bits


def to_torch(array):
    return torch.from_numpy(bits(array).copy()).view(getattr(torch, array.dtype.name))


def to_numpy(result):
    if isinstance(result, list | tuple):
        return type(result)(map(to_numpy, result))
    if result is None:
        return None
    name = str(result.dtype).removeprefix("torch.")
    raw = result.contiguous().view(getattr(torch, f"uint{8 * result.itemsize}")).numpy()
    return raw.view(getattr(ml_dtypes, name, name))
