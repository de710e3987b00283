"""Which operands must, may and must not be in an internal format such as FRACTAL_NZ.

Before the 950, an operator that has an older kernel beside its aclnn one falls back to it for such
an operand. That is why most of torch's operators have a rule for the 950 alone.
"""

import torch
from torch import Tensor

from foothill.npu._operators.formats import BASE_FORMATS, NZ_FORMATS, format_of
from foothill.npu._rules.rule import THE_310P, THE_910S, THE_950, Operands, Rule, is_on_npu, members
from foothill.npu._settings import settings


def internal(x: Tensor) -> str | None:
    return None if format_of(x) in BASE_FORMATS else f"in {format_of(x)}"


def internal_but_not_nz(x: Tensor) -> str | None:
    return None if format_of(x) in NZ_FORMATS else internal(x)


def not_nz(x: Tensor) -> str | None:
    return None if format_of(x) in NZ_FORMATS else "that was not cast to FRACTAL_NZ"


def nz_vector(x: Tensor) -> str | None:
    is_refused = format_of(x) in NZ_FORMATS and 1 in x.shape[-2:]
    return "in FRACTAL_NZ with a K or N of 1" if is_refused else None


def nz_untransposed(x: Tensor) -> str | None:
    if format_of(x) not in NZ_FORMATS or not x.is_contiguous() or 1 in x.shape[-2:]:
        return None
    return "in FRACTAL_NZ that is not the transpose of an [N, K] weight"


def _reaches_nz_kernel(operands: Operands) -> bool:
    """An older kernel takes float32, and a left operand that is in an internal format too."""
    (left,) = members(operands, "mat1") or members(operands, "self")
    return settings.soc in THE_950 or (left.dtype != torch.float32 and not internal(left))


def _writes_to_npu(operands: Operands) -> bool:
    return all(map(is_on_npu, members(operands, "self")))


def _has_python_totals(operands: Operands) -> bool:
    """Tells the overload `List`: one x has several weights, and no tensor says how to share it."""
    is_shared = len(members(operands, "x")) < len(members(operands, "weight"))
    return is_shared and "group_list" not in operands


_DISPATCH = "op_plugin_functions.yaml"  # an operator needs `internal_format_opapi` there

RULES = (
    Rule(
        namespace="_C_ascend",
        operators="""grouped_matmul_swiglu_quant_weight_nz
        grouped_matmul_swiglu_quant_weight_nz_tensor_list""",
        operands="weight",
        test=not_nz,
        source="vllm-project/vllm-ascend#4889",
    ),
    Rule(
        namespace="npu",
        operators="""npu_add_rms_norm_dynamic_quant npu_dequant_swiglu_quant npu_dynamic_quant
        npu_dynamic_quant_asymmetric npu_moe_init_routing_v2 npu_moe_token_unpermute npu_swiglu
        npu_trans_quant_param""",
        test=internal,
        source=_DISPATCH,
    ),
    Rule(
        namespace="npu",
        operators="npu_rms_norm npu_add_rms_norm",
        test=internal,
        chips=THE_950,
        source=_DISPATCH,
    ),
    Rule(
        namespace="npu",
        operators="""npu_moe_finalize_routing npu_moe_gating_top_k npu_moe_gating_top_k_softmax
        npu_moe_token_permute npu_top_k_top_p""",
        test=internal,
        source=_DISPATCH,
    ),
    Rule(
        namespace="npu",
        operators="npu_grouped_matmul",
        test=internal,
        when=_has_python_totals,
        source=_DISPATCH,
    ),
    Rule(
        namespace="npu",
        operators="npu_scatter_pa_kv_cache",
        operands="key value slot_mapping",
        test=internal,
        source="torch_npu-npu_scatter_pa_kv_cache.md",
    ),
    Rule(
        namespace="npu",
        operators="npu_quant_matmul",
        operands="x1 offset pertoken_scale bias",
        test=internal,
        source="torch_npu-npu_quant_matmul.md",
    ),
    Rule(
        namespace="npu",
        operators="npu_quant_matmul",
        operands="x2",
        test=internal_but_not_nz,
        source="QuantMatmulKernelNpuOpApi.cpp",
    ),
    Rule(
        namespace="npu",
        operators="npu_quant_matmul",
        operands="x2",
        test=nz_untransposed,
        chips=THE_310P,
        source="vllm-project/vllm-ascend#1736",
    ),
    Rule(
        operators="mm",
        operands="mat2",
        test=nz_vector,
        when=_reaches_nz_kernel,
        source="vllm-project/vllm-ascend#11621",
    ),
    Rule(
        operators="addmm",
        operands="mat2",
        test=nz_vector,
        when=_reaches_nz_kernel,
        chips=THE_910S + THE_950,  # the 310P has only the older kernel
        source="vllm-project/vllm-ascend#11621",
    ),
    Rule(
        operators="mm addmm bmm",
        operands="self mat1",
        test=internal,
        chips=THE_950,
        source="op_api_common.h",
    ),
    Rule(
        operators="mm addmm bmm",
        operands="mat2",
        test=internal_but_not_nz,
        chips=THE_950,
        source="op_api_common.h",
    ),
    Rule(
        operators="copy clone",
        test=internal,
        when=_writes_to_npu,
        chips=THE_950,
        source="CopyKernelOpApi.cpp",
    ),
    Rule(
        operators="""add cat constant_pad_nd div embedding fill gather index index_select
        mean mul neg stack sub sum zero""",
        test=internal,
        chips=THE_950,
        source=_DISPATCH,
    ),
)
