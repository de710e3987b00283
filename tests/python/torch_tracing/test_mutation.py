"""Mutated inputs and list attributes under torch's tracers."""

from types import SimpleNamespace

import pytest
import torch
from torch._subclasses import FakeTensorMode
from torch.fx.experimental.proxy_tensor import make_fx

import foothill
import foothill._torch
from foothill import _native

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::FutureWarning")

SLOTS = torch.tensor([5, 0, 11])


@pytest.fixture(autouse=True)
def fresh_dynamo():
    torch._dynamo.reset()


@pytest.fixture
def addresses(monkeypatch):
    """Collects the addresses of the two caches in each call that reaches the kernel."""
    seen, real = [], _native.operators["scatter_pa_kv_cache"]

    def run(values, soc, out):
        seen.append([cache.data_ptr() for cache in values[2:4]])
        return real.run(values, soc, out)

    spy = SimpleNamespace(run=run, infer=real.infer)
    monkeypatch.setitem(_native.operators, "scatter_pa_kv_cache", spy)
    return seen


def operands():
    """Returns key, value, and both caches as one tensor."""
    generator = torch.Generator().manual_seed(0)
    return [torch.randn(s, generator=generator) for s in [(3, 2, 8), (3, 2, 8), (2, 3, 4, 2, 8)]]


def assert_updated(key_cache, value_cache):
    key, value, want = operands()
    want.view(2, 12, 2, 8)[:, SLOTS] = torch.stack([key, value])
    assert torch.equal(torch.stack([key_cache, value_cache]), want)


def scatter(key, value, key_cache, value_cache):
    foothill.scatter_pa_kv_cache(key, value, key_cache, value_cache, SLOTS)


def test_opcheck():
    key, value, kv = operands()
    arguments = key, value, kv[0].clone(), kv[1].clone(), SLOTS, "plain", None
    report = torch.library.opcheck(torch.ops.foothill.scatter_pa_kv_cache.default, arguments)
    assert set(report.values()) == {"SUCCESS"}


@pytest.mark.parametrize(
    "call",
    [
        scatter,
        lambda *args: torch.ops.foothill.scatter_pa_kv_cache(*args, SLOTS, "plain", None),
        lambda *args: make_fx(scatter)(*map(torch.clone, args))(*args),
        lambda *args: torch.compile(scatter, backend="aot_eager", fullgraph=True)(*args),
    ],
    ids=["eager", "dispatcher", "make_fx", "aot_eager"],
)
def test_the_caches_are_written_and_get_a_new_version(call):
    key, value, kv = operands()
    args = key, value, kv[0].clone(), kv[1].clone()
    call(*args)
    assert_updated(*args[2:])
    assert [x._version > 0 for x in args] == [False, False, True, True]


class Layer(torch.nn.Module):
    def __init__(self, kv):
        super().__init__()
        self.key_cache, self.value_cache = (torch.nn.Buffer(cache.clone()) for cache in kv)

    def forward(self, key, value):
        scatter(key, value, self.key_cache, self.value_cache)


def as_arguments(compile, key, value, kv):
    caches = kv[0].clone(), kv[1].clone()
    compile(scatter)(key, value, *caches)
    return caches


def as_buffers(compile, key, value, kv):
    layer = Layer(kv)
    compile(layer)(key, value)
    return layer.key_cache, layer.value_cache


def as_views_made_inside(compile, key, value, kv):
    compile(lambda key, value, kv: scatter(key, value, kv[0], kv[1]))(key, value, kv)
    return kv[0], kv[1]


def as_views_passed_in(compile, key, value, kv):
    compile(scatter)(key, value, kv[0], kv[1])
    return kv[0], kv[1]


def test_views_passed_in_cannot_be_in_a_full_graph():
    with pytest.raises(torch._dynamo.exc.Unsupported, match="cache must not be in a graph input"):
        as_views_passed_in(torch.compile(fullgraph=True), *operands())


@pytest.mark.parametrize("dynamic", [False, True])
@pytest.mark.parametrize(
    "call", [as_arguments, as_buffers, as_views_made_inside, as_views_passed_in]
)
def test_inductor_does_not_copy_the_caches(call, dynamic, addresses):
    compile = torch.compile(fullgraph=call is not as_views_passed_in, dynamic=dynamic)
    # The keys of Inductor's cache do not tell these cases apart.
    with torch._inductor.config.patch(fx_graph_cache=False):
        caches = call(compile, *operands())
    assert_updated(*caches)
    assert addresses == [[cache.data_ptr() for cache in caches]]


@pytest.mark.parametrize(
    ("parameter", "caches"),
    [
        ("key_cache", lambda kv: (kv[0].clone().requires_grad_(), kv[1])),
        ("value_cache", lambda kv: (kv[0], kv[1, :1].expand(3, -1, -1, -1))),
        ("key_cache", lambda kv: (kv[0], kv[0])),
    ],
)
def test_a_traced_call_refuses_the_caches_that_an_eager_one_does(parameter, caches):
    def refusal():
        key, value, kv = torch.ones(3, 2, 8), torch.ones(3, 2, 8), torch.ones(2, 3, 4, 2, 8)
        with pytest.raises(foothill.ArgumentValueError) as raised:
            foothill.scatter_pa_kv_cache(key, value, *caches(kv), torch.arange(3))
        return str(raised.value), vars(raised.value)

    eager = refusal()
    with FakeTensorMode():
        assert refusal() == eager
    assert eager[1]["parameter"] == parameter


def test_a_traced_refusal_of_out_has_the_fields():
    with FakeTensorMode(), pytest.raises(foothill.ArgumentTypeError) as raised:
        foothill.foreach_expm1([torch.ones(2)] * 2, out=[torch.ones(2), None])
    error = raised.value
    assert (error.operator, error.parameter, error.index) == ("foreach_expm1", "out", 1)


@pytest.mark.parametrize("mask", [None, (0, 1), [True, True]])
def test_a_list_attribute_may_be_given_or_absent(mask):
    def call(x):
        return foothill.add_rms_norm_dynamic_quant(x, x, x[0], output_mask=mask)

    x = operands()[0][0].half()
    got = torch.compile(call, backend="aot_eager", fullgraph=True, dynamic=True)(x)
    torch.testing.assert_close(got, call(x), rtol=0, atol=0)
