"""Time Foothill through its Python API, on the CPU or a GPU, and print a Markdown table."""

import argparse
import platform
import re
import sys
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

import torch

import foothill

from . import (
    attention,
    block_quant,
    cases,
    device,
    experts,
    moe,
    onnx_models,
    report,
    rows,
    variants,
)
from .cases import Case
from .race import Race
from .report import Result
from .timing import Contenders, gpu_seconds, latency_seconds, median_seconds


@dataclass(frozen=True)
class Section:
    title: str
    cases: Sequence[Case[Any]]
    measure: Callable[[Race, Case[Any]], Result]
    speedup: bool = False
    clock: Callable[[Contenders, int], dict[str, float]] = median_seconds


CPU_SECTIONS = [
    Section(
        "Times faster than the best peer, all allocating",
        [*cases.FASTER_THAN_PEERS, *moe.FASTER_THAN_PEERS, *rows.FASTER_THAN_PEERS],
        Race.against_peers,
        speedup=True,
    ),
    Section("Time over the floor, with `out=`", cases.CLOSE_TO_FLOOR, Race.against_floor),
    Section("Time over the best exact peer", cases.CLOSE_TO_PEERS, Race.against_peers),
    Section("Time of attention over its peer's", attention.CLOSE_TO_PEERS, Race.against_peers),
    Section("Time of a float matmul over torch's", moe.CLOSE_TO_PEERS, Race.against_peers),
    Section(
        "Times faster on two threads, with `out=`",
        cases.FASTER_ON_TWO_THREADS,
        Race.against_one_thread,
        speedup=True,
    ),
    Section("Time of ten times the work, with `out=`", cases.TENFOLD, Race.against_a_tenth),
    Section(
        "Time per element of the slowest variant, from memory",
        variants.FROM_MEMORY,
        Race.against_headline,
    ),
    Section(
        "Time per element of the slowest variant, in cache",
        variants.IN_CACHE,
        Race.against_headline,
    ),
    Section(
        "Time of a block quantizer over DynamicQuant's",
        block_quant.CLOSE_TO_DYNAMIC_QUANT,
        Race.against_headline,
    ),
    Section(
        "Time of a deploy model over ONNX Runtime alone",
        onnx_models.CLOSE_TO_PEERS,
        Race.against_peers,
    ),
    Section(  # from here on, torch has the npu device
        "Time on the npu device, over the same call on CPU tensors",
        device.CLOSE_TO_THE_CPU,
        Race.against_peers,
    ),
    Section(
        "Times faster than plain PyTorch, through the torch_npu stand-in",
        experts.FASTER_THAN_PEERS,
        Race.against_peers,
        speedup=True,
    ),
    Section(  # This allows internal formats for good, so it comes last.
        "Time with a FRACTAL_NZ weight over a packed one",
        device.CLOSE_TO_PACKED,
        Race.against_peers,
    ),
]

GPU_SECTIONS = [
    Section(
        "Share of the copy's bandwidth, with `out=` and a cold L2",
        cases.GPU_SHARE_OF_COPY,
        Race.against_copy,
        speedup=True,
        clock=gpu_seconds,
    ),
    Section(
        "Times faster than the best peer, on the GPU's clock with a cold L2",
        cases.GPU_FASTER_THAN_PEERS,
        Race.against_peers,
        speedup=True,
        clock=gpu_seconds,
    ),
    Section(
        "Times faster than the best peer, from the call to its end",
        cases.GPU_LATENCY,
        Race.against_peers,
        speedup=True,
        clock=latency_seconds,
    ),
]


def run(section: Section, args: argparse.Namespace, notes: list[str]) -> list[Result]:
    """Prints the section's rows as they come."""
    race = Race(
        lambda contenders: section.clock(contenders, args.rounds),
        args.device,
        section.speedup,
        args.verbose,
        notes,
    )
    results: list[Result] = []
    for case in section.cases:
        if args.operators and case.operator.__name__ not in args.operators:
            continue
        if not results:
            print(report.heading(section.title))
        torch.manual_seed(0)
        results.append(section.measure(race, case))
        print(report.row(results[-1]), flush=True)
    return results


def cpu_name() -> str:
    info = Path("/proc/cpuinfo")
    match = re.search(r"model name\s*: (.+)", info.read_text()) if info.exists() else None
    return match[1] if match else platform.machine()


@torch.inference_mode()
def main() -> None:
    known = sorted({case.operator.__name__ for part in CPU_SECTIONS for case in part.cases})
    parser = argparse.ArgumentParser(prog="python -m bench", description=__doc__)
    parser.add_argument("operators", nargs="*", help=f"any of {', '.join(known)} (default: all)")
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--rounds", type=int, default=21, help="timings behind each median")
    parser.add_argument("--verbose", action="store_true", help="list every contender and variant")
    parser.add_argument("--chart", type=Path, help="also draw the ratios, in an .svg or .png file")
    parser.add_argument("--check", action="store_true", help="fail if a ratio misses its target")
    args = parser.parse_args()
    if unknown := [name for name in args.operators if name not in known]:
        parser.error(f"unknown operator {unknown[0]}; choose from {', '.join(known)}")
    if args.rounds < 1:
        parser.error("--rounds must be positive")
    if args.chart and (args.chart.suffix not in (".svg", ".png") or not args.chart.parent.is_dir()):
        parser.error("--chart must be an .svg or .png file in a folder that exists")
    on_gpu = args.device == "cuda"
    if on_gpu and not torch.cuda.is_available():
        parser.error("--device is cuda, but torch finds no GPU")

    warnings.filterwarnings("ignore", "bf16 and fp16 are mixed")  # as LaPreprocess must
    torch.set_num_threads(1)
    foothill.set_num_threads(1)
    machine = torch.cuda.get_device_name() if on_gpu else f"{cpu_name()}, {foothill.get_isa()}"
    title = f"{machine}, medians of {args.rounds} rounds."
    print(title)
    peers = ["torch"] if on_gpu else ["torch", "torchao", "numpy", "onnxruntime"]
    versions = ", ".join(f"{name} {version(name)}" for name in peers)
    print(f"Python {platform.python_version()}, foothill {foothill.__version__}, {versions}.")
    print(f"\n{report.HEADER}")
    notes: list[str] = []
    measured = {
        section.title: results
        for section in (GPU_SECTIONS if on_gpu else CPU_SECTIONS)
        if (results := run(section, args, notes))
    }
    print("", *notes, sep="\n- ")
    if args.chart and measured:
        report.draw(measured, title, args.chart)
    missed = sum(result.missed for results in measured.values() for result in results)
    if args.check and missed:
        sys.exit(f"error: {missed} of the ratios missed their targets")


if __name__ == "__main__":
    main()
