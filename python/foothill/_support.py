"""Which chips, backends and interfaces have each operator, for `foothill ops` and the docs."""

from foothill import _native, _registry
from foothill._registry import Definition

# Other operators have aclnn names too, but only these have an entry point in bindings/aclnn.
ACLNN_OPERATORS = {"dequant_swiglu_quant", "dynamic_quant", "foreach_expm1", "la_preprocess"}

NOTES = [
    "Every operator runs on the CPU, from Python, C++ and the `foothill` command.",
    "ascend910b is Atlas A2, ascend910_93 is Atlas A3, and ascend950 is A5. A ? means that it is "
    "not known whether the chip has the operator, and Foothill accepts the call.",
    "The Kirins are Huawei's consumer chips. The stand-in for torch_npu cannot act as one.",
    "The last column has the main torch_npu functions that run on each operator, and not all.",
    "The CUDA kernels have run under an emulator only, and not on a GPU.",
    "`foothill ops NAME` shows an operator's parameters, and its dtypes on each chip.",
]


def table() -> list[list[str]]:
    """Returns a heading, and then a row for each operator."""
    onnx_operators = {operator for _, _, operator, *_ in _native.onnx_nodes()}

    def row(op: Definition) -> list[str]:
        otherwise = "?" if op.other_chips_unknown else "no"
        chips = ["yes" if chip in op.chips else otherwise for chip in _native.chips]
        others = op.backends != "cpu", op.name in onnx_operators, op.name in ACLNN_OPERATORS
        torch_npu = ", ".join(alias.name for alias in op.torch_npu_names) or "no"
        return [op.name, *chips, *("yes" if has else "no" for has in others), torch_npu]

    heading = ["operator", *_native.chips, "CUDA", "ONNX", "aclnn", "torch_npu"]
    return [heading, *(row(op) for _, op in sorted(_registry.definitions().items()))]
