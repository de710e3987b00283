"""Run a W8A8 SwiGLU MLP and the other operators on seeded data, and compare them with float."""

import argparse
import statistics
import timeit
from collections.abc import Callable, Iterator
from typing import Any

import ml_dtypes
import numpy as np
from numpy.typing import NDArray

import foothill
from foothill._cli.table import print_table

# The MLP of Llama 3.2 1B.
HIDDEN = 2048
INTERMEDIATE = 8192

# What was run, a function that runs it, and its result in float.
Trial = tuple[str, Callable[[], NDArray[Any]], NDArray[Any]]


def quantize_weight(w: NDArray[np.float32]) -> tuple[foothill.PackedWeight, NDArray[np.float32]]:
    """Quantizes to int8, with a scale per output channel."""
    scale = np.abs(w).max(axis=0) / np.float32(127)
    return foothill.pack_weight(np.rint(w / scale).astype(np.int8)), scale


def mlp_trials(rng: np.random.Generator) -> Iterator[Trial]:
    gate_up = rng.standard_normal((HIDDEN, 2 * INTERMEDIATE), np.float32) / np.float32(HIDDEN**0.5)
    down = rng.standard_normal((INTERMEDIATE, HIDDEN), np.float32) / np.float32(INTERMEDIATE**0.5)
    gate_up_codes, gate_up_scale = quantize_weight(gate_up)
    down_codes, down_scale = quantize_weight(down)

    def trial(tokens: int) -> Trial:
        x = rng.standard_normal((tokens, HIDDEN), np.float32).astype(ml_dtypes.bfloat16)

        def w8a8() -> NDArray[Any]:
            codes, scale, _ = foothill.dynamic_quant(x)
            codes, scale = foothill.dequant_swiglu_quant(
                foothill.quant_matmul(codes, gate_up_codes),
                weight_scale=gate_up_scale,
                activation_scale=scale,
                activate_left=True,
                quant_mode="dynamic",
            )
            return foothill.quant_matmul(
                codes, down_codes, scale=down_scale, pertoken_scale=scale, output_dtype="bfloat16"
            )

        gate, up = np.split(x.astype(np.float32) @ gate_up, 2, axis=1)
        exact = (gate / (1 + np.exp(-gate)) * up) @ down
        return f"W8A8 MLP, {HIDDEN} by {INTERMEDIATE}, T = {tokens}", w8a8, exact

    return map(trial, (1, 32))


def other_trials(rng: np.random.Generator) -> Iterator[Trial]:
    q = rng.standard_normal((1, 1000, 24, 128), np.float32).astype(ml_dtypes.bfloat16)
    padded = np.pad(q.astype(np.float32).swapaxes(1, 2), [(0, 0), (0, 0), (0, 24), (0, 0)])
    yield "la_preprocess, three [1,1000,24,128]", lambda: foothill.la_preprocess(q, q, q)[0], padded

    x = rng.standard_normal((4, 65536), np.float32)
    members = list(x)
    exact = np.expm1(x[0], dtype=np.float64)
    yield "foreach_expm1, four [65536]", lambda: foothill.foreach_expm1(members)[0], exact

    sums = rng.integers(-(2**20), 2**20, (8, 64, 56, 56), np.int32)
    shifts = rng.integers(6, 10, (64, 1, 1))
    encoded = (shifts.ravel().astype(np.uint64) - np.uint64(1)) << np.uint64(32)
    name = "ascend_dequant_s16, [8,64,56,56]"
    yield name, lambda: foothill.ascend_dequant_s16(sums, encoded), sums / 2.0**shifts


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--seed", type=int, default=0, help="the seed of the weights and inputs")


def run(options: argparse.Namespace) -> None:
    if options.seed < 0:
        raise ValueError(f"seed must not be negative, got {options.seed}")
    print(f"Instruction set: {foothill.get_isa()}; threads: {foothill.get_num_threads()}\n")
    rng = np.random.default_rng(options.seed)
    rows = [("work", "error against float", "time")]
    for name, function, exact in [*mlp_trials(rng), *other_trials(rng)]:
        error = np.linalg.norm(function().astype(np.float64) - exact) / np.linalg.norm(exact)
        seconds = statistics.median(timeit.repeat(function, number=1, repeat=7))
        rows.append((name, f"{error:.1e}", f"{seconds * 1e3:.2f} ms"))
    print_table(rows)
    print("\nErrors are relative, in the 2-norm. The MLP's is the price of 8 bits.")
