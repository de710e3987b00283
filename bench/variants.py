"""Modes, formats and families of shapes of five fused operators, each at about n elements of input.

An operator's first variant is its headline case.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
from torch import Tensor

import foothill

from .buffers import allocate_like, integers, normal, tensors, uniform
from .cases import Case


@dataclass(frozen=True)
class Variant:
    label: str
    call: partial[Any]

    def with_out(self) -> Callable[[], Any]:
        return partial(self.call, out=allocate_like(self.call()))

    @property
    def elements(self) -> int:
        return sum(x.numel() for argument in self.call.args for x in tensors(argument))


def matrices(make: Callable[..., Tensor], n: int, width: int) -> Iterator[tuple[str, Tensor]]:
    """The families of shapes and strides, for an operator that works on rows of about `width`."""
    for other in width - 2, 2, 8, 16, 32, 64, 130, 512, n // 2:
        yield f"rows of {other}", make(n // other, other)
    rows = n // width
    yield "strided rows", make(rows, width + 64)[:, :width]
    yield "strided rows of 64", make(n // 64, 96)[:, :64]
    yield "every other column", make(rows, 2 * width)[:, ::2]
    yield "transposed", make(width, rows).T


def dequant_swiglu_quant(n: int) -> Iterator[Variant]:
    make = partial(integers, 2**15, dtype=torch.int32)
    x = make(n // 4096, 4096)

    def variant(label: str, x: Tensor = x, groups: int = 0, **options: Any) -> Variant:
        lead = [groups] if groups else []
        rows, width = x.shape
        if x.dtype == torch.int32:
            options["weight_scale"] = uniform(0.002, 0.01, *lead, width)
            options["activation_scale"] = uniform(0.01, 0.03, rows)
        if groups:
            options["group_index"] = (torch.arange(rows) % groups).bincount(minlength=groups)
        if "activate_dim" not in options:
            options["quant_scale"] = uniform(0.5, 2, *lead, width // 2)
        options = {"quant_mode": "dynamic", **options}
        return Variant(label, partial(foothill.dequant_swiglu_quant, x, **options))

    yield variant("int32 rows of 4096 to int8, dynamic")
    yield variant("static", quant_mode="static", quant_offset=uniform(-1, 1, 2048))
    for dtype in torch.float16, torch.bfloat16:
        yield variant(f"from {dtype}", normal(*x.shape, dtype=dtype))
    yield variant("int32 bias", bias=make(4096))
    yield variant("float bias", bias=normal(4096))
    for mode in 1, 2, 3:
        yield variant(f"swiglu_mode {mode}", swiglu_mode=mode)
    yield variant("halving the rows", normal(*x.shape, dtype=torch.bfloat16), activate_dim=0)
    short = normal(n // 8, 8, dtype=torch.bfloat16)
    yield variant("neighbouring rows of 8", short, activate_dim=0, swiglu_mode=1)
    for name in "float8_e4m3fn", "float8_e5m2", "float4_e2m1", "float4_e1m2":
        yield variant(f"to {name}", dst_type=name)
    yield variant("to float4_e2m1, floor", dst_type="float4_e2m1", round_mode="floor")
    yield variant("to hifloat8", dst_type="hifloat8", round_mode="round")
    yield variant("256 experts", groups=256)
    for label, other in matrices(make, n, 4096):
        yield variant(label, other)


def dynamic_quant(n: int) -> Iterator[Variant]:
    make = partial(normal, dtype=torch.bfloat16)
    x = make(n // 7168, 7168)

    def variant(label: str, x: Tensor = x, **options: Any) -> Variant:
        return Variant(label, partial(foothill.dynamic_quant, x, **options))

    yield variant("bf16 rows of 7168 to int8")
    yield variant("from torch.float16", normal(*x.shape, dtype=torch.float16))
    yield variant("asymmetric", is_symmetrical=False)
    yield variant("smoothed", smooth_scales=make(7168))
    totals = (torch.arange(1, 257) * len(x) // 256).int()
    yield variant("256 experts", smooth_scales=make(256, 7168), group_index=totals)
    for name in "int4", "int32", "float8_e4m3fn", "float8_e5m2", "hifloat8":
        yield variant(f"to {name}", dst_type=name)
    for mode in "pertensor", "perchannel":
        yield variant(mode, quant_mode=mode)
        yield variant(f"{mode}, asymmetric", quant_mode=mode, is_symmetrical=False)
        yield variant(f"{mode}, rows of 8", make(n // 8, 8), quant_mode=mode)
        yield variant(f"{mode}, 8 by 64", make(n // 512, 8, 64), quant_mode=mode)
    yield variant("perchannel, smoothed", quant_mode="perchannel", smooth_scales=make(len(x)))
    yield variant("perchannel, one row", make(1, n), quant_mode="perchannel")
    yield variant("perchannel, 2 by 4", make(n // 8, 2, 4), quant_mode="perchannel")
    yield variant("perchannel, transposed", make(7168, len(x)).T, quant_mode="perchannel")
    for width in 32000, 33000:  # on both sides of what a reader keeps in the cache
        yield variant(f"transposed, rows of {width}", make(width, round(n / width / 64) * 64).T)
    for label, other in matrices(make, n, 7168):
        yield variant(label, other)


def la_preprocess(n: int) -> Iterator[Variant]:
    def make(heads: int, depth: int, batch: int = 1, dtype: torch.dtype = torch.bfloat16) -> Tensor:
        tokens = max(n // (3 * batch * heads * depth), 1)
        return normal(batch, tokens, heads, depth, dtype=dtype)

    def variant(label: str, one: Callable[[], Tensor], align_len: int = 16) -> Variant:
        inputs = one(), one(), one()
        return Variant(label, partial(foothill.la_preprocess, *inputs, align_len=align_len))

    yield variant("bf16, 24 heads of 128", partial(make, 24, 128))
    yield variant("from torch.float16", partial(make, 24, 128, dtype=torch.float16))
    for heads, depth in (1, 128), (128, 128), (24, 64), (24, 37), (24, 8), (24, 1), (2, 4096):
        yield variant(f"{heads} heads of {depth}", partial(make, heads, depth))
    yield variant("one token, 8 heads of 8", partial(make, 8, 8, n // 192), align_len=1)
    yield variant("one token a batch", partial(make, 24, 128, n // 9216), align_len=1)
    yield variant(
        "slices of a fused projection", lambda: make(24, 128).repeat(1, 1, 3, 1)[:, :, :24]
    )
    yield variant("heads first", lambda: make(24, 128).transpose(1, 2).contiguous().transpose(1, 2))


def foreach_expm1(n: int) -> Iterator[Variant]:
    def variant(label: str, x: list[Tensor]) -> Variant:
        return Variant(label, partial(foothill.foreach_expm1, x))

    yield variant("four fp32 tensors", [normal(n // 4) for _ in range(4)])
    for dtype in torch.float16, torch.bfloat16:
        yield variant(f"from {dtype}", [normal(n, dtype=dtype)])
    yield variant("subnormal values", [normal(n).mul_(1e-40)])
    yield variant("tiny values", [normal(n).mul_(1e-20)])
    yield variant("a thousand tensors", list(normal(1000, n // 1000)))
    for label, x in matrices(normal, n, 4096):
        if not x.is_contiguous():
            yield variant(label, [x])


def ascend_dequant_s16(n: int) -> Iterator[Variant]:
    make = partial(integers, 2**20, dtype=torch.int32)

    def variant(label: str, x: Tensor, channels: int | None = None) -> Variant:
        count = channels or x.shape[1]
        words = (torch.randint(16, (count,)) << 32).view(torch.uint64)
        x1 = integers(1000, count, dtype=torch.int16)
        return Variant(label, partial(foothill.ascend_dequant_s16, x, deq_scale=words, x1=x1))

    images = make(n // (64 * 56 * 56), 64, 56, 56)
    yield variant("64 channels of 56 by 56", images)
    yield variant("per tensor", images, channels=1)
    yield variant("channels last", images.contiguous(memory_format=torch.channels_last))
    for channels, run in (512, 49), (64, 130), (3, 1), (1000, 1), (n // 8, 1), (2, n // 2):
        yield variant(f"{channels} channels of {run}", make(n // (channels * run), channels, run))
    for label, x in matrices(make, n, 4096):
        if not x.is_contiguous():
            yield variant(label, x)


OPERATORS = [dequant_swiglu_quant, dynamic_quant, la_preprocess, foreach_expm1, ascend_dequant_s16]
FROM_MEMORY = [Case(operator, 2**25, 3) for operator in OPERATORS]
IN_CACHE = [Case(operator, 2**21, 3) for operator in OPERATORS]
