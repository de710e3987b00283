"""Runs vLLM. Importing it takes seconds, so one process does, and forks a child for each engine."""

import multiprocessing
import os
from concurrent.futures import ProcessPoolExecutor

from conftest import NPU
from vllm import LLM, SamplingParams

import foothill.npu

LIMITS = dict(max_model_len=256, max_num_batched_tokens=64, max_num_seqs=4)


def generate(folder, prompts, sampling=None, *, soc="ascend910b", passes=None, **options):
    """Returns the tokens that follow each prompt, and their logprobs."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload([__name__])
    with ProcessPoolExecutor(1, context) as child:
        work = child.submit(_generate, str(folder), prompts, sampling, soc, passes, options)
        return work.result()


def _generate(folder, prompts, sampling, soc, passes, options):
    os.environ["VLLM_CACHE_ROOT"] = os.path.join(os.path.dirname(folder), "cache")
    os.environ["VLLM_DISABLE_COMPILE_CACHE"] = "1"
    # For another rank's expert, vllm-ascend reads row abs(-1) with a weight of 0. On a rank with
    # fewer than two rows that one is unwritten, and poison would make the sum NaN.
    foothill.npu.install(soc, poison=not options.get("enable_expert_parallel"), **NPU)
    ascend = {"enable_cpu_binding": False, "ascend_compilation_config": passes or {}}
    llm = LLM(
        folder,
        skip_tokenizer_init=True,
        gpu_memory_utilization=0.2,
        additional_config=ascend,
        **LIMITS,
        **options,
    )
    greedy = dict(temperature=0, max_tokens=8, logprobs=0, ignore_eos=True, detokenize=False)
    requests = [{"prompt_token_ids": prompt} for prompt in prompts]
    # One batch is made of all the requests, however late the last of them arrives.
    llm.sleep(level=0)
    llm.enqueue(requests, SamplingParams(**greedy | (sampling or {})), use_tqdm=False)
    llm.wake_up(tags=["scheduling"])
    outputs = [each.outputs[0] for each in llm.wait_for_completion(use_tqdm=False)]
    llm.llm_engine.engine_core.shutdown()
    return [
        (
            list(out.token_ids),
            [p[t].logprob for t, p in zip(out.token_ids, out.logprobs, strict=True)],
        )
        for out in outputs
    ]
