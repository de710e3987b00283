import torch

from support import F32, cases, formats

from ..helpers import run, signed

NAME = "npu_kronecker_quant"
X, P1, P2 = (signed(shape, F32).half() / 9 for shape in ((5, 3, 16), (3, 3), (16, 16)))

CALLS = {NAME: dict(x=X, kronecker_p1=P1, kronecker_p2=P2)}
REFUSED = [
    (NAME, "x must", dict(x=X[0])),
    (NAME, "x must", dict(x=X[..., :12])),
    (NAME, "x must", dict(x=X[..., :0])),
    (NAME, "kronecker_p1", dict(kronecker_p1=P2)),
    (NAME, "kronecker_p2", dict(kronecker_p2=P2.bfloat16())),
    (NAME, "clip_ratio", dict(clip_ratio=0.0)),
]
LACKING = [(NAME, dict(dst_type_max=7.0))]


@cases("clip_ratio", [1.0, 0.8])
def test_it_quantizes_the_kronecker_product(clip_ratio):
    x = torch.cat([X, torch.zeros_like(X[:1])])
    words, scale = run(NAME, x, P1, P2, clip_ratio)
    exact = x.double().flatten(1) @ torch.kron(P1.double().T.contiguous(), P2.double())
    torch.testing.assert_close(
        scale.double(), exact.abs().amax(1) / (7 * clip_ratio), rtol=2e-3, atol=0
    )
    assert words.shape == (6, 3, 2) and not words[5].any()
    values = torch.from_numpy(formats.decode(words.numpy(), "int32")).flatten(1)
    # Beyond half a step there are only the two roundings to float16.
    assert (values[:5] - exact[:5] / scale[:5, None]).abs().max() < 0.52
