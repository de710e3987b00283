"""Ranks that a chip's kernels do not reach. Views have no kernel, so they may have any rank."""

from torch import Tensor

from foothill.npu._rules.rule import THE_910S, THE_950, Operands, Rule, is_on_npu, members

MAX_RANK = 8


def too_many_axes(x: Tensor) -> str | None:
    return f"of rank {x.ndim} (over {MAX_RANK})" if x.ndim > MAX_RANK else None


def _needs_kernel(operands: Operands) -> bool:
    """A contiguous tensor goes to or from the host as plain bytes."""
    both = members(operands, "self") + members(operands, "src")
    return all(map(is_on_npu, both)) or any(is_on_npu(x) and not x.is_contiguous() for x in both)


RULES = (
    Rule(
        operators="copy clone",
        test=too_many_axes,
        when=_needs_kernel,
        source="sgl-project/sglang#14159",
    ),
    Rule(
        operators="isin where _prelu_kernel",
        test=too_many_axes,
        chips=THE_910S + THE_950,
        source="native_api",
    ),
)
