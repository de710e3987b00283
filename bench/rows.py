"""The operators that a transformer applies to each token's row: norms and rotary embedding.

Each peer computes in float32 and rounds once, as Foothill does, and returns all that Foothill does.
"""

import torch
from torch import Tensor
from torch.nn import functional

import foothill

from . import peers
from .buffers import normal
from .cases import Case, Work

WIDTH, HEAD_SIZE, KEY_WIDTH, POSITIONS = 4096, 128, 1024, 4096
EPSILON = 1e-6
BF16 = torch.bfloat16
NORM_ERROR = 1e-3  # a peer may round a few values the other way


def plain_rms_norm(x: Tensor, gamma: Tensor) -> tuple[Tensor, Tensor]:
    wide = x.float()
    rstd = wide.square().mean(-1, keepdim=True).add_(EPSILON).rsqrt_()
    return wide.mul_(rstd).mul_(gamma).to(x.dtype), rstd


def plain_add_rms_norm(x1: Tensor, x2: Tensor, gamma: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    x = x1 + x2
    return *plain_rms_norm(x, gamma), x


def plain_rotary_mul(x: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
    a, b = x.float().chunk(2, -1)
    (cos_a, cos_b), (sin_a, sin_b) = cos.chunk(2, -1), sin.chunk(2, -1)
    halves = (a * cos_a).addcmul_(b, sin_a, value=-1), (b * cos_b).addcmul_(a, sin_b)
    return torch.cat([half.to(x.dtype) for half in halves], -1)


def plain_rotary_embedding(
    query: Tensor, key: Tensor, positions: Tensor, cache: Tensor
) -> tuple[Tensor, Tensor]:
    cos, sin = cache[positions][:, None].float().chunk(2, -1)

    def turned(x: Tensor) -> Tensor:
        a, b = x.float().unflatten(1, (-1, HEAD_SIZE)).chunk(2, -1)
        halves = (a * cos).addcmul_(b, sin, value=-1), (b * cos).addcmul_(a, sin)
        return torch.cat([half.to(x.dtype) for half in halves], -1).flatten(1)

    return turned(query), turned(key)


def rms_norm(tokens: int) -> Work:
    x, gamma = normal(tokens, WIDTH, dtype=BF16), normal(WIDTH, dtype=BF16)
    expected = plain_rms_norm(x, gamma)[0].float()
    built_in = peers.in_torch(
        lambda *each: functional.rms_norm(each[0], [WIDTH], each[1], EPSILON), x, gamma
    )
    theirs = {f"{name}, F.rms_norm": call for name, call in built_in.items()}  # which has no rstd
    return Work(
        f"RmsNorm, bf16 [{tokens},{WIDTH}]",
        [x, gamma],
        lambda out=None: foothill.rms_norm(x, gamma, out=out),
        plain_rms_norm,
        peers.in_torch(plain_rms_norm, x, gamma) | theirs,
        norm_error=NORM_ERROR,
        judges=dict.fromkeys(
            theirs, lambda y: bool((y - expected).norm() < 0.01 * expected.norm())
        ),
    )


def add_rms_norm(tokens: int) -> Work:
    inputs = *(normal(tokens, WIDTH, dtype=BF16) for _ in range(2)), normal(WIDTH, dtype=BF16)
    x1, x2, gamma = inputs
    return Work(
        f"AddRmsNorm, bf16 [{tokens},{WIDTH}]",
        inputs,
        lambda out=None: foothill.add_rms_norm(x1, x2, gamma, out=out),
        plain_add_rms_norm,
        peers.in_torch(plain_add_rms_norm, *inputs),
        norm_error=0.01,  # the compiler does not round the sum
    )


def rotary_mul(tokens: int) -> Work:
    x = normal(tokens, WIDTH // HEAD_SIZE, HEAD_SIZE, dtype=BF16)
    cos, sin = (normal(tokens, 1, HEAD_SIZE, dtype=BF16) for _ in range(2))
    return Work(
        f"RotaryMul, bf16 [{tokens},{WIDTH // HEAD_SIZE},{HEAD_SIZE}]",
        [x, cos, sin],
        lambda out=None: foothill.rotary_mul(x, cos, sin, out=out),
        plain_rotary_mul,
        peers.in_torch(plain_rotary_mul, x, cos, sin),
        norm_error=NORM_ERROR,
    )


def rotary_embedding(tokens: int) -> Work:
    query, key = normal(tokens, WIDTH, dtype=BF16), normal(tokens, KEY_WIDTH, dtype=BF16)
    positions, cache = torch.randint(POSITIONS, [tokens]), normal(POSITIONS, HEAD_SIZE, dtype=BF16)
    inputs = query, key, positions, cache
    return Work(
        f"Rotary embedding by position, bf16 [{tokens},{WIDTH}] and [{tokens},{KEY_WIDTH}]",
        inputs,
        lambda out=None: foothill.rotary_embedding(*inputs, head_size=HEAD_SIZE, out=out),
        plain_rotary_embedding,
        peers.in_torch(plain_rotary_embedding, *inputs),
        norm_error=NORM_ERROR,
    )


FASTER_THAN_PEERS = [
    Case(operator, tokens, target)
    for operator in (rms_norm, add_rms_norm, rotary_mul, rotary_embedding)
    for tokens, target in [(1, 3), (256, 1.3)]
]
