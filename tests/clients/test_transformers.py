"""transformers with flash_attention_2, which on an NPU is npu_fusion_attention."""

import pytest
import tiny
import torch
from compare import gradients, reaching, relative_error


def models(dtype):
    fused = tiny.language_model("llama", dtype, attn_implementation="flash_attention_2").npu()
    return fused, tiny.language_model("llama", torch.float32, attn_implementation="eager")


@pytest.mark.parametrize("padding", [0, 9])
@pytest.mark.parametrize("dtype, bound", [(torch.float16, 0.004), (torch.bfloat16, 0.03)])
def test_logits_and_gradients(dtype, bound, padding):
    fused, plain = models(dtype)
    tokens, mask = tiny.tokens(2, 70), torch.ones(2, 70, dtype=torch.bool)
    mask[0, 70 - padding :] = False
    inputs = dict(input_ids=tokens, attention_mask=mask, labels=tokens.where(mask, -100))
    with reaching("npu_fusion_attention", "npu_fusion_attention_grad"):
        got = fused(**{name: x.npu() for name, x in inputs.items()})
        (got.loss * 256).backward()  # Unscaled gradients would be subnormal in float16.
    want = plain(**inputs)
    (want.loss * 256).backward()
    assert relative_error(got.logits[mask], want.logits[mask]) < bound
    assert relative_error(gradients(fused), gradients(plain)) < bound


def test_generation_from_prompts_of_two_lengths():
    fused, plain = models(torch.float16)
    tokens, mask = tiny.tokens(2, 12), torch.ones(2, 12, dtype=torch.long)
    mask[0, :5] = 0
    options = dict(max_new_tokens=6, output_logits=True, return_dict_in_generate=True)
    with reaching("npu_fusion_attention"):
        got = fused.generate(tokens.npu(), attention_mask=mask.npu(), **options)
    want = plain.generate(tokens, attention_mask=mask, **options)
    assert relative_error(torch.stack(got.logits), torch.stack(want.logits)) < 0.004
