"""torch_npu's sparse modes, as the mask and the band that foothill.attention takes."""

from typing import Any

from torch import Tensor

from foothill.npu._operators.translation import lacking, refusal

_TEMPLATE = 2048, 2048


def visibility(
    sparse_mode: int,
    atten_mask: Tensor | None,
    pre: int,
    next: int,
    query: Tensor,
    key: Tensor | None,
) -> dict[str, Any]:
    """Returns the arguments that say which keys a query sees.

    `query` and `key` are views as BSND or TND, and `key` is None for a paged cache.
    """
    if sparse_mode < 0:
        raise refusal("sparse_mode", f"must not be negative, got {sparse_mode}")
    if sparse_mode > 4:
        raise lacking(f"sparse_mode={sparse_mode}")
    if atten_mask is None:
        if sparse_mode != 0:
            raise refusal("atten_mask", f"must be given in sparse_mode {sparse_mode}")
        return {}
    band = dict(window_left=pre, window_right=next)
    if sparse_mode < 2:
        hidden = dict(hide_mask=full_mask("atten_mask", atten_mask, query, key))
        return hidden | band | dict(top_left=True) if sparse_mode == 0 else hidden
    _check_template(atten_mask, sparse_mode)
    return band if sparse_mode == 4 else dict(causal=True, top_left=sparse_mode == 2)


def _check_template(mask: Tensor, sparse_mode: int) -> None:
    """The modes from 2 on take a fixed triangle, whatever the lengths, so it is never read."""
    shape = tuple(mask.shape)
    if shape not in (_TEMPLATE, (1, *_TEMPLATE), (1, 1, *_TEMPLATE)):
        raise refusal(
            "atten_mask", f"must be [2048, 2048] in sparse_mode {sparse_mode}, got {shape}"
        )
    if mask.is_floating_point() or mask.itemsize != 1:
        raise refusal("atten_mask", f"must be bool, int8 or uint8, got {mask.dtype}")


def full_mask(name: str, mask: Tensor, query: Tensor, key: Tensor | None) -> Tensor:
    """Views [Sq, Skv], [B, Sq, Skv] or [B, N, Sq, Skv] as the last, where B and N may be 1.

    A chip does not broadcast the last two axes, as Foothill would.
    """
    shape = tuple(mask.shape)
    if not 2 <= mask.ndim <= 4:
        raise refusal(name, f"must have rank 2 to 4, got {shape}")
    for axis, tokens, what in (-2, query, "queries"), (-1, key, "keys"):
        if tokens is not None and tokens.ndim == 4 and shape[axis] < tokens.shape[1]:
            raise refusal(name, f"must cover {tokens.shape[1]} {what}, got {shape}")
    return mask[None, None] if mask.ndim == 2 else mask[:, None] if mask.ndim == 3 else mask
