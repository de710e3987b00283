"""The routers of torch_npu and vllm-ascend, which choose each token's experts."""

from typing import Any

import torch
from torch import Tensor

import foothill
from foothill.npu._device import untraced
from foothill.npu._operators.gradient import refuse_any_backward
from foothill.npu._operators.poison import wipe
from foothill.npu._operators.translation import choose, on_chip, operator, refusal
from foothill.npu._settings import settings

_SCORINGS: dict[int, Any] = {0: "softmax", 1: "sigmoid"}
_GROUP_RANKINGS: dict[int, Any] = {0: "max", 1: "top2_sum"}
_NAMES = {"group_ranking": "group_select_mode", "scale": "routed_scaling_factor", "epsilon": "eps"}


@operator(
    """_C_ascend::moe_gating_top_k(Tensor x, int k, int k_group, int group_count,
    int group_select_mode, int renorm, int norm_type, bool out_flag, float routed_scaling_factor,
    float eps, Tensor? bias_opt=None) -> (Tensor y, Tensor expert_idx, Tensor out)""",
    names=_NAMES | {"bias": "bias_opt"},
)
def vllm_gating_top_k(
    x: Tensor,
    k: int,
    k_group: int,
    group_count: int,
    group_select_mode: int,
    renorm: int,
    norm_type: int,
    out_flag: bool,
    routed_scaling_factor: float,
    eps: float,
    bias_opt: Tensor | None,
) -> tuple[Tensor, Tensor, Tensor]:
    scoring = choose("norm_type", norm_type, _SCORINGS)
    y, expert_idx, scores = on_chip(foothill.moe_gating_top_k)(
        x,
        bias=bias_opt,
        k=k,
        scoring=scoring,
        group_count=group_count,
        k_group=k_group,
        group_ranking=choose("group_select_mode", group_select_mode, _GROUP_RANKINGS),
        renormalize=choose("renorm", renorm, {0: scoring == "sigmoid", 1: True}),
        epsilon=eps,
        scale=routed_scaling_factor,
        output_scores=out_flag,
    )
    if scores is None:
        scores = wipe(x.new_empty(x.shape, dtype=torch.float32))
    return y, expert_idx, scores


def _differentiate_weights(qualified: str, library: torch.library.Library) -> None:
    """Gives the weights the gradient of their formula, with the choice of experts held fixed.

    torch.library.register_autograd cannot do it, as the schema has keyword-only tensors.
    """

    def forward(x: Tensor, k: int, **options: Any) -> tuple[Tensor, Tensor, Tensor]:
        with torch._C._AutoDispatchBelowAutograd():
            y, expert_idx, scores = torch.ops.npu.npu_moe_gating_top_k(x, k, **options)
        if not (x.requires_grad and torch.is_grad_enabled()):
            return y, expert_idx, scores
        if options.get("norm_type", 0) == 0:
            weights = x.float().softmax(-1).gather(-1, expert_idx.long())
        else:
            weights = x.float().gather(-1, expert_idx.long()).sigmoid()
            weights = weights / (weights.sum(-1, keepdim=True) + options.get("eps", 1e-20))
        zeros = (weights - weights.detach()) * options.get("routed_scaling_factor", 1.0)
        return y + zeros.to(y.dtype), expert_idx, scores

    library.impl(qualified, untraced(forward), "Autograd", allow_override=True)


@operator(
    """npu::npu_moe_gating_top_k(Tensor x, int k, *, Tensor? bias=None, Tensor? input_ids=None,
    Tensor? tid2eid=None, int k_group=1, int group_count=1, int group_select_mode=0, int renorm=0,
    int norm_type=0, bool out_flag=False, float routed_scaling_factor=1.0, float eps=1e-20)
    -> (Tensor, Tensor, Tensor)""",
    names=_NAMES,
    gradient=_differentiate_weights,
)
def gating_top_k(
    x: Tensor,
    k: int,
    bias: Tensor | None,
    k_group: int,
    group_count: int,
    group_select_mode: int,
    renorm: int,
    norm_type: int,
    out_flag: bool,
    routed_scaling_factor: float,
    eps: float,
) -> tuple[Tensor, Tensor, Tensor]:
    if renorm != 0:
        raise refusal("renorm", f"must be 0, got {renorm}")
    # The manual rules this out, though vllm-ascend tests its own kernel with such groups.
    if settings.soc.startswith("ascend910") and x.shape[-1:] == (2 * group_count,):
        raise refusal("group_count", f"must give groups of more than 2 experts on {settings.soc}")
    groups = k_group, group_count, group_select_mode
    return vllm_gating_top_k(
        x, k, *groups, renorm, norm_type, out_flag, routed_scaling_factor, eps, bias
    )


@operator(
    """npu::npu_moe_gating_top_k_softmax(Tensor x, Tensor? finished=None, int k=1)
    -> (Tensor, Tensor, Tensor)""",
    gradient=refuse_any_backward,
)
def gating_top_k_softmax(
    x: Tensor, finished: Tensor | None, k: int
) -> tuple[Tensor, Tensor, Tensor]:
    if x.ndim not in (2, 3):
        raise refusal("x", f"must have rank 2 or 3, got shape {list(x.shape)}")
    *leading, experts = x.shape
    if not 0 <= k <= 1024:
        raise refusal("k", f"must be from 0 to 1024, got {k}")
    if finished is not None and (finished.dtype != torch.bool or finished.shape != x.shape[:-1]):
        got = f"{finished.dtype} of shape {list(finished.shape)}"
        raise refusal("finished", f"must be bool of shape {leading}, got {got}")

    # This is another kernel on a chip, without the limits of npu_moe_gating_top_k's groups.
    y, expert_idx, _ = foothill.moe_gating_top_k(x.flatten(0, -2), k=max(k, 1))
    tokens = y.shape[0]
    row_idx = torch.arange(k * tokens, dtype=torch.int32, device=x.device).view(k, tokens).T
    y, expert_idx, row_idx = (
        each[:, :k].contiguous().view(*leading, k) for each in (y, expert_idx, row_idx)
    )
    if finished is not None:
        expert_idx = expert_idx.masked_fill(finished[..., None], experts)
    return y, expert_idx, row_idx
