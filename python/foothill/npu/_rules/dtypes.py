"""Dtypes that a chip's kernels do not take.

torch_npu's docs list the dtypes of each function, but leave out many that work: bfloat16 for mm,
float64 for cos. So these rules name what is refused, and a mere gap in those lists is not enough.
"""

import torch

from foothill.npu._rules.rule import (
    EVERY,
    THE_310P,
    THE_910S,
    THE_950,
    Operands,
    Rule,
    Test,
    is_on_npu,
    members,
)

INTEGERS = torch.uint8, torch.int8, torch.int16, torch.int32, torch.int64
COMPLEX = torch.complex64, torch.complex128


def of(*refused: torch.dtype) -> Test:
    return lambda x: f"of {x.dtype}" if x.dtype in refused else None


def other_than(allowed: torch.dtype) -> Test:
    return lambda x: f"of {x.dtype} rather than {allowed}" if x.dtype != allowed else None


def _casts_on_npu(operands: Operands) -> bool:
    """A transfer is cast on the host."""
    (target,), (source,) = members(operands, "self"), members(operands, "src")
    return is_on_npu(target) and is_on_npu(source) and target.dtype != source.dtype


# These move bytes or read metadata, and compute nothing.
_STORAGE = """_assert_tensor_metadata _local_scalar_dense clone copy is_pinned is_same_size
is_set_to"""

RULES = (
    Rule(
        operators=EVERY,
        but=_STORAGE,
        test=of(torch.bfloat16),
        chips=THE_310P,
        source="hiyouga/LlamaFactory#7522",
    ),
    Rule(
        operators="copy",
        test=of(torch.bfloat16),
        when=_casts_on_npu,
        chips=THE_310P,
        source="hiyouga/LlamaFactory#7522",
    ),
    Rule(
        namespace="npu",
        operators="npu_quant_matmul",
        operands="bias",
        test=other_than(torch.int32),
        chips=THE_310P,
        source="vllm-project/vllm-ascend#14152",
    ),
    Rule(
        namespace="npu",
        operators="npu_grouped_matmul",
        operands="x weight",
        test=other_than(torch.float16),
        chips=THE_310P,
        source="torch_npu-npu_grouped_matmul.md",
    ),
    Rule(
        operators="mm addmm bmm baddbmm",
        test=of(*INTEGERS, torch.float64, *COMPLEX),
        source="vllm-project/vllm-omni#6595",
    ),
    Rule(
        operators="repeat_interleave",
        operands="self",
        test=of(torch.float64, *COMPLEX),
        source="huggingface/diffusers#10820",
    ),
    Rule(
        operators="index",
        operands="self",
        test=of(torch.complex64),
        chips=THE_910S,
        source="vllm-project/vllm-omni#4911",
    ),
    Rule(
        operators="normal",
        test=of(torch.complex32),
        chips=THE_910S,
        source="flagos-ai/FlagGems#3267",
    ),
    Rule(
        operators="sort",
        operands="self",
        test=of(torch.float64),
        chips=THE_910S + THE_950,
        source="SortKernelNpuOpApi.cpp",
    ),
    Rule(
        operators="addcmul",
        operands="self",
        test=of(torch.int16),
        chips=THE_910S,
        source="disabled_tests_type.json",
    ),
    # The docs rule these out in so many words.
    Rule(
        operators="logaddexp logaddexp2 soft_margin_loss",
        operands="self",
        test=of(torch.float64),
        chips=THE_910S + THE_950,
        source="native_api",
    ),
    Rule(operators="cat", test=of(torch.complex64), chips=THE_950, source="native_api"),
    # In four releases of the docs, neither these layers nor their functions list float64 or fall
    # back to the CPU, and op-plugin tests none of them with it.
    Rule(
        operators="""avg_pool2d convolution gelu max_pool2d_with_indices
        mish native_batch_norm native_group_norm native_layer_norm nll_loss_forward silu""",
        operands="self input",
        test=of(torch.float64),
        chips=THE_910S + THE_950,
        source="native_api",
    ),
)
