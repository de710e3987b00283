"""npu_scatter_pa_kv_cache and _npu_reshape_and_cache, which write into caches."""

import pytest
import torch

from ..helpers import on_npu

BLOCKS, PAGE, HEADS, SIZE = 3, 4, 2, 32
SLOTS = [5, -1, 0, 11]


def scatter(*args, **kwargs):
    return torch.ops.npu.npu_scatter_pa_kv_cache(*args, **kwargs)


def operands(seed=0):
    """Returns key, value, their plain caches and the slots, on the host."""
    generator = torch.Generator().manual_seed(seed)
    shapes = [(len(SLOTS), HEADS, SIZE)] * 2 + [(BLOCKS, PAGE, HEADS, SIZE)] * 2
    return [
        *(torch.randn(s, generator=generator).half() for s in shapes),
        torch.tensor(SLOTS).int(),
    ]


NAMES = "key", "value", "key_cache", "value_cache", "slot_mapping"
CALLS = {
    "npu_scatter_pa_kv_cache": dict(zip(NAMES, operands(), strict=True), cache_mode="Norm"),
    "foothill_npu._npu_reshape_and_cache": dict(
        zip([*NAMES[:4], "slot_indices"], operands(), strict=True), nz=False
    ),
}


def updated(key, value, key_cache, value_cache, slots):
    caches = key_cache.clone(), value_cache.clone()
    for cache, tokens in zip(caches, (key, value), strict=True):
        cache.view(-1, HEADS, SIZE)[slots[slots >= 0].long()] = tokens[slots >= 0]
    return caches


def as_nz(cache):
    return cache.view(BLOCKS, PAGE, -1, 16).transpose(1, 2).contiguous()


def assert_caches(args, want):
    assert torch.equal(args[2].cpu(), want[0]) and torch.equal(args[3].cpu(), want[1])


@pytest.mark.parametrize("mode", ["Norm", None])
def test_a_plain_cache(mode):
    args = on_npu(operands())
    assert scatter(*args, cache_mode=mode) is None
    assert_caches(args, updated(*operands()))


def test_the_default_layout_is_nz():
    key, value, *caches, slots = operands()
    args = on_npu([key, value, *map(as_nz, caches), slots])
    scatter(*args)
    assert_caches(args, [as_nz(cache) for cache in updated(*operands())])


def test_only_the_caches_get_a_new_version():
    args = on_npu(operands())
    before = [x._version for x in args]
    scatter(*args, cache_mode="Norm")
    bumped = [x._version > version for x, version in zip(args, before, strict=True)]
    assert bumped == [False, False, True, True, False]


def test_a_compiled_call_writes_into_the_caches():
    torch._dynamo.reset()
    args = on_npu(operands())
    torch.compile(scatter, backend="aot_eager", fullgraph=True)(*args, cache_mode="Norm")
    assert_caches(args, updated(*operands()))


def test_a_captured_graph_writes_only_when_it_is_replayed():
    args, graph = on_npu(operands()), torch.npu.NPUGraph()
    with torch.npu.graph(graph):
        scatter(*args, cache_mode="Norm")
    assert_caches(args, operands()[2:4])

    later = [*operands(seed=1)[:4], torch.tensor([1, 2, -1, 7]).int()]
    for x, values in zip(args, later, strict=True):
        x.copy_(values)
    graph.replay()
    assert_caches(args, updated(*later))


@pytest.mark.parametrize("name", ["compress_lens", "compress_seq_offsets", "seq_lens"])
def test_compression_is_lacking(name):
    args = on_npu(operands())
    with pytest.raises(NotImplementedError, match=f"kv_cache: {name} is not implemented"):
        scatter(*args, **{name: args[-1]})


def test_refusals_leave_the_caches_alone():
    key, *rest = args = on_npu(operands())
    with pytest.raises(NotImplementedError, match="key of rank 4"):
        scatter(key[None], *rest)
    with pytest.raises(RuntimeError, match="cache_mode must be one of"):
        scatter(*args, cache_mode="plain")
    with pytest.raises(RuntimeError, match="slot_mapping must stay below the 12 slots"):
        scatter(*args[:4], args[4] + 1, cache_mode="Norm")
    assert_caches(args, operands()[2:4])


def reshape_and_cache(*args):
    import torch_npu

    return torch_npu._npu_reshape_and_cache(*args)


def in_nz_format(cache):
    return torch.ops.npu.npu_format_cast(cache.npu(), 29)


def test_reshape_and_cache_with_plain_caches():
    args = on_npu(operands())
    assert reshape_and_cache(*args) is None
    assert_caches(args, updated(*operands()))


@pytest.mark.parametrize("tagged", [(), (2,), (2, 3)])
def test_the_format_of_both_caches_decides_the_layout(tagged):
    """With as many heads of 16 as a block has tokens, the shapes do not tell."""
    key, cache = torch.ones(1, 2, 16).half(), torch.zeros(1, 2, 2, 16).half()
    args = on_npu([key, key, cache, cache, torch.tensor([1]).int()])
    for i in tagged:
        args[i] = in_nz_format(args[i])
    reshape_and_cache(*args)
    want = [[0, 1], [0, 1]] if len(tagged) == 2 else [[0, 0], [1, 1]]
    assert args[2].cpu()[0, :, :, 0].tolist() == args[3].cpu()[0, :, :, 0].tolist() == want


def test_int8_keys_with_float_values():
    key, value, key_cache, value_cache, slots = operands()
    key, key_cache = (key * 9).to(torch.int8), (key_cache * 9).to(torch.int8)
    want = updated(key, value, key_cache, value_cache, slots)
    caches = in_nz_format(key_cache.transpose(1, 2).contiguous()), in_nz_format(as_nz(value_cache))
    args = [key.npu(), value.npu(), *caches, slots.npu()]
    reshape_and_cache(*args)
    assert_caches(args, [want[0].transpose(1, 2), as_nz(want[1])])


@pytest.mark.parametrize("how", ["compiled", "captured"])
def test_reshape_and_cache_finds_the_format_in_a_graph(how, fresh_dynamo):
    key, value, *caches, slots = operands()
    args = [key.npu(), value.npu(), *(in_nz_format(as_nz(x)) for x in caches), slots.npu()]
    if how == "compiled":
        torch.compile(reshape_and_cache, backend="aot_eager", fullgraph=True)(*args)
    else:
        with torch.npu.graph(graph := torch.npu.NPUGraph()):
            reshape_and_cache(*args)
        assert_caches(args, [as_nz(cache) for cache in caches])
        graph.replay()
    assert_caches(args, [as_nz(cache) for cache in updated(*operands())])


def test_reshape_and_cache_refuses_by_its_own_names():
    *tensors, slots = args = on_npu(operands())
    for wrong, reason in (
        (slots + 1, "must stay"),
        (slots.long(), "must be"),
        (slots.cpu(), "is on"),
    ):
        with pytest.raises(RuntimeError, match=f"^_npu_reshape_and_cache: .*slot_indices {reason}"):
            reshape_and_cache(*tensors, wrong)
    assert_caches(args, operands()[2:4])
