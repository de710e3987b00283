"""Checks each NAME_deploy.onnx of a folder against the arrays in NAME.npz, loaded and converted."""

import sys
from pathlib import Path

import numpy as np
import onnx

from onnx_models.models import converted, session

paths = sorted(Path(sys.argv[1]).glob("*_deploy.onnx"))
assert paths
for path in paths:
    arrays = np.load(str(path).replace("_deploy.onnx", ".npz"))
    for load in session, converted:
        loaded = load(onnx.load(path))
        results = loaded.run(None, {x.name: arrays[x.name] for x in loaded.get_inputs()})
        for output, y in zip(loaded.get_outputs(), results, strict=True):
            error = np.abs(y - arrays[output.name]).max() / np.abs(arrays[output.name]).max()
            print(f"{path.name}, {load.__name__}: {output.name} is off by {error:g}")
            assert error <= 1e-5
