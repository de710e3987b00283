"""Storage formats: the tag that a cast leaves, and who shares it."""

import pytest
import torch

import foothill.npu
import support
from support import F16, F32, cases
from support.tracing import compiled, jit_trace

from .helpers import assert_equal, signed

pytestmark = support.no_soc_warnings

NCHW, NHWC, ND, NC1HWC0, FRACTAL_Z, NZ, NCDHW, NDC1HWC0 = 0, 1, 2, 3, 4, 29, 30, 32


@pytest.fixture
def npu():
    import torch_npu

    return torch_npu


def stored(acl_format, rank=2):
    x = signed((2, 3, 2, 3, 2)[:rank], F16).npu() if rank else torch.ones(()).half().npu()
    return x if acl_format is None else torch.ops.npu.npu_format_cast(x, acl_format)


@cases(("rank", "want"), [(0, ND), (2, ND), (3, ND), (4, NCHW), (5, NCDHW)])
def test_a_new_tensor_has_the_base_format_of_its_rank(npu, rank, want):
    x = stored(None, rank)
    assert npu.get_npu_format(x) is npu.Format(want)
    assert torch.ops.npu.get_npu_format(x) == want


CASTS = [  # the rank, the format before, asked for and after, and whether it is a copy
    (2, None, ND, ND, False),
    (2, NZ, NZ, NZ, False),
    (2, None, NHWC, NHWC, False),
    (4, None, ND, ND, False),
    (4, NZ, ND, NCHW, True),
    (4, NC1HWC0, ND, NCHW, True),
    (1, None, NZ, ND, False),
    (0, None, NZ, ND, False),
    (2, None, NZ, NZ, True),
    (2, NZ, ND, ND, True),
    (4, NC1HWC0, FRACTAL_Z, FRACTAL_Z, True),
    (5, NDC1HWC0, ND, ND, True),
    (3, None, 50, 50, True),
]


@cases(("rank", "before", "asked", "after", "is_copy"), CASTS)
def test_cast(npu, rank, before, asked, after, is_copy):
    x = stored(before, rank)
    before = npu.get_npu_format(x)
    y = npu.npu_format_cast(x, asked)
    assert (npu.get_npu_format(y), y is not x) == (after, is_copy)
    assert npu.get_npu_format(x) == (before if is_copy else after)
    assert (y.data_ptr() != x.data_ptr()) == is_copy
    assert_equal(y.cpu(), stored(None, rank).cpu())


@cases(("rank", "before", "asked", "after", "is_copy"), CASTS)
def test_cast_in_place(npu, rank, before, asked, after, is_copy):
    x = stored(before, rank)
    assert npu.npu_format_cast_(input=x, acl_format=asked) is x
    assert npu.get_npu_format(x) == after
    assert_equal(x.cpu(), stored(None, rank).cpu())


def test_cast_to_the_format_of_another_tensor(npu):
    x, dst = stored(None), stored(NZ, rank=3)
    y = npu.npu_format_cast(x, dst)
    assert (npu.get_npu_format(y), npu.get_npu_format(x)) == (NZ, ND)
    assert_equal(y.cpu(), x.cpu())
    assert npu.npu_format_cast(y, dst=dst) is y


def test_cast_of_a_tensor_into_another(npu):
    x, src = stored(NZ), stored(None) + 1
    assert npu.npu_format_cast_(x, src) is x
    assert npu.get_npu_format(x) == NZ
    assert_equal(x.cpu(), src.cpu())


def test_views_share_the_tag_and_results_do_not(npu):
    w = stored(NZ, rank=3)
    for same in w.mT, w[0], w.data, w.view(-1, 2), w[1].clone(), torch.nn.Parameter(w):
        assert npu.get_npu_format(same) == NZ
    row = w[0, 0]
    assert npu.npu_format_cast(row, NZ) is row
    for other in w + 1, w.cpu().npu():
        assert npu.get_npu_format(other) == ND


def test_a_parameter_is_cast_as_vllm_ascend_does_it(npu):
    layer = torch.nn.Linear(8, 4, device="npu")
    layer.weight.data = npu.npu_format_cast(layer.weight.data, NZ)
    layer.load_state_dict(torch.nn.Linear(8, 4).state_dict())
    assert npu.get_npu_format(layer.weight) == NZ
    assert npu.get_npu_format(npu.npu_format_cast_(layer.weight, ND)) == ND


def test_a_copy_is_contiguous(npu):
    x = stored(None)
    assert_equal(npu.npu_format_cast(x.T, NZ).view(-1).cpu(), x.cpu().T.flatten())


@cases("trace", [False, True])
@cases("acl_format", [ND, NZ])
def test_the_gradient_passes(npu, fresh_dynamo, acl_format, trace):
    def loss(w):
        return (npu.npu_format_cast(w.T, acl_format) * 3).sum()

    w = signed((4, 6), F32).npu().requires_grad_()
    (compiled(loss) if trace else loss)(w).backward()
    assert_equal(w.grad.cpu(), torch.full((4, 6), 3.0))


def test_a_cast_needs_no_autograd(npu):
    with torch.inference_mode():
        y = npu.npu_format_cast(stored(None), NZ)
        assert npu.get_npu_format(y) == NZ and npu.npu_format_cast(y, NZ) is y


@cases("name", ["npu_format_cast", "npu_format_cast_"])
@cases(("parameter", "value"), [("acl_format", 28), ("input_dtype", 999), ("customize_dtype", 999)])
def test_bad_numbers(npu, name, parameter, value):
    x = stored(None)
    with pytest.raises(RuntimeError, match=f"^{name}: {parameter}"):
        getattr(npu, name)(x, **{"acl_format": NZ, parameter: value})
    assert npu.get_npu_format(x) == ND


def test_operands_must_be_on_the_npu(npu):
    x = stored(None)
    for parameter, function, args in [
        ("self", npu.get_npu_format, [x.cpu()]),
        ("self", npu.npu_format_cast, [x.cpu(), NZ]),
        ("self", npu.npu_format_cast_, [x.cpu(), NZ]),
        ("dst", npu.npu_format_cast, [x, x.cpu()]),
        ("src", npu.npu_format_cast_, [x, x.cpu()]),
    ]:
        with pytest.raises(RuntimeError, match=f"^{function.__name__}: {parameter} is on cpu"):
            function(*args)


@cases(
    ("soc", "blamed", "make", "acl_format"),
    [
        ("ascend910b", "acl_format of NCL", lambda: stored(None), 47),
        ("ascend910b", "acl_format of UNDEFINED", lambda: stored(None), -1),
        ("ascend910b", "acl_format of NC1HWC0 for self in FRACTAL_NZ", lambda: stored(NZ, 4), 3),
        ("ascend950", "acl_format of NC1HWC0", lambda: stored(None, 4), NC1HWC0),
        ("ascend950", "self in FRACTAL_NZ that is not contiguous", lambda: stored(NZ).T, ND),
        ("ascend950", "self of torch.float16 with one row", lambda: stored(None)[:1], NZ),
    ],
)
def test_casts_that_a_chip_refuses(npu, soc, blamed, make, acl_format):
    foothill.npu.install(soc)
    x = make()
    with pytest.warns(foothill.SocWarning, match=blamed):
        assert_equal(npu.npu_format_cast(x, acl_format).cpu(), x.cpu())
    foothill.npu.install(soc, strict=True)
    before = npu.get_npu_format(x)
    for cast in npu.npu_format_cast, npu.npu_format_cast_:
        with pytest.raises(RuntimeError, match=f"{soc} refuses {blamed}"):
            cast(x, acl_format)
    assert npu.get_npu_format(x) == before


def test_a_950_casts_back_what_it_cannot_copy(npu):
    foothill.npu.install("ascend950", strict=True)
    assert_equal(npu.npu_format_cast(stored(NZ), ND).cpu(), stored(None).cpu())


def test_a_replay_repeats_the_copy(npu):
    x, graph = stored(None), torch.npu.NPUGraph()
    with torch.npu.graph(graph):
        y = npu.npu_format_cast(x, NZ)
    x += 1
    graph.replay()
    assert npu.get_npu_format(y) == NZ
    assert_equal(y.cpu(), x.cpu())


@cases("to", [lambda: NZ, lambda: stored(NZ, rank=3)])
def test_opcheck(to):
    op, to = torch.ops.npu.npu_format_cast, to()
    report = torch.library.opcheck(op.default if to is NZ else op.Tensor, (stored(None), to))
    assert set(report.values()) == {"SUCCESS"}


def test_compiled_code_reads_tags_when_it_runs(npu, fresh_dynamo):
    @compiled
    def cast(x, dst):
        return npu.npu_format_cast(x, dst), npu.get_npu_format(dst)

    for acl_format in NZ, ND:
        y, number = cast(stored(None), stored(acl_format))
        assert npu.get_npu_format(y) == number == acl_format
        assert_equal(y.cpu(), stored(None).cpu())


def test_compiled_code_casts_in_place(npu, fresh_dynamo):
    @compiled
    def cast(x, y):
        npu.npu_format_cast_(x, npu.Format.FRACTAL_NZ)
        return npu.npu_format_cast_(y, x + 1) * 2

    x, y = stored(None), stored(NHWC)
    assert_equal(cast(x, y).cpu(), (x.cpu() + 1) * 2)
    assert_equal(y.cpu(), x.cpu() + 1)
    assert (npu.get_npu_format(x), npu.get_npu_format(y)) == (NZ, NHWC)


def test_compiled_code_may_branch_on_a_format(npu, fresh_dynamo):
    @torch.compile(backend="aot_eager")
    def sign(x):
        return x if npu.get_npu_format(x) == NZ else -x

    assert_equal(sign(stored(NZ)).cpu(), -sign(stored(ND)).cpu())


def test_meta_tensors(npu):
    x = torch.empty(2, 3, 4, 5, device="meta")
    assert npu.get_npu_format(x) == NCHW
    assert npu.npu_format_cast(x, NZ).shape == x.shape and npu.npu_format_cast_(x, NZ) is x


@pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::FutureWarning")
def test_the_jit_tracer_records_the_call(npu):
    x = stored(None)
    y = jit_trace(lambda x: npu.npu_format_cast(x, NZ), x)(x + 1)
    assert npu.get_npu_format(y) == NZ
    assert_equal(y.cpu(), x.cpu() + 1)
