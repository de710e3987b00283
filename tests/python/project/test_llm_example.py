"""The language-model example on a tiny random Llama, with nothing downloaded."""

import importlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pytest

pytest.importorskip("torch")
pytest.importorskip("transformers")

import tokenizers
import torch
import transformers

import foothill

VOCABULARY = 256
QUICK = ["--tokens", "256", "--new-tokens", "4", "--threads", "1"]


@pytest.fixture(scope="module")
def example() -> Any:
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(Path(__file__).parents[3] / "examples")
        return importlib.import_module("llm_w8a8")


@pytest.fixture(autouse=True)
def isolated() -> Iterator[None]:
    threads = torch.get_num_threads(), foothill.get_num_threads()
    torch.manual_seed(0)
    with torch.no_grad():
        yield
    torch.set_num_threads(threads[0])
    foothill.set_num_threads(threads[1])


def tiny_llama(**options: Any) -> Any:
    sizes = {"hidden_size": 72, "intermediate_size": 200, "vocab_size": VOCABULARY}
    config = transformers.AutoConfig.for_model(
        "llama",
        num_hidden_layers=2,
        num_attention_heads=2,
        initializer_range=0.1,
        **sizes,
        **options,
    )
    model = transformers.AutoModelForCausalLM.from_config(config)  # type: ignore[no-untyped-call]
    for name, parameter in model.named_parameters():
        if name.endswith("bias"):  # they start at zero, which would hide a dropped one
            parameter.normal_(std=0.5)
    return model.eval()


@pytest.fixture
def folder(tmp_path: Path) -> str:
    """A saved model whose tokens are bytes."""
    alphabet = sorted(tokenizers.pre_tokenizers.ByteLevel.alphabet())
    tokenizer = tokenizers.Tokenizer(
        tokenizers.models.BPE({letter: i for i, letter in enumerate(alphabet)}, [])
    )
    tokenizer.pre_tokenizer = tokenizers.pre_tokenizers.ByteLevel()
    wrap: Any = transformers.PreTrainedTokenizerFast
    wrap(tokenizer_object=tokenizer).save_pretrained(tmp_path)
    tiny_llama().save_pretrained(tmp_path)
    return str(tmp_path)


def logit_errors(example: Any, model: Any) -> tuple[float, float]:
    """Foothill's relative error against float and against plain PyTorch."""
    calibration, ids = torch.randint(VOCABULARY, (2, 4, 48))
    exact = model(ids).logits
    quantized = example.quantize_mlps(model, example.find_mlps(model), calibration)
    assert len(quantized) == model.config.num_hidden_layers
    logits = []
    for kind in (example.FoothillMlp, example.PlainMlp):
        example.swap(model, {name: kind(*pair) for name, pair in quantized.items()})
        logits.append(model(ids).logits)
    ours, plain = logits
    return float(ours.dist(exact) / exact.norm()), float(ours.dist(plain) / plain.norm())


@pytest.mark.parametrize("bias", [False, True])
def test_swapped_model_follows_float_and_plain_pytorch(example: Any, bias: bool) -> None:
    from_float, from_plain = logit_errors(example, tiny_llama(mlp_bias=bias))
    assert 0 < from_float < 0.08
    assert from_plain < 0.015


# Each bound is a few times the relative error of rounding one value to the format.
@pytest.mark.parametrize(
    "format, bound",
    dict(w8a16=0.02, w4a16=0.2, w4a8=0.2, fp8=0.1, hifloat8=0.1, mxfp8=0.1, mxfp4=0.35).items(),
)
def test_an_mlp_in_each_format_follows_float(example: Any, format: str, bound: float) -> None:
    mlp, x = tiny_llama(mlp_bias=True).model.layers[0].mlp, torch.randn(2, 5, 72)
    assert 0 < example.LowBitMlp(mlp, format)(x).dist(mlp(x)) / mlp(x).norm() < bound


def test_smoothing_absorbs_outlier_channels(example: Any) -> None:
    model = tiny_llama()
    for layer in model.model.layers:  # the same function, with an outlier at both quantizers
        layer.post_attention_layernorm.weight[3] *= 100
        layer.mlp.gate_proj.weight[:, 3] /= 100
        layer.mlp.up_proj.weight[:, 3] /= 100
        layer.mlp.up_proj.weight[5] *= 100
        layer.mlp.down_proj.weight[:, 5] /= 100
    assert logit_errors(example, model)[0] < 0.08


def test_float_product_is_exact_beyond_24_bits(example: Any) -> None:
    codes, weight = torch.randint(100, 128, (3, 5000)), torch.randint(100, 128, (5000, 7))
    product = example.float_product(weight.to(torch.int8))
    assert torch.equal(product(codes.float()), (codes @ weight).float())


def test_other_activations_are_refused(example: Any) -> None:
    with pytest.raises(ValueError, match="Llama-family"):
        example.find_mlps(tiny_llama(hidden_act="gelu"))


def test_runs_from_a_folder(example: Any, folder: str, capsys: pytest.CaptureFixture[str]) -> None:
    example.main([folder, *QUICK])
    printed = capsys.readouterr().out
    for part in (foothill.get_isa(), "| float32", "| Foothill", "| plain PyTorch"):
        assert part in printed


def test_formats_are_chosen(example: Any, folder: str, capsys: pytest.CaptureFixture[str]) -> None:
    example.main([folder, "--format=w4a8", "--format=mxfp8", *QUICK])
    rows = [line.split()[1] for line in capsys.readouterr().out.splitlines() if line[:2] == "| "]
    assert rows[-3:] == ["float32", "w4a8", "mxfp8"]


def test_disagreement_fails(example: Any, folder: str, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setattr(example.FoothillMlp, "forward", lambda self, x: x * torch.nan)
    with pytest.raises(SystemExit, match="should agree"):
        example.main([folder, *QUICK])


@pytest.mark.parametrize(
    ("content", "message"),
    [(None, "cannot read"), (b"\xff\xfe", "cannot read"), (b"Brief.", "too short")],
)
def test_bad_text_is_refused(
    example: Any, folder: str, content: bytes | None, message: str
) -> None:
    path = Path(folder) / "text.txt"
    if content is not None:
        path.write_bytes(content)
    with pytest.raises(SystemExit, match=message):
        example.main([folder, "--text", str(path), *QUICK])
