"""Times the products of low-bit operands by a [4096,4096] weight, on one thread.

    python -m bench.low_bit [--tokens N ...] [--only TEXT]

Integer forms are compared with int8 by int8, and the others with torch's product of the unquantized
weight: in bfloat16 at one token, and in float32 at more. Each peer has its faster layout,
and is read where it lies, as the forms are.
"""

import argparse
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import torch
from torch import Tensor

import foothill

from .timing import format_seconds, median_seconds

SIZE = 4096
Calls = dict[str, Callable[[], object]]


def quantized(values: Tensor, name: str) -> Tensor:
    """Returns codes as a quantizer leaves them, with the largest of each row at the limit."""
    codes: Tensor = foothill.dynamic_quant(values, dst_type=name)[0]
    return codes


def operand(rows: int, name: str) -> Tensor:
    if name == "float4_e2m1":
        return torch.randint(0, 256, (rows, SIZE // 2), dtype=torch.uint8)
    return quantized(torch.randn(rows, SIZE, dtype=torch.bfloat16), name)


def format_of(name: str) -> Any:
    return name if name in ("hifloat8", "float4_e2m1") else "auto"


def weight(name: str, axis: int) -> dict[str, Any]:
    lines = operand(SIZE, name)
    return dict(weight=lines if axis == -1 else lines.T, packed_axis=axis)


def e8m0(*shape: int) -> Tensor:
    return torch.randint(120, 128, shape, dtype=torch.uint8)


def integer_forms(tokens: int, axis: int) -> Iterator[tuple[str, Callable[[], object]]]:
    product = partial(foothill.quant_matmul_int4, pertoken_scale=torch.rand(tokens))
    product = partial(product, **weight("int32", axis))
    a8 = partial(product, operand(tokens, "int8"), offset=torch.rand(SIZE), zero_point=8)
    yield "int8 by int4", partial(a8, scale=torch.rand(SIZE))
    yield "int8 by int4, groups of 256", partial(a8, scale=torch.rand(SIZE // 256, SIZE))
    yield "int4 by int4", partial(product, operand(tokens, "int32"), scale=torch.rand(SIZE))
    packed = foothill.pack_weight(weight("int8", axis)["weight"])
    yield "int8 by int8 from pack_weight", int8_product(tokens, packed)


def float_forms(tokens: int, axis: int) -> Iterator[tuple[str, Callable[[], object]]]:
    def weight_only(dtype: torch.dtype, name: str, groups: int, **others: Any) -> Any:
        scale = torch.rand(groups, SIZE).to(dtype)
        parameters: dict[str, Any] = dict(scale=scale, offset=(scale * 8).round()) | others
        x = torch.randn(tokens, SIZE).to(dtype)
        codes = weight(name, axis) | dict(weight_format=format_of(name))
        return partial(foothill.weight_quant_matmul, x, **codes, **parameters)

    def small_floats(left: str, right: str, **scales: Any) -> Any:
        formats = dict(x_format=format_of(left), weight_format=format_of(right))
        x = operand(tokens, left)
        return partial(foothill.quant_matmul_float, x, **weight(right, axis), **formats, **scales)

    e4m3, e2m1 = "float8_e4m3fn", "float4_e2m1"
    for label, dtype in ("bfloat16", torch.bfloat16), ("float16", torch.float16):
        yield f"{label} by int8", weight_only(dtype, "int8", 1)
        fraction = dict(offset=torch.rand(1, SIZE).to(dtype))
        yield f"{label} by int8, fractional offsets", weight_only(dtype, "int8", 1, **fraction)
        yield f"{label} by int4, groups of 128", weight_only(dtype, "int32", SIZE // 128)
    mx_weight = dict(scale=e8m0(SIZE // 32, SIZE), offset=None)
    yield "bfloat16 by e2m1, MX", weight_only(torch.bfloat16, e2m1, 1, **mx_weight)
    plain = dict(scale=torch.rand(SIZE), pertoken_scale=torch.rand(tokens))
    yield "e4m3fn", small_floats(e4m3, e4m3, **plain)
    yield "hifloat8", small_floats("hifloat8", "hifloat8", **plain)
    scale = e8m0(SIZE // 64, SIZE, 2) if axis == -1 else e8m0(SIZE, SIZE // 64, 2).transpose(0, 1)
    mx = dict(scale=scale, pertoken_scale=e8m0(tokens, SIZE // 64, 2))
    yield "e4m3fn, MX", small_floats(e4m3, e4m3, **mx)
    yield "e2m1, MX", small_floats(e2m1, e2m1, **mx)
    yield "e4m3fn by e2m1, MX", small_floats(e4m3, e2m1, **mx)


def int8_product(tokens: int, w: Any) -> Callable[[], object]:
    scales: dict[str, Any] = dict(scale=torch.rand(SIZE), pertoken_scale=torch.rand(tokens))
    x = operand(tokens, "int8")
    return partial(foothill.quant_matmul, x, w, output_dtype="bfloat16", **scales)


def int8_peers(tokens: int) -> Calls:
    w = operand(SIZE, "int8")
    return {"int8": int8_product(tokens, w), "int8, by columns": int8_product(tokens, w.T)}


def torch_peers(tokens: int) -> Calls:
    dtype = torch.bfloat16 if tokens == 1 else torch.float32
    x, w = torch.randn(tokens, SIZE).to(dtype), torch.randn(SIZE, SIZE).to(dtype)
    return {f"{dtype}": partial(torch.mm, x, w), f"{dtype}, by columns": partial(torch.mm, x, w.T)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--tokens", type=int, nargs="+", default=[1, 256])
    parser.add_argument("--only", default="", help="time the forms whose names contain this")
    parser.add_argument("--rounds", type=int, default=7)
    options = parser.parse_args()
    torch.set_num_threads(1)
    foothill.set_num_threads(1)

    print("| Form | Tokens | Peer | Its time | Ratio, by rows | Ratio, by columns |")
    print("|---|--:|---|--:|--:|--:|")
    for tokens in options.tokens:
        for forms, make_peers in (integer_forms, int8_peers), (float_forms, torch_peers):
            peers = make_peers(tokens)
            trial = median_seconds(peers, 3)
            best = min(trial, key=trial.__getitem__)
            layouts = zip(forms(tokens, -1), forms(tokens, -2), strict=True)
            for (name, by_rows), (_, by_columns) in layouts:
                if options.only not in name:
                    continue
                calls = dict(peer=peers[best], rows=by_rows, columns=by_columns)
                peer, *ours = median_seconds(calls, options.rounds).values()
                ratios = " | ".join(f"{seconds / peer:.2f}" for seconds in ours)
                print(f"| {name} | {tokens} | {best} | {format_seconds(peer)} | {ratios} |")


if __name__ == "__main__":
    main()
