"""MindIE-SD's laser attention, which takes what its la_preprocess returns."""

import torch
from torch import Tensor

import foothill
from foothill.npu._operators.poison import wipe
from foothill.npu._operators.translation import on_chip, operator, refusal
from foothill.npu._settings import settings

_ALIGNMENT = 256
_NO_PADDING = 2**31 - 1


@operator(
    f"""mindiesd::la(Tensor query, Tensor key, Tensor value, Tensor? atten_mask=None,
    Tensor? alibi_mask=None, Tensor? drop_mask=None, float scale_value=1.0, int head_num=2,
    str input_layout='BNSD', float keep_prob=1.0, int pre_tokens={_NO_PADDING}, int next_tokens=1,
    bool is_highPrecision=True) -> (Tensor, Tensor)""",
    names={"scale": "scale_value"},
    spelling={"padded_keys": "pre_tokens", "precise": "is_highPrecision"},
)
def laser_attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    scale_value: float,
    head_num: int,
    padded_keys: int,
    next_tokens: int,  # A chip ignores this one and the next.
    precise: bool,
) -> tuple[Tensor, Tensor]:
    """Returns lse, which a chip never writes, and then the result. Both are float32.

    pre_tokens is not a window here, but the number of keys at the end that are hidden.
    """
    if not settings.soc.startswith("ascend910"):
        raise refusal("soc", f"{settings.soc} does not have this operator")
    for name, x in dict(query=query, key=key, value=value).items():
        if x.dtype != torch.float16:
            raise refusal(name, f"must be float16, got {x.dtype}")
        if x.ndim != 4 or x.shape[2] % _ALIGNMENT != 0 or x.shape[3] != 128:
            shape = f"[B, N, a multiple of {_ALIGNMENT}, 128]"
            raise refusal(name, f"must be {shape}, got {tuple(x.shape)}")
    if head_num != query.shape[1]:
        raise refusal("head_num", f"must be query's {query.shape[1]} heads, got {head_num}")
    if padded_keys == _NO_PADDING:
        padded_keys = 0
    if not 0 <= padded_keys < _ALIGNMENT:
        raise refusal("pre_tokens", f"must count fewer than 256 padded keys, got {padded_keys}")

    key, value = (x[:, :, : x.shape[2] - padded_keys].transpose(1, 2) for x in (key, value))
    y = query.new_empty(query.shape, dtype=torch.float32)
    lse = y.new_empty(query.shape[:3])
    on_chip(foothill.attention)(
        query.float().transpose(1, 2), key, value, scale=scale_value, out=(y.transpose(1, 2), lse)
    )
    return wipe(lse), y
