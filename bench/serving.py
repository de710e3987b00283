"""Time SmolLM2-135M in W8A8 through vllm-ascend, with graphs, against llama.cpp in Q8_0.

It runs in the clients' environment, under `python -m foothill.npu`: see `make bench-serving`.
"""

import argparse
import cProfile
import os
import pstats
import statistics
import sys
import time
from collections import defaultdict
from collections.abc import Callable, Mapping
from importlib.metadata import version
from pathlib import Path

import torch

import foothill

from . import report
from .llama_cpp_peer import LlamaCpp, write_gguf
from .report import Result

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
CONTEXT, STEPS, PREFILL = 64, 32, 256
OURS = "Foothill"

Generate = Callable[[list[int], int], list[int]]  # the likeliest `count` tokens after a prompt


def vllm_ascend(checkpoint: Path) -> Generate:
    # The engine stays in this process, on loopback, and sends no usage report.
    os.environ |= {"VLLM_HOST_IP": "127.0.0.1", "GLOO_SOCKET_IFNAME": "lo"}
    os.environ |= {"VLLM_NO_USAGE_STATS": "1", "VLLM_ENABLE_V1_MULTIPROCESSING": "0"}
    os.environ.setdefault("VLLM_LOGGING_LEVEL", "ERROR")
    from vllm import LLM, SamplingParams

    llm = LLM(
        str(checkpoint),
        max_model_len=1024,
        max_num_batched_tokens=PREFILL,
        max_num_seqs=1,
        enable_prefix_caching=False,
        gpu_memory_utilization=0.01,
        kv_cache_memory_bytes=2**28,
        compilation_config={"cudagraph_mode": "FULL_DECODE_ONLY"},
        additional_config={"enable_cpu_binding": False},
    )

    def generate(prompt: list[int], count: int) -> list[int]:
        greedy = SamplingParams(temperature=0, max_tokens=count, ignore_eos=True, detokenize=False)
        (answer,) = llm.generate([{"prompt_token_ids": prompt}], greedy, use_tqdm=False)
        return list(answer.outputs[0].token_ids)

    return generate


def counting_prompt(length: int) -> list[int]:
    """Numbers in order, which leave no doubt about the tokens that follow."""
    from transformers import AutoTokenizer

    text = ", ".join(map(str, range(length)))
    return list(AutoTokenizer.from_pretrained(MODEL)(text).input_ids[:length])


def seconds(generate: Generate, prompt: list[int], count: int) -> float:
    start = time.perf_counter()
    generate(prompt, count)
    return time.perf_counter() - start


def race(engines: Mapping[str, Generate], rounds: int) -> list[Result]:
    long = counting_prompt(PREFILL)
    short = long[:CONTEXT]
    for name, generate in engines.items():
        if generate(short, 8) != long[CONTEXT : CONTEXT + 8]:
            sys.exit(f"error: {name} does not go on counting")
    decode: dict[str, list[float]] = {name: [] for name in engines}
    prefill: dict[str, list[float]] = {name: [] for name in engines}
    for _ in range(rounds):
        for name, generate in engines.items():
            first = seconds(generate, short, 1)
            decode[name].append((seconds(generate, short, 1 + STEPS) - first) / STEPS)
            prefill[name].append(seconds(generate, long, 1))

    def result(label: str, times: dict[str, list[float]], target: float) -> Result:
        medians = {name: statistics.median(samples) for name, samples in times.items()}
        ours = medians.pop(OURS)
        best = min(medians, key=medians.__getitem__)
        return Result(label, ours, best, medians[best], target)

    return [
        result(f"Decoding a token after {CONTEXT}", decode, 2),
        result(f"Prefill of {PREFILL} tokens", prefill, 0.5),
    ]


def owner(file: str, function: str) -> str:
    """cProfile counts a kernel's time in the Python function that calls it."""
    if (Path(file).name, function) in (("_dispatch.py", "call"), ("translation.py", "_replay")):
        return "Foothill's kernels"
    if file.startswith(os.path.dirname(foothill.__file__)) or "foothill.npu" in function:
        return "the npu device"
    return "torch" if "/torch/" in file or "torch." in function else "vLLM and Python"


def shares_of_a_step(generate: Generate) -> str:
    prompt = counting_prompt(4)
    with cProfile.Profile() as profile:
        generate(prompt, 4 * STEPS)
    times: dict[str, float] = defaultdict(float)
    for (file, _, function), (_, _, own, *_) in vars(pstats.Stats(profile))["stats"].items():
        times[owner(file, function)] += own
    return ", ".join(f"{name} {t / sum(times.values()):.0%}" for name, t in sorted(times.items()))


def main() -> None:
    parser = argparse.ArgumentParser(prog="bench.serving", description=__doc__)
    parser.add_argument("checkpoint", type=Path, help="as examples/quantize_model.py writes it")
    parser.add_argument("--rounds", type=int, default=11, help="timings behind each median")
    parser.add_argument("--threads", type=int, default=1)
    args = parser.parse_args()
    if min(args.rounds, args.threads) < 1:
        parser.error("--rounds and --threads must be positive")

    gguf = args.checkpoint.with_name("smollm2-q8_0.gguf")
    write_gguf(MODEL, gguf)
    engines = {
        OURS: vllm_ascend(args.checkpoint),
        "llama.cpp": LlamaCpp(gguf, args.threads, flash_attention=False).generate,
        "llama.cpp, flash attention": LlamaCpp(gguf, args.threads, flash_attention=True).generate,
    }
    torch.set_num_threads(args.threads)  # after vLLM has made its own choice
    foothill.set_num_threads(args.threads)
    results = race(engines, args.rounds)
    print(", ".join(f"{name} {version(name)}" for name in ("vllm", "torch", "llama-cpp-python")))
    print(report.HEADER, report.heading("SmolLM2-135M, over llama.cpp"), sep="\n")
    print(*map(report.row, results), sep="\n")
    print(f"\nShares of a decoding step, under cProfile: {shares_of_a_step(engines[OURS])}.")


if __name__ == "__main__":
    main()
