"""diffusers' Stable Diffusion UNet and FLUX transformer, on their NPU branches."""

import copy
from unittest import mock

import torch
from compare import gradients, reaching, relative_error
from diffusers import FluxTransformer2DModel, UNet2DConditionModel
from diffusers.models import activations, attention_dispatch, normalization
from diffusers.utils import is_torch_npu_available


def step(model, inputs):
    like = next(model.parameters())
    output = model(**{name: x.to(like) for name, x in inputs.items()}).sample
    output.float().square().sum().backward()
    return output, gradients(model)


def step_on_the_cpu(model, inputs):
    """Once diffusers has seen torch_npu, it would hand it CPU tensors too."""
    with (
        mock.patch.object(activations, "is_torch_npu_available", bool),
        mock.patch.object(normalization, "is_torch_npu_available", bool),
    ):
        return step(copy.deepcopy(model), inputs)


def test_the_npu_is_seen():
    assert is_torch_npu_available()


def test_the_unet_of_stable_diffusion():
    torch.manual_seed(0)
    model = UNet2DConditionModel(
        block_out_channels=(32, 64),
        down_block_types=("CrossAttnDownBlock2D", "DownBlock2D"),
        up_block_types=("UpBlock2D", "CrossAttnUpBlock2D"),
        layers_per_block=1,
        cross_attention_dim=32,
        attention_head_dim=2,
    )
    inputs = dict(
        sample=torch.randn(2, 4, 8, 8),
        timestep=torch.tensor([10, 500]),
        encoder_hidden_states=torch.randn(2, 7, 32),
    )
    want = step_on_the_cpu(model, inputs)
    model.to("npu", torch.float16).enable_npu_flash_attention()
    with reaching("npu_fusion_attention", "npu_geglu"):
        got = step(model, inputs)
    assert max(map(relative_error, got, want)) < 0.01


def test_the_transformer_of_flux():
    torch.manual_seed(0)
    model = FluxTransformer2DModel(
        in_channels=8,
        num_layers=1,
        num_single_layers=1,
        attention_head_dim=32,
        num_attention_heads=2,
        joint_attention_dim=32,
        pooled_projection_dim=16,
        axes_dims_rope=(8, 12, 12),
    )
    inputs = dict(
        hidden_states=torch.randn(2, 16, 8),
        encoder_hidden_states=torch.randn(2, 7, 32),
        pooled_projections=torch.randn(2, 16),
        timestep=torch.tensor([0.25, 0.5]),
        img_ids=torch.randint(0, 4, (16, 3)),
        txt_ids=torch.zeros(7, 3),
    )
    want = step_on_the_cpu(model, inputs)
    with attention_dispatch.attention_backend("_native_npu"), reaching("npu_fusion_attention"):
        got = step(model.to("npu", torch.bfloat16), inputs)
    assert max(map(relative_error, got, want)) < 0.03
