"""The same work in ONNX Runtime."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import onnxruntime
from onnx import GraphProto, TensorProto, helper, numpy_helper
from torch import Tensor


def _session(graph: GraphProto) -> Any:
    model = helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 13)])
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(
        model.SerializeToString(), options, providers=["CPUExecutionProvider"]
    )


def dynamic_quantize_linear(x: Tensor) -> Callable[[], Any]:
    """It takes float32 alone, and gives uint8 codes with a scale and a whole zero point."""
    outputs = {"y": TensorProto.UINT8, "scale": TensorProto.FLOAT, "zero": TensorProto.UINT8}
    graph = helper.make_graph(
        [helper.make_node("DynamicQuantizeLinear", ["x"], list(outputs))],
        "quantizer",
        [helper.make_tensor_value_info("x", TensorProto.FLOAT, x.shape)],
        [helper.make_tensor_value_info(name, dtype, None) for name, dtype in outputs.items()],
    )
    return partial(_session(graph).run, list(outputs), {"x": x.numpy()})


def matmul_integer(x: Tensor, weight: Tensor, x_type: str, weight_type: str) -> Callable[[], Any]:
    """ONNX Runtime's product, with a constant weight so that it is packed ahead of time."""

    def encode(operand: Tensor, kind: str) -> tuple[Any, Any]:
        if kind == "s8":
            return operand.numpy(), np.array(0, np.int8)
        return operand.numpy().view(np.uint8) ^ 128, np.array(128, np.uint8)

    (a, a_zero), (b, b_zero) = encode(x, x_type), encode(weight, weight_type)
    constants = {"b": b, "a_zero": a_zero, "b_zero": b_zero}
    graph = helper.make_graph(
        [helper.make_node("MatMulInteger", ["a", *constants], ["y"])],
        "product",
        [helper.make_tensor_value_info("a", helper.np_dtype_to_tensor_dtype(a.dtype), a.shape)],
        [helper.make_tensor_value_info("y", TensorProto.INT32, (len(a), b.shape[1]))],
        [numpy_helper.from_array(value, name) for name, value in constants.items()],
    )
    return partial(_session(graph).run, ["y"], {"a": a})
