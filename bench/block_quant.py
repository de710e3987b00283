"""The block quantizers, each family against DynamicQuant of the same tensor to the same type."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import torch

import foothill

from .buffers import normal
from .cases import Case
from .variants import Variant

WIDTH = 4096


def _family(n: int, dst_type: str, function: Any, **options: dict[str, Any]) -> Iterator[Variant]:
    """DynamicQuant, and then `function` with each of the options."""
    x = normal(n // WIDTH, WIDTH, dtype=torch.bfloat16)
    theirs = "int4" if dst_type.startswith("float4") else dst_type  # DynamicQuant has no float4
    yield Variant(f"DynamicQuant to {theirs}", partial(foothill.dynamic_quant, x, dst_type=theirs))
    for label, each in options.items():
        yield Variant(label, partial(function, x, dst_type=dst_type, **each))


def mx_to_e4m3fn(n: int) -> Iterator[Variant]:
    rules = {"floor": {}, "round_up": {"scale_alg": "round_up"}}
    return _family(n, "float8_e4m3fn", foothill.dynamic_mx_quant, **rules)


def mx_to_e5m2(n: int) -> Iterator[Variant]:
    return _family(n, "float8_e5m2", foothill.dynamic_mx_quant, floor={})


def mx_to_e2m1(n: int) -> Iterator[Variant]:
    modes = {"rint": {}, "round": {"round_mode": "round"}}
    return _family(n, "float4_e2m1", foothill.dynamic_mx_quant, **modes)


def mx_down_columns(n: int) -> Iterator[Variant]:
    return _family(n, "float8_e4m3fn", foothill.dynamic_mx_quant, e4m3fn={"axis": 0})


def blocks_to_e4m3fn(n: int) -> Iterator[Variant]:
    sizes = {f"{rows} by 128": {"row_block_size": rows} for rows in (1, 128)}
    return _family(n, "float8_e4m3fn", foothill.dynamic_block_quant, **sizes)


def blocks_to_int8(n: int) -> Iterator[Variant]:
    return _family(n, "int8", foothill.dynamic_block_quant, **{"1 by 128": {}})


_TARGETS = {mx_to_e4m3fn: 1.5, mx_to_e5m2: 1.5} | dict.fromkeys(
    [mx_to_e2m1, mx_down_columns, blocks_to_e4m3fn, blocks_to_int8]
)
CLOSE_TO_DYNAMIC_QUANT = [
    Case(family, tokens * WIDTH, target)
    for family, target in _TARGETS.items()
    for tokens in (1, 32, 4096)
]
