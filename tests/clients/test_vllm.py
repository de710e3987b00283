"""Unchanged vllm and vllm-ascend, judged by logprobs against transformers in float32."""

import functools
import json
import subprocess
import sys
import time
import urllib.request
from pathlib import Path

import engine
import pytest
import tiny
import torch

from examples.quantize_model import save_quantized

# The longest is cut into chunks, and spans two blocks of the cache.
PROMPTS = [tiny.tokens(length, seed=length).tolist() for length in (5, 13, 30, 125)]
# The mean error of a logprob. Those of a wrong model are off by about 2.
TOLERANCES = {"bf16": 0.03, "w8a16": 0.1, "w8a8": 0.15, "w4a8": 0.15, "mxfp8": 0.3}
exhaustive = functools.partial(pytest.param, marks=pytest.mark.exhaustive)


@pytest.fixture(scope="module")
def checkpoint(tmp_path_factory):
    root = tmp_path_factory.mktemp("models")

    @functools.cache
    def save(family, form):
        model, folder = tiny.language_model(family), root / f"{family}-{form}"
        model.save_pretrained(folder) if form == "bf16" else save_quantized(model, folder, form)
        return folder

    return save


@torch.no_grad()
def check(results, family, form):
    """Returns how each token ranks in the reference, from 0."""
    reference, errors, ranks = tiny.language_model(family, torch.float32), [], []
    if form == "w4a8":  # The error of four bits would hide a fault, so the reference shares it.
        tiny.round_to_int4(reference)
    for prompt, (tokens, logprobs) in zip(PROMPTS, results, strict=True):
        logits = reference(torch.tensor([prompt + tokens])).logits[0, len(prompt) - 1 : -1]
        want = logits.log_softmax(-1)
        chosen = want[range(len(tokens)), tokens]
        errors += (chosen - torch.tensor(logprobs)).abs().tolist()
        ranks += (want > chosen[:, None]).sum(-1).tolist()
    print(f"{family} {form}: mean error {sum(errors) / len(errors):.4f}, max {max(errors):.4f}")
    assert len(errors) == 32 and sum(errors) / len(errors) < TOLERANCES[form]
    return ranks


@pytest.mark.parametrize(
    "family, form",
    [
        ("qwen3_moe", "w8a8"),
        exhaustive("qwen3_moe", "bf16"),
        *(
            exhaustive(each, form)
            for each in ("llama", "qwen2", "qwen3")
            for form in ("bf16", "w8a8")
        ),
    ],
)
def test_graphs_give_the_bits_of_eager(checkpoint, family, form):
    folder = checkpoint(family, form)
    eager = engine.generate(folder, PROMPTS, enforce_eager=True)
    check(eager, family, form)
    assert engine.generate(folder, PROMPTS, passes={"fuse_norm_quant": False}) == eager


@pytest.mark.exhaustive
@pytest.mark.parametrize("eager", [True, False])
@pytest.mark.parametrize(
    "family, form, soc",
    [
        ("qwen3", "w8a16", "ascend910b"),
        ("llama", "w4a8", "ascend910b"),
        ("qwen3_moe", "w4a8", "ascend910b"),
        ("llama", "mxfp8", "ascend950"),
        ("qwen3_moe", "mxfp8", "ascend950"),
    ],
)
def test_low_bit_formats(checkpoint, family, form, soc, eager):
    results = engine.generate(checkpoint(family, form), PROMPTS, soc=soc, enforce_eager=eager)
    check(results, family, form)


@pytest.mark.exhaustive
@pytest.mark.parametrize("family", ["llama", "qwen3", "qwen3_moe"])
def test_every_default(checkpoint, family):
    check(engine.generate(checkpoint(family, "w8a8"), PROMPTS), family, "w8a8")


@pytest.mark.exhaustive
@pytest.mark.parametrize(
    "family, form, eager",
    [
        ("qwen2", "bf16", True),
        ("llama", "w8a8", False),
        ("qwen3_moe", "bf16", True),
        ("qwen3_moe", "w8a8", False),
    ],
)
def test_two_ranks(checkpoint, family, form, eager):
    parallel = dict(tensor_parallel_size=2, enable_expert_parallel=family.endswith("moe"))
    results = engine.generate(checkpoint(family, form), PROMPTS, enforce_eager=eager, **parallel)
    check(results, family, form)


@pytest.mark.exhaustive
def test_sampling_keeps_to_the_top_k(checkpoint):
    sampling = dict(temperature=1, top_k=4, top_p=0.99, seed=1)
    results = engine.generate(checkpoint("llama", "bf16"), PROMPTS, sampling, enforce_eager=True)
    assert 2 <= max(check(results, "llama", "bf16")) <= 5  # Near ties may swap places.


@pytest.mark.exhaustive
def test_vllm_serve(checkpoint):
    limits = [f"--{name.replace('_', '-')}={value}" for name, value in engine.LIMITS.items()]
    command = [
        sys.executable,
        "-m",
        "foothill.npu",
        Path(sys.executable).with_name("vllm"),
        "serve",
    ]
    command += [checkpoint("qwen3", "w8a8"), "--host=127.0.0.1", "--port=8000", *limits]
    command += ["--skip-tokenizer-init", "--gpu-memory-utilization=0.02"]
    command += ['--additional-config={"enable_cpu_binding": false}']
    body = dict(prompt=PROMPTS, temperature=0, max_tokens=8, ignore_eos=True, logprobs=0)
    body |= dict(return_token_ids=True, return_tokens_as_token_ids=True)
    request = urllib.request.Request(
        "http://127.0.0.1:8000/v1/completions",
        json.dumps(body).encode(),
        {"Content-Type": "application/json"},
    )
    with subprocess.Popen(command) as server:
        try:
            choices = when_ready(server, request)["choices"]
        finally:
            server.terminate()
    results = [(each["token_ids"], each["logprobs"]["token_logprobs"]) for each in choices]
    check(results, "qwen3", "w8a8")


def when_ready(server, request):
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    for _ in range(600):
        assert server.poll() is None
        try:
            return json.load(direct.open(request))
        except urllib.error.URLError as error:
            if not isinstance(error.reason, ConnectionRefusedError):
                raise
        time.sleep(1)
    raise TimeoutError("the server did not start")
