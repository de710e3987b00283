"""What is measured. An operator needs a function that builds its Work, and rows in the tables."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Generic, TypeVar

import numpy as np
import torch
from torch import Tensor

import foothill

from . import peers
from .buffers import integers, normal, uniform


@dataclass(frozen=True)
class Work:
    label: str
    inputs: Sequence[Tensor]  # all that the operator reads
    run: Callable[..., Any]  # calls Foothill, with an optional `out`
    reference: Callable[..., Any]  # the right answer, as a function of `inputs`
    rivals: peers.Peers = field(default_factory=dict)
    code_steps: int = 0  # how far an integer result may lie from the reference
    norm_error: float | None = None  # if so, the whole result is judged by its relative error
    # For rivals with a convention of their own: whether a result is right by it.
    judges: dict[str, Callable[[Any], bool]] = field(default_factory=dict)


Made = TypeVar("Made")


@dataclass(frozen=True)
class Case(Generic[Made]):
    operator: Callable[[int], Made]
    size: int
    target: float | None


def dequant_swiglu_quant(rows: int) -> Work:
    x = integers(2**15, rows, 4096, dtype=torch.int32)
    weight_scale, activation_scale = uniform(0.002, 0.01, 4096), uniform(0.01, 0.03, rows)
    quant_scale = uniform(0.5, 2, 2048)
    inputs = x, weight_scale, activation_scale, quant_scale
    return Work(
        f"DequantSwigluQuant, int32 [{rows},4096] to int8, dynamic",
        inputs,
        lambda out=None: foothill.dequant_swiglu_quant(
            x,
            weight_scale=weight_scale,
            activation_scale=activation_scale,
            quant_scale=quant_scale,
            activate_left=True,
            quant_mode="dynamic",
            out=out,
        ),
        peers.dequant_swiglu_quant,
        peers.in_torch(peers.dequant_swiglu_quant, *inputs),
        code_steps=1,
    )


def dynamic_quant(rows: int) -> Work:
    x = normal(rows, 7168, dtype=torch.bfloat16)
    theirs = peers.torchao_per_token(x) if x.is_cpu else {}
    return Work(
        f"DynamicQuant, bf16 [{rows},7168] to int8",
        [x],
        lambda out=None: foothill.dynamic_quant(x, out=out),
        peers.dynamic_quant,
        peers.in_torch(peers.dynamic_quant, x) | theirs,
        code_steps=1,
        judges=dict.fromkeys(theirs, partial(peers.dequantizes_to, x)),
    )


def dynamic_quant_per_tensor(rows: int) -> Work:
    from .onnx_peers import dynamic_quantize_linear  # which a machine with a GPU need not have

    x = normal(rows, 7168, dtype=torch.float16)
    theirs = {"DynamicQuantizeLinear, from fp32": dynamic_quantize_linear(x.float())}
    return Work(
        f"DynamicQuant, fp16 [{rows},7168] to int8, per tensor, asymmetric",
        [x],
        lambda out=None: foothill.dynamic_quant(
            x, quant_mode="pertensor", is_symmetrical=False, out=out
        ),
        peers.dynamic_quant_per_tensor,
        peers.in_torch(peers.dynamic_quant_per_tensor, x) | theirs,
        code_steps=1,
        judges=dict.fromkeys(theirs, partial(peers.dequantizes_to, x)),
    )


def la_preprocess(tokens: int) -> Work:
    q, k, v = (normal(1, tokens, 24, 128, dtype=torch.bfloat16) for _ in range(3))
    return Work(
        f"LaPreprocess, three bf16 [1,{tokens},24,128]",
        [q, k, v],
        lambda out=None: foothill.la_preprocess(q, k, v, out=out),
        peers.la_preprocess,
        peers.in_torch(peers.la_preprocess, q, k, v, to_compile=peers.la_preprocess_by_padding),
    )


def foreach_expm1(elements: int) -> Work:
    x = [normal(elements // 4) for _ in range(4)]
    rivals = peers.in_torch(peers.foreach_expm1, *x)
    if x[0].is_cpu:
        arrays = [tensor.numpy() for tensor in x]
        rivals["NumPy"] = lambda: list(map(np.expm1, arrays))
    return Work(
        f"ForeachExpm1, four fp32 [{elements // 4}]",
        x,
        lambda out=None: foothill.foreach_expm1(x, out=out),
        peers.foreach_expm1,
        rivals,
    )


def ascend_dequant_s16(batch: int) -> Work:
    x0 = integers(2**20, batch, 64, 56, 56, dtype=torch.int32)
    deq_scale = (torch.randint(16, (64,)) << 32).view(torch.uint64)
    x1 = integers(1000, 64, dtype=torch.int16)
    return Work(
        f"AscendDequantS16, int32 [{batch},64,56,56], per channel",
        [x0, deq_scale, x1],
        lambda out=None: foothill.ascend_dequant_s16(x0, deq_scale, x1, out=out),
        peers.ascend_dequant_s16,
        peers.in_torch(peers.ascend_dequant_s16, x0, deq_scale.view(torch.int64), x1),
    )


def _quant_matmul(rows: int, layout: str) -> Work:
    # The full int8 range exposes peers that saturate their partial sums.
    x = integers(128, rows, 2048, dtype=torch.int8)
    weight = integers(128, 2048, 4096, dtype=torch.int8)
    if layout == "column-major":
        weight = integers(128, 4096, 2048, dtype=torch.int8).T
    ours = foothill.pack_weight(weight) if layout == "packed" else weight
    same_layout: peers.Peers = {f"torch._int_mm, {layout}": partial(torch._int_mm, x, weight)}
    return Work(
        f"quant_matmul, int8 [{rows},2048] by {layout} [2048,4096]",
        [x, weight],
        lambda out=None: foothill.quant_matmul(x, ours, out=out),
        lambda a, b: (a.double() @ b.double()).int(),
        peers.quant_matmul(x, weight) if layout == "packed" else same_layout,
    )


def quant_matmul(rows: int) -> Work:
    return _quant_matmul(rows, "packed")


def quant_matmul_by_rows(rows: int) -> Work:
    return _quant_matmul(rows, "row-major")


def quant_matmul_by_columns(rows: int) -> Work:
    return _quant_matmul(rows, "column-major")


# At least this many times faster than the best peer.
FASTER_THAN_PEERS = [
    Case(dequant_swiglu_quant, 1, 4),
    Case(dequant_swiglu_quant, 256, None),
    Case(dynamic_quant, 1, 4),
    Case(dynamic_quant, 256, None),
    Case(dynamic_quant_per_tensor, 1, None),
    Case(dynamic_quant_per_tensor, 256, None),
    Case(la_preprocess, 4500, None),
    Case(foreach_expm1, 2**18, 1.5),
]

# At most this many times as long as the floor, at sizes beyond any usual cache.
CLOSE_TO_FLOOR = [
    Case(dequant_swiglu_quant, 16384, 1.15),
    Case(dynamic_quant, 16384, 1.15),
    Case(la_preprocess, 9000, 1.15),
    Case(foreach_expm1, 2**25, 1.15),
    Case(ascend_dequant_s16, 256, 1.15),
]

# At most this many times as long as the best peer.
CLOSE_TO_PEERS = [
    Case(operator, rows, 1)
    for operator in (quant_matmul, quant_matmul_by_rows, quant_matmul_by_columns)
    for rows in (1, 16, 256)
]

# Work that fits in cache, and then calls too small to share.
FASTER_ON_TWO_THREADS = [
    Case(dequant_swiglu_quant, 256, 1.7),
    Case(dynamic_quant, 256, 1.7),
    Case(la_preprocess, 256, 1.7),
    Case(foreach_expm1, 2**20, 1.7),
    Case(ascend_dequant_s16, 8, 1.7),
    Case(quant_matmul, 16, 1.7),
    Case(dequant_swiglu_quant, 1, None),
    Case(dynamic_quant, 1, None),
]

# Even a tenth of these is beyond a usual cache.
TENFOLD = [
    Case(dequant_swiglu_quant, 40960, None),
    Case(dynamic_quant, 30720, None),
    Case(la_preprocess, 20480, None),
    Case(foreach_expm1, 10 * 2**23, None),
    Case(ascend_dequant_s16, 640, None),
]

# On a GPU, from one token up to sizes beyond its cache.
GPU_SIZES = {
    dequant_swiglu_quant: (1, 256, 8192),
    dynamic_quant: (1, 256, 8192),
    la_preprocess: (1, 256, 4500),
    foreach_expm1: (2**12, 2**18, 2**24),
    ascend_dequant_s16: (1, 16, 128),
}
GPU_SHARE_OF_COPY = [Case(operator, sizes[-1], 0.85) for operator, sizes in GPU_SIZES.items()]
GPU_LATENCY = [Case(operator, sizes[0], 1) for operator, sizes in GPU_SIZES.items()]
GPU_FASTER_THAN_PEERS = [
    *(Case(operator, size, 1) for operator, sizes in GPU_SIZES.items() for size in sizes),
    *(Case(quant_matmul, rows, None) for rows in (32, 256, 4096)),  # the peer needs over 16 rows
]
