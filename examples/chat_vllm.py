"""Answer a prompt through vllm-ascend. Run it with `python -m foothill.npu`, or on an NPU."""

import argparse
import os

# vLLM would otherwise look for a public address, and send usage reports.
os.environ |= {"VLLM_HOST_IP": "127.0.0.1", "GLOO_SOCKET_IFNAME": "lo", "VLLM_NO_USAGE_STATS": "1"}
os.environ.setdefault("VLLM_LOGGING_LEVEL", "WARNING")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", help="a name, or a folder such as quantize_model.py writes")
    parser.add_argument("prompt")
    parser.add_argument("--new-tokens", type=int, default=96, help="longest answer")
    args = parser.parse_args()

    from vllm import LLM, SamplingParams

    # The start runs a full batch and really allocates the cache, so both are kept small.
    llm = LLM(
        args.model,
        max_model_len=1024,
        max_num_batched_tokens=128,
        max_num_seqs=1,
        gpu_memory_utilization=0.01,
        kv_cache_memory_bytes=2**28,
        additional_config={"enable_cpu_binding": False},
    )
    greedy = SamplingParams(temperature=0, max_tokens=args.new_tokens)
    (answer,) = llm.chat([{"role": "user", "content": args.prompt}], greedy, use_tqdm=False)
    print(f"\n> {args.prompt}\n\n{answer.outputs[0].text}\n")


if __name__ == "__main__":
    main()
