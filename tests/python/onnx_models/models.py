"""Small ONNX models, and the ways to run one."""

import tempfile
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
from onnx import helper, numpy_helper

import foothill.onnx
from support import cases


def node(op_type, inputs, outputs, /, **attributes):
    """Names are separated by spaces, and _ is an absent one. A node is named after its output."""
    inputs, outputs = ([name.strip("_") for name in names.split()] for names in (inputs, outputs))
    return helper.make_node(op_type, inputs, outputs, **{"name": f"{outputs[0]}_node"} | attributes)


def info(name, like, shape=...):
    element_type = helper.np_dtype_to_tensor_dtype(like.dtype)
    return helper.make_tensor_value_info(name, element_type, like.shape if shape is ... else shape)


def graph(nodes, inputs, outputs, constants=None, shape=lambda array: array.shape):
    """Inputs and outputs are given by example."""
    ends = ([info(name, x, shape(x)) for name, x in end.items()] for end in (inputs, outputs))
    tensors = [
        numpy_helper.from_array(np.asarray(x), name) for name, x in (constants or {}).items()
    ]
    return helper.make_graph(nodes, "test", *ends, tensors)


def model(*args, opset=11, **kwargs):
    body = graph(*args, **kwargs)
    domains = {n.domain for n in body.node} & {"npu", "foothill"}
    opsets = [helper.make_opsetid("", opset), *(helper.make_opsetid(name, 1) for name in domains)]
    return helper.make_model(body, ir_version=9, opset_imports=opsets)


def session(proto):
    return foothill.onnx.InferenceSession(proto.SerializeToString())


def library_alone(proto):
    options = onnxruntime.SessionOptions()
    options.register_custom_ops_library(foothill.onnx.library_path())
    return onnxruntime.InferenceSession(proto.SerializeToString(), options)


def converted(proto):
    with tempfile.TemporaryDirectory() as folder:
        foothill.onnx.convert(proto.SerializeToString(), Path(folder, "out.onnx"))
        result = onnx.load(Path(folder, "out.onnx"))
    if all(x.type.tensor_type.HasField("shape") for x in proto.graph.input):
        onnx.checker.check_model(result, full_check=True)
    return onnxruntime.InferenceSession(result.SerializeToString())


both_ways = cases("load", [session, converted])


def unknown_dims(array):
    return [None] * array.ndim


def unknown_rank(array):
    return None
