"""Drops a Relu or a Clip before an AscendQuant that would saturate at its limits anyway.

Quantizing is monotonic. So if a limit gives the same value as the infinity beyond it, everything
between the two does. After a calibration that is the usual case.
"""

import numpy as np

import foothill
from foothill.onnx._graph import Graph
from foothill.onnx._nodes import Foreign


def unclipped(graph: Graph, quant: Foreign, x: str) -> str:
    """Returns a tensor that `quant` takes to the same values as it does x."""
    maker, dtype = graph.edits.makers.get(x), graph.dtype(x)
    if maker is None or maker.domain or maker.op_type not in ("Relu", "Clip") or dtype is None:
        return x
    limits = np.array([0 if maker.op_type == "Relu" else -np.inf, np.inf], dtype)
    for i, name in enumerate(maker.input[1:3]):
        if name:
            if (value := graph.constants.value(name)) is None or value.size != 1:
                return x
            limits[i] = value.item()
    ends = np.stack([limits, np.array([-np.inf, np.inf], dtype)])
    clipped, whole = foothill.ascend_quant(ends, **quant.attributes)
    return str(maker.input[0]) if limits[0] < limits[1] and (clipped == whole).all() else x
