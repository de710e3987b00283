"""torch_npu's Megatron-style sort of tokens by expert, and its weighted sum with residuals."""

from typing import Any

import torch
from torch import Tensor

import foothill
from foothill.npu._operators.gradient import refuse_any_backward
from foothill.npu._operators.translation import choose, operator, refusal

_FLOATS = torch.float32, torch.float16, torch.bfloat16


def _sum_over_copies(qualified: str, library: torch.library.Library) -> None:
    """A token's gradient is the sum of those of its rows. A pair that was dropped has none."""

    def save(ctx: Any, inputs: tuple[Any, ...], output: tuple[Tensor, Tensor]) -> None:
        ctx.pairs = inputs[1].shape[0], _slots(inputs[1])
        ctx.save_for_backward(output[1])

    def backward(ctx: Any, grad: Tensor, _: Tensor) -> tuple[Tensor | None, ...]:
        (row_idx,) = ctx.saved_tensors
        row_idx = row_idx.masked_fill(row_idx >= grad.shape[0], -1)
        summed = torch.ops.npu.npu_moe_token_unpermute(grad, row_idx, grad.new_ones(ctx.pairs))
        return summed, *(None for _ in ctx.needs_input_grad[1:])

    torch.library.register_autograd(qualified, backward, setup_context=save, lib=library)


def _slots(indices: Tensor) -> int:
    return 1 if indices.ndim == 1 else indices.shape[1]


@operator(
    """npu::npu_moe_token_permute(Tensor tokens, Tensor indices, int? num_out_tokens=None,
    bool padded_mode=False) -> (Tensor, Tensor)""",
    gradient=_sum_over_copies,
)
def token_permute(
    tokens: Tensor, indices: Tensor, num_out_tokens: int | None
) -> tuple[Tensor, Tensor]:
    """Rows are only copied. moe_init_routing would not do: it counts, so it must know how many
    experts there are, and here an index may be any integer."""
    if tokens.ndim != 2 or not (tokens.dtype in _FLOATS or tokens.element_size() == 1):
        raise refusal("tokens", f"must be a matrix of floats or of 8-bit values, got {_of(tokens)}")
    if indices.dtype not in (torch.int32, torch.int64) or indices.ndim not in (1, 2):
        raise refusal("indices", f"must be int32 or int64 of rank 1 or 2, got {_of(indices)}")
    if indices.shape[0] != tokens.shape[0] or _slots(indices) > 512:
        reason = f"must have a row of at most 512 for each of the {tokens.shape[0]} tokens"
        raise refusal("indices", f"{reason}, got {_of(indices)}")
    pairs, limit = indices.numel(), num_out_tokens or 0
    if pairs + limit < 0:
        raise refusal("num_out_tokens", f"must not drop more than the {pairs} rows, got {limit}")

    order = indices.flatten().argsort(stable=True)
    rows = torch.arange(pairs, dtype=torch.int32, device=order.device)
    kept = order[: torch.sym_min(limit, pairs) if limit > 0 else pairs + limit]
    return tokens.index_select(0, kept // _slots(indices)), rows.scatter(0, order, rows)


@operator(
    """npu::npu_moe_finalize_routing(Tensor expanded_permuted_rows, Tensor? skip1, Tensor? skip2,
    Tensor? bias, Tensor? scales, Tensor expanded_src_to_dst_row, Tensor? export_for_source_row,
    int? drop_pad_mode=0, int? k=1) -> Tensor""",
    names={"row_idx": "expanded_src_to_dst_row", "probs": "scales"},
    gradient=refuse_any_backward,
)
def finalize_routing(
    expanded_permuted_rows: Tensor,
    skip1: Tensor | None,
    skip2: Tensor | None,
    bias: Tensor | None,
    scales: Tensor | None,
    expanded_src_to_dst_row: Tensor,
    export_for_source_row: Tensor | None,
    drop_pad_mode: int | None,
    k: int | None,
) -> Tensor:
    """Adds the skips to the weighted sums of the rows and of the biases, all in float32."""
    rows, row_idx, mode = expanded_permuted_rows, expanded_src_to_dst_row, drop_pad_mode or 0
    rank = choose("drop_pad_mode", mode, {0: 2, 1: 3, 2: 2, 3: 3})
    if rows.ndim != rank or rows.dtype not in _FLOATS:
        reason = f"must be floats of rank {rank} with {drop_pad_mode=}, got {_of(rows)}"
        raise refusal("expanded_permuted_rows", reason)
    scales = _ones_for(row_idx, 1 if k is None else k) if scales is None else scales
    if scales.ndim != 2:
        raise refusal("scales", f"must have rank 2, got {_of(scales)}")
    (tokens, slots), width = scales.shape, rows.shape[-1]
    _require("expanded_src_to_dst_row", row_idx, torch.int32, tokens * slots)
    if mode < 2:  # The table is ordered by slot, and not by token.
        row_idx = row_idx.reshape(slots, tokens).T.flatten()

    y = foothill.moe_token_unpermute(rows.flatten(0, -2).float(), row_idx, scales)
    if bias is not None:
        _require("bias", bias, rows.dtype, *bias.shape[:1], width)
        y += _weighted_biases(bias, export_for_source_row, scales)
    if skip1 is None and skip2 is not None:
        raise refusal("skip1", "is required with skip2")
    for name, skip in ("skip1", skip1), ("skip2", skip2):
        if skip is not None:
            _require(name, skip, rows.dtype, tokens, width)
            y += skip
    return y.to(rows.dtype)


def _ones_for(row_idx: Tensor, slots: int) -> Tensor:
    if slots < 1 or row_idx.numel() % slots != 0:
        raise refusal("k", f"must be positive and divide the {row_idx.numel()} pairs, got {slots}")
    return row_idx.new_ones((row_idx.numel() // slots, slots), dtype=torch.float32)


def _weighted_biases(bias: Tensor, experts: Tensor | None, scales: Tensor) -> Tensor:
    if experts is None:
        raise refusal("export_for_source_row", "is required with bias")
    _require("export_for_source_row", experts, torch.int32, *scales.shape)
    try:
        return foothill.moe_token_unpermute(bias.float(), experts.flatten(), scales)
    except ValueError:  # Only the values of the table are left to be wrong.
        reason = f"must hold experts from 0 to {bias.shape[0] - 1}, the rows of bias"
        raise refusal("export_for_source_row", reason) from None


def _require(name: str, tensor: Tensor, dtype: torch.dtype, *shape: int) -> None:
    if tensor.dtype != dtype or tensor.shape != shape:
        raise refusal(name, f"must be {dtype} of shape {list(shape)}, got {_of(tensor)}")


def _of(tensor: Tensor) -> str:
    return f"{tensor.dtype} of shape {list(tensor.shape)}"
