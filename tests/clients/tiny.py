"""Tiny language models with seeded weights, whose outputs depend strongly on their inputs."""

import torch
from transformers import AutoConfig, AutoModelForCausalLM

VOCABULARY = 512
_SIZES = dict(vocab_size=VOCABULARY, hidden_size=256, intermediate_size=384, num_hidden_layers=2)
_HEADS = dict(num_attention_heads=4, num_key_value_heads=2)
_EXPERTS = dict(num_experts=8, num_experts_per_tok=2, moe_intermediate_size=128)
_OPTIONS = {
    "llama": {},
    "qwen2": {},
    "qwen3": dict(head_dim=128),
    "qwen3_moe": dict(head_dim=128, norm_topk_prob=True, **_EXPERTS),
}


def language_model(family, dtype=torch.bfloat16, **options):
    """Whatever the dtype, the weights are the same values of bfloat16."""
    config = AutoConfig.for_model(family, **_SIZES, **_HEADS, **_OPTIONS[family])
    config.initializer_range, config.max_position_embeddings = 0.05, 512
    torch.manual_seed(0)
    model = AutoModelForCausalLM.from_config(config, dtype=dtype, **options)
    generator = torch.Generator().manual_seed(0)
    for name, parameter in model.named_parameters():
        centre, spread = (1, 0.2) if "norm" in name else (0, 0.05)
        drawn = torch.normal(centre, spread, parameter.shape, generator=generator)
        parameter.data.copy_(drawn.bfloat16())
    return model.eval()


def round_to_int4(model):
    """Rounds a model's experts by channel, or if it has none its linear layers in groups of 64."""
    weights = dict(model.named_parameters())
    experts = [weight for name, weight in weights.items() if ".experts." in name]
    for weight in experts or [weight for name, weight in weights.items() if "_proj" in name]:
        groups = weight.data.view(-1, weight.shape[-1] if experts else 64)
        scale = (groups.abs().amax(dim=1, keepdim=True) / 7).bfloat16()
        groups.div_(scale).round_().mul_(scale)


def tokens(*shape, seed=0):
    return torch.randint(3, VOCABULARY, shape, generator=torch.Generator().manual_seed(seed))
