"""Quantized layers as deploy models, with their results from PyTorch's float64 layers."""

import numpy as np
import torch

from ops import ascend_quant
from support import F32
from support.channels import scale_words

from .models import model, node

QUANT = dict(scale=30.0, offset=-37.0)


def double(*arrays):
    return [torch.from_numpy(np.array(array, np.float64)) for array in arrays]


def layer(x, nodes, constants, reference, *, axis=1, quant=QUANT, **options):
    """AscendQuant, then `nodes` from q to s, then AscendDequant: the model, and its result."""
    (centred,) = double(ascend_quant.oracle(x, **quant).astype(float) - quant["offset"])
    sums = reference(centred, *double(*constants.values())).numpy()
    words, axis = scale_words(sums.shape[axis] if axis else 1), axis or 0
    m = words.astype(np.uint32).view(F32)
    want = np.moveaxis(np.moveaxis(sums.astype(F32), axis, -1) * m, -1, axis)
    spelled = quant | {"dst_type": quant.get("dst_type", "int8").upper()}
    nodes = [
        node("AscendQuant", "x", "q", **spelled),
        *nodes,
        node("AscendDequant", "s words", "y"),
    ]
    return model(nodes, dict(x=x), dict(y=want), constants | dict(words=words), **options), want
