"""torch_npu's RMS norms, against their formulas in float64."""

import pytest
import torch

import foothill.npu

from ..gradients import assert_gradients
from ..helpers import find, on_npu, run


def normal(*shape, seed):
    return torch.randn(shape, generator=torch.Generator().manual_seed(seed)).half()


X1, X2 = normal(2, 3, 32, seed=1), normal(2, 3, 32, seed=2)
GAMMA, BETA, SMOOTH1, SMOOTH2 = (normal(32, seed=seed) for seed in range(3, 7))
DYNAMIC = "npu_add_rms_norm_dynamic_quant"
STATIC = "npu_add_rms_norm_quant"
SCALES, ZEROS = SMOOTH1.float().abs() / 9 + 0.05, (SMOOTH2 * 9).int()
GEMMAS = "npu_gemma_rms_norm", "_C_ascend.npu_gemma_rms_norm"
CALLS = {
    "npu_rms_norm": dict(self=X1, gamma=GAMMA),
    "npu_add_rms_norm": dict(x1=X1, x2=X2, gamma=GAMMA),
    "_C_ascend.npu_add_rms_norm_bias": dict(x1=X1, x2=X2, gamma=GAMMA, beta=BETA),
    DYNAMIC: dict(x1=X1, x2=X2, gamma=GAMMA),
    STATIC: dict(x1=X1, x2=X2, gamma=GAMMA, scales1=SCALES, zero_points1=ZEROS),
    GEMMAS[0]: dict(self=X1, gamma=GAMMA),
    GEMMAS[1]: dict(x=X1, gamma=GAMMA),
    "npu_rms_norm_backward": dict(dy=X2, self=X1, gamma=GAMMA, rstd=torch.ones(2, 3, 1)),
}
REFUSED = [
    (GEMMAS[0], "gamma must be torch.float16", dict(gamma=GAMMA.float())),
    (GEMMAS[0], "self must not be empty", dict(self=X1[:0])),
    (STATIC, "axis must be -1", dict(axis=1)),
    (STATIC, "scales1 must be float32", dict(scales1=SCALES.half())),
    (STATIC, "zero_points1 must have shape", dict(zero_points1=ZEROS[:1])),
    (STATIC, "dst_type must be int8", dict(dst_type=291)),
    ("npu_rms_norm_backward", "rstd must have shape", dict(rstd=torch.ones(2, 1, 1))),
]


def rms_norm(x, epsilon):
    rstd = (x.double().square().mean(-1, keepdim=True) + epsilon).rsqrt()
    return x * rstd * GAMMA, rstd


def int4s(y):
    nibbles = (y[..., None] >> torch.arange(0, 32, 4)) & 15
    return ((nibbles ^ 8) - 8).flatten(-2)


def test_rms_norm():
    y, rstd = rms_norm(X1, 0.5)
    got = run("npu_rms_norm", X1, GAMMA, epsilon=0.5)
    torch.testing.assert_close(list(got), [y.half(), rstd.float()])


@pytest.mark.parametrize("name", GEMMAS)
def test_gemma_scales_by_one_plus_gamma(name):
    y, rstd = rms_norm(X1, 0.5)
    torch.testing.assert_close(
        list(run(name, X1, GAMMA, 0.5)), [(y + X1 * rstd).half(), rstd.float()]
    )


@pytest.mark.parametrize(
    ("x", "gamma"), [(X1, GAMMA), (X1.bfloat16(), GAMMA.float()), (X1.float(), X2[0].float())]
)
def test_the_gradients_of_rms_norm(x, gamma):
    def formula(x, gamma):
        return torch.nn.functional.rms_norm(x, gamma.shape, gamma, 0.5)

    assert_gradients(lambda *args: torch.ops.npu.npu_rms_norm(*args, 0.5), formula, x, gamma)
    assert not torch.ops.npu.npu_rms_norm(x.npu().requires_grad_(), gamma.npu())[1].requires_grad


@pytest.mark.parametrize("div_mode", [True, False])
def test_the_static_quantizer_always_makes_both_results(div_mode):
    scales = SCALES if div_mode else 1 / SCALES
    y1, y2, x = run(STATIC, X1, X2, GAMMA, scales, ZEROS, BETA, epsilon=0.5, div_mode=div_mode)
    assert torch.equal(x, X1 + X2) and y1.dtype == y2.dtype == torch.int8
    normed = rms_norm(X1.double() + X2, 0.5)[0] + BETA
    assert (y1 - (normed / SCALES + ZEROS).clamp(-128, 127)).abs().max() < 0.5001
    assert (y2 - normed).abs().max() < 0.5001


def test_the_950_quantizes_statically_to_float8():
    foothill.npu.install("ascend950")
    _, y2, _ = run(STATIC, X1, X2, GAMMA, SCALES, None, None, 2 * SCALES, epsilon=0.5, dst_type=292)
    want = rms_norm(X1.double() + X2, 0.5)[0] / (2 * SCALES)
    assert torch.equal(y2.float(), want.to(torch.float8_e4m3fn).float())


@pytest.mark.parametrize(
    ("name", "beta"), [("npu_add_rms_norm", []), ("_C_ascend.npu_add_rms_norm_bias", [BETA])]
)
def test_the_add_forms_normalize_the_rounded_sum(name, beta):
    y, rstd = rms_norm(X1 + X2, 0.5)
    got = run(name, X1, X2, GAMMA, *beta, 0.5)
    torch.testing.assert_close(list(got), [sum(beta, y).half(), rstd.float(), X1 + X2])


@pytest.mark.parametrize(("y_dtype", "top"), [(None, 127), (torch.quint4x2, 7), (285, 7)])
def test_each_pair_quantizes_its_smoothing(y_dtype, top):
    options = dict(smooth_scale1=SMOOTH1, smooth_scale2=SMOOTH2, beta=BETA, y_dtype=y_dtype)
    y1, y2, x, scale1, scale2 = run(DYNAMIC, X1, X2, GAMMA, epsilon=0.5, **options)
    assert torch.equal(x, X1 + X2)
    normed = rms_norm(X1.double() + X2, 0.5)[0] + BETA
    for y, scale, smooth in (y1, scale1, SMOOTH1), (y2, scale2, SMOOTH2):
        assert y.dtype == (torch.int8 if top == 127 else torch.int32)
        want = (normed * smooth).abs().amax(-1) / top
        torch.testing.assert_close(scale, want.float())
        codes = y if top == 127 else int4s(y)
        assert (codes - normed * smooth / want[..., None]).abs().max() < 0.5001


@pytest.mark.parametrize(("mask", "off"), [(None, 1), ([True, False], 1), ([False, True], 0)])
def test_a_pair_that_is_off_is_0d_and_unwritten(mask, off):
    foothill.npu.install(poison=True)
    y1, y2, _, *scales = run(DYNAMIC, X1, X2, GAMMA, output_mask=mask)
    y, scale = (y1, y2)[off], scales[off]
    assert (y.shape, y.dtype, scale.shape, scale.dtype) == ((), torch.int8, (), torch.float32)
    assert scale.isnan() and scales[1 - off].isfinite().all()
    assert (y1, y2)[1 - off].shape == X1.shape


@pytest.mark.parametrize(
    ("kind", "text", "options"),
    [
        (RuntimeError, "output_mask must ask", dict(output_mask=[False, False])),
        (RuntimeError, "smooth_scale2 must be absent", dict(smooth_scale2=SMOOTH2)),
        (RuntimeError, "y_dtype must be one of", dict(y_dtype=torch.float16)),
        (NotImplementedError, "y_dtype=hifloat8 is not implemented", dict(y_dtype=290)),
    ],
)
def test_refusals_name_the_option(kind, text, options):
    with pytest.raises(kind, match=f"^npu_add_rms_norm_dynamic_quant: {text}"):
        run(DYNAMIC, X1, X2, GAMMA, **options)


def test_a_refusal_has_torch_npus_name_for_the_parameter():
    with pytest.raises(RuntimeError, match=r"^npu_rms_norm: self must be"):
        run("npu_rms_norm", X1.int(), GAMMA)


def test_a_bug_in_a_translation_is_no_refusal(monkeypatch):
    monkeypatch.setattr(foothill, "add_rms_norm_dynamic_quant", lambda: None)
    with pytest.raises(TypeError, match="unexpected keyword"):
        run(DYNAMIC, X1, X2, GAMMA)


@pytest.mark.parametrize("name", ["npu_add_rms_norm", "_C_ascend.npu_add_rms_norm_bias", *GEMMAS])
def test_backward_is_refused(name):
    x, *rest = on_npu(CALLS[name]).values()
    y, rstd, *_ = find(name)(x.requires_grad_(), *rest)
    assert not rstd.requires_grad
    with pytest.raises(NotImplementedError, match=f"{name.split('.')[-1]}: the gradient"):
        y.sum().backward()
