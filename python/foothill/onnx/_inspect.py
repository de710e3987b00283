"""What a model's Ascend nodes hold, decoded."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from foothill.onnx import _words
from foothill.onnx._constants import Constants
from foothill.onnx._files import ModelFile, Source, naming
from foothill.onnx._flatten import Flat
from foothill.onnx._nodes import Foreign, blaming, is_foreign
from foothill.onnx._protos import all_nodes


def inspect(source: Source) -> list[dict[str, Any]]:
    """For each node that ONNX lacks: its `name`, `op_type`, attributes and decoded parameters."""
    rows = []
    with naming(source):
        file = ModelFile(source)
        constants = Constants(file, Flat(file))
        for node in filter(is_foreign, all_nodes(file.model.graph)):
            with blaming(node):
                foreign = Foreign(node)
                details = foreign.attributes | dict(_decode(constants, foreign))
            name = node.name or next(iter(node.output), "")
            rows.append({"name": name, "op_type": node.op_type, **details})
    return rows


def _decode(constants: Constants, node: Foreign) -> Iterator[tuple[str, Any]]:
    op = node.definition.name
    for operand in ("deq_scale", "req_scale"):
        if operand not in node.inputs:
            continue
        words = constants.default(node.inputs[operand])
        if words is None:
            yield operand, "not constant"
            continue
        if words.dtype != np.uint64 and (op, words.dtype.name) != ("ascend_dequant", "float16"):
            raise TypeError(f"{operand} must be uint64, got {words.dtype}")
        words = words.ravel()
        if op == "ascend_dequant_s16":
            yield "shift", _words.shift(words).tolist()
            yield "relu_flag", node.attributes["relu_flag"] or _words.asks_for_relu(words)
            continue
        yield "scale", _words.multiplier(words).tolist()
        if operand == "req_scale":
            yield "shift", _words.requant_shift(words).tolist()
            yield "zero_point", _words.requant_zero_point(words).tolist()
        elif words.dtype == np.uint64 and _words.field(words, 32, 8).any():
            yield "unused_shift", _words.field(words, 32, 8).tolist()
