"""torch_npu's rotary embeddings, against their formula in torch."""

import functools

import pytest
import torch

import foothill.npu
from support import BF16, F16, F32, cases
from support.tracing import compiled

from ..gradients import assert_gradients
from ..helpers import assert_equal, find, on_npu, run, signed

APPLY, ATB = "foothill_npu.npu_apply_rotary_pos_emb", "atb._npu_rotary_embedding"
both_modes = cases("mode", ["half", "interleave"])


def tables(*shape, dtype=F16):
    return [signed(shape, dtype, seed) / 9 for seed in ("cos", "sin")]


X, KEY, (COS, SIN) = signed((2, 3, 4, 64), F16), signed((2, 3, 1, 64), F16), tables(2, 3, 1, 64)
TOKENS = dict(
    positions=torch.tensor([4, 0, 9]),
    query=signed((3, 4 * 64), F16),
    key=signed((3, 2 * 64), F16),
    cos_sin_cache=signed((10, 32), F16) / 9,
    head_size=64,
)
CALLS = {
    "npu_rotary_mul": dict(self=X, r1=COS, r2=SIN),
    "npu_rotary_mul_backward": dict(grad=X.flip(0), self=X, r1=COS, r2=SIN),
    APPLY: dict(query=X, key=KEY, cos=COS, sin=SIN),
    "npu_mrope": TOKENS,
    ATB: TOKENS | dict(is_neox_style=True),
}
REFUSED = [
    (
        "npu_rotary_mul",
        "should be half or interleave, but got quarter",
        dict(rotary_mode="quarter"),
    ),
    ("npu_rotary_mul", "self must have rank 3 or 4", dict(self=X[0, 0])),
    ("npu_rotary_mul", "self must have below 896", dict(self=X.repeat(1, 1, 1, 14))),
    ("npu_rotary_mul", "r1 must have the 64 columns", dict(r1=COS[..., :32], r2=SIN[..., :32])),
    ("npu_rotary_mul", "r1 must broadcast", dict(r1=COS[:, :2], r2=SIN[:, :2])),
    ("npu_rotary_mul", "r2 must have shape", dict(r2=SIN[:1])),
    ("npu_rotary_mul_backward", "self must have shape", dict(grad=X[:, :, :1])),
    ("npu_mrope", "cache_mode only support default or interleave", dict(cache_mode="other")),
    ("npu_mrope", "rotary_mode", dict(rotary_mode="quarter")),
    ("npu_mrope", "head_size must be a multiple of 32", dict(head_size=16)),
    ("npu_mrope", "cos_sin_cache must be", dict(cos_sin_cache=signed((10, 32), F32))),
    ("npu_mrope", "cos_sin_cache must have a multiple", dict(cos_sin_cache=signed((10, 16), F16))),
    ("npu_mrope", "mrope_section must have 3 or 4", dict(mrope_section=[8, 8])),
    ("npu_mrope", "mrope_section must sum to the 16", dict(mrope_section=[16, 24, 24])),
    ("npu_mrope", "positions must name one of the 10", dict(positions=torch.tensor([0, 1, 10]))),
]
LACKING = [("npu_rotary_mul", dict(rotate=torch.eye(64).half()))]


def rotated(x, cos, sin, mode="half"):
    """Rounds once. The tables may be narrower than x."""
    wide, rest = x.to(torch.promote_types(x.dtype, torch.float32)), x[..., cos.shape[-1] :]
    wide = wide[..., : cos.shape[-1]]
    if mode == "half":
        a, b = wide.chunk(2, -1)
        turned = torch.cat([-b, a], -1)
    else:
        turned = torch.stack([-wide[..., 1::2], wide[..., ::2]], -1).flatten(-2)
    return torch.cat([(wide * cos + turned * sin).to(x.dtype), rest], -1)


def embedded(query, key, rows, mode="half"):
    """`rows` has each token's cosines and then its sines."""
    halves = rows[:, None].chunk(2, -1)
    cos, sin = (t.repeat(1, 1, 2) if mode == "half" else t.repeat_interleave(2, -1) for t in halves)
    return [rotated(x.unflatten(1, (-1, 64)), cos, sin, mode).flatten(1) for x in (query, key)]


@both_modes
def test_rotary_mul_casts_its_tables_and_takes_a_transposed_input(mode):
    x, (cos, sin) = X.bfloat16().transpose(1, 2), tables(1, 1, 3, 64, dtype=F32)
    got = run("npu_rotary_mul", x, cos, sin, mode)
    assert_equal(got, rotated(x, cos.bfloat16(), sin.bfloat16(), mode))


@both_modes
@cases("dtype, wanted", [(F32, [0]), (F32, [0, 1, 2]), (F32, [2]), (BF16, [0, 1, 2])])
def test_the_gradients_of_rotary_mul(mode, dtype, wanted):
    function = functools.partial(find("npu_rotary_mul"), rotary_mode=mode)
    inputs = signed((2, 3, 4, 16), dtype), *tables(1, 3, 1, 16, dtype=dtype)
    assert_gradients(function, functools.partial(rotated, mode=mode), *inputs, wanted=wanted)


@pytest.mark.usefixtures("fresh_dynamo")
def test_a_compiled_backward_pass():
    function = compiled(lambda *args: torch.ops.npu.npu_rotary_mul(*args))
    assert_gradients(function, rotated, X, COS, SIN, wanted=[0])


def apply(*args, **kwargs):
    import torch_npu

    return torch_npu.npu_apply_rotary_pos_emb(*args, **kwargs)


@pytest.mark.usefixtures("fresh_dynamo")
@cases("how", ["eager", "compiled", "inference"])
def test_apply_rotary_pos_emb_overwrites_and_returns_its_inputs(how):
    function = compiled(apply) if how == "compiled" else apply
    with torch.inference_mode(how == "inference"):
        args = on_npu([X, KEY, COS, SIN])
        results = function(*args)
    for x, argument, result in zip([X, KEY], args, results, strict=False):
        assert result.data_ptr() == argument.data_ptr()
        assert_equal(argument.cpu(), rotated(x, COS, SIN))


def test_apply_rotary_pos_emb_in_a_graph():
    args, graph = on_npu([X[0], KEY[0], COS[0], SIN[0]]), torch.npu.NPUGraph()
    with torch.npu.graph(graph):
        apply(*args, layout="TND")
    assert_equal(args[0].cpu(), X[0])
    graph.replay()
    assert_equal(args[0].cpu(), rotated(X, COS, SIN)[0])


def test_the_950_has_more_forms_of_apply_rotary_pos_emb():
    foothill.npu.install("ascend950")
    query, key, (cos, sin) = X.transpose(1, 2), KEY.transpose(1, 2), tables(1, 1, 3, 20)
    got = apply(*on_npu([query, key, cos, sin]), "BNSD", "interleave")
    assert_equal([y.cpu() for y in got], [rotated(x, cos, sin, "interleave") for x in (query, key)])
    with pytest.raises(NotImplementedError, match="rotary_mode=quarter"):
        apply(*on_npu([query, key, cos, sin]), "BNSD", "quarter")


@cases(
    "text, changes",
    [
        ("layout", dict(layout="BNSD")),
        ("rotary_mode", dict(rotary_mode="interleave")),
        ("query must have rank 3", dict(layout="TND")),
        ("query must have 64 or 128", dict(query=X[..., :8], key=KEY[..., :8], cos=COS[..., :8])),
        ("key must be torch.float16", dict(key=KEY.float())),
        ("key must differ", dict(key=KEY[:, :2])),
        ("key must not be empty", dict(key=KEY[:, :, :0])),
        ("cos must be shaped", dict(cos=COS[:1], sin=SIN[:1])),
        ("sin must have shape", dict(sin=SIN[:1])),
    ],
)
def test_apply_rotary_pos_emb_refuses_before_it_writes(text, changes):
    args = on_npu(CALLS[APPLY] | changes)
    before = args["query"].cpu()
    with pytest.raises(RuntimeError, match=f"^npu_apply_rotary_pos_emb: {text}"):
        apply(**args)
    assert_equal(args["query"].cpu(), before)


def test_apply_rotary_pos_emb_refuses_shared_memory():
    query, key, cos, sin = on_npu([X, KEY, COS, SIN])
    for text, bad in [("repeat", key.expand_as(query)), ("share", query[:, :, 1:]), ("share", sin)]:
        with pytest.raises(RuntimeError, match=f"(query|key) must not {text}"):
            apply(query, bad, cos, sin)
    assert_equal(query.cpu(), X)


@cases("spelling", ["half", "interleave", "interleaved", None])
@cases("section", [None, [0, 0, 0]])
def test_mrope_with_one_position_and_part_of_a_head(spelling, section):
    positions, query, key, cache, _ = TOKENS.values()
    got = run("npu_mrope", **TOKENS, mrope_section=section, rotary_mode=spelling)
    mode = "half" if spelling in ("half", None) else "interleave"
    assert_equal(list(got), embedded(query, key, cache[positions], mode))


@pytest.mark.usefixtures("fresh_dynamo")
@cases(
    "cache_mode, followed",
    [("default", [0] * 8 + [1] * 4 + [2] * 4), ("interleave", [0, 1, 2] * 4 + [0] * 4)],
)
def test_mrope_with_sections(cache_mode, followed):
    _, query, key, cache, _ = TOKENS.values()
    positions = torch.arange(9, dtype=torch.int32).view(3, 3)
    rows = cache[positions[followed * 2].T, torch.arange(32)]
    args = on_npu(TOKENS | dict(positions=positions)) | dict(cache_mode=cache_mode)
    got = compiled(lambda: torch.ops.npu.npu_mrope(**args, mrope_section=[8, 4, 4]))()
    assert_equal([y.cpu() for y in got], embedded(query, key, rows))


@pytest.mark.usefixtures("fresh_dynamo")
@cases("neox, how", [(True, "eager"), (False, "compiled"), (True, "captured")])
def test_the_atb_form_writes_into_slices_of_a_projection(neox, how):
    import torch_npu

    positions, query, key, cache, _ = TOKENS.values()
    cache = cache.float() / 3
    qkv, *tables = on_npu([torch.cat([query, key, key], 1), positions[None], cache])

    def embed(qkv):
        q, k, _ = qkv.split([256, 128, 128], 1)
        torch_npu._npu_rotary_embedding(tables[0], q, k, 64, tables[1], neox)

    if how == "captured":
        with torch.npu.graph(graph := torch.npu.NPUGraph()):
            embed(qkv)
        graph.replay()
    else:
        (compiled(embed) if how == "compiled" else embed)(qkv)
    want = embedded(query, key, cache[positions], "half" if neox else "interleave")
    assert_equal(qkv.cpu(), torch.cat([*want, key], 1))
