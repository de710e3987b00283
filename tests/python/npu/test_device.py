"""Ordinary torch code on npu tensors, against the same code on the CPU."""

import copy
import gc
import io
import pickle
import signal

import pytest
import torch
from torch import nn
from torch.nn import functional as F
from torch.utils._pytree import tree_leaves

import foothill.npu
from support import cases


def sample(*shape, dtype=torch.float32):
    return torch.randn(shape, dtype=dtype, generator=torch.Generator().manual_seed(sum(shape)))


def assert_like(on_npu, on_cpu):
    if isinstance(on_cpu, torch.Tensor):
        assert on_npu.device == torch.device("npu:0")
        torch.testing.assert_close(on_npu.cpu(), on_cpu)
        assert on_npu.stride() == on_cpu.stride()
    else:
        for left, right in zip(on_npu, on_cpu, strict=True):
            assert_like(left, right)


def named(name, *expressions):
    return pytest.mark.parametrize(name, expressions)


@named("move", "x.npu()", "x.npu(0)", "x.to('npu')", "x.to('npu:0', non_blocking=True)")
def test_a_transfer_is_a_copy_in_both_directions(move):
    x = torch.ones(3)
    there = eval(move)
    back = there.cpu()
    there += 1
    assert (x.tolist(), there.tolist(), back.tolist()) == ([1] * 3, [2] * 3, [1] * 3)
    assert type(there) is torch.Tensor and there.is_npu and there.npu() is there


@cases(
    "dtype",
    [torch.bool, torch.int8, torch.uint16, torch.bfloat16, torch.float8_e4m3fn, torch.complex64,
     torch.float8_e8m0fnu, torch.float4_e2m1fn_x2],
)  # fmt: skip
def test_every_dtype_keeps_its_bits(dtype):
    bits = torch.arange(16, dtype=torch.uint8) % 2
    assert bits.view(dtype).npu().cpu().view(torch.uint8).equal(bits)


@named(
    "code",
    "torch.zeros(2, 3, device=device)",
    "torch.full((2,), 7, dtype=torch.int8, device=device)",
    "torch.arange(1, 9, 3, device=device)",
    "torch.linspace(0, 1, 5, device=device)",
    "torch.eye(3, device=device)",
    "torch.tensor([[1, 2]], device=device)",
    "torch.tensor(2.5, device=device)",
    "torch.empty(0, 4, device=device)",
    "torch.ones_like(torch.empty(2, 3).t(), device=device)",
    "torch.ones(1, device=device).new_zeros(4)",
    "torch.randperm(5, device=device).sort().values",
)
def test_factories(code):
    assert_like(*(eval(code, {"torch": torch, "device": device}) for device in ("npu", "cpu")))


def test_a_factory_can_lead_back_to_the_host():
    assert torch.ones_like(torch.zeros(2).npu(), device="cpu").numpy().tolist() == [1, 1]


def test_the_default_device():
    with torch.device("npu"):
        assert nn.Linear(2, 3)(torch.ones(2)).is_npu


def test_seeds_repeat():
    torch.manual_seed(1)
    first = torch.randn(8, device="npu")
    assert not first.equal(torch.randn(8, device="npu"))
    torch.npu.manual_seed(1)
    assert first.equal(torch.randn(8, device="npu"))


@named(
    "code",
    "(x + 1) * x / 3",
    "x.t() @ x",
    "x.bfloat16().softmax(-1).float()",
    "x.topk(2)",
    "x.max(0)",
    "x[1:, ::2].contiguous()",
    "x[x > 0]",
    "x[[0, 2], 1:]",
    "x.nonzero()",
    "x.chunk(2, -1)",
    "x.unfold(1, 2, 2).sum(-1)",
    "x.view(torch.int32)[1] >> 3",
    "x[1].as_strided((2, 2), (1, 6), 0).clone()",
    "torch.cat([x, x.flip(0)])",
    "torch.where(x > 0, x, 0.5)",
    "torch.complex(x, x * 2).conj() @ torch.complex(x, x).t()",
    "torch.complex(x, x).conj().imag.clone()",
    "torch._foreach_add([x, x[0]], 1)",
    "torch.add(x, 1, out=x.new_empty(0))",
    "torch.sort(x, out=(x.new_empty(0), x.new_empty(0, dtype=torch.int64)))",
    "F.conv1d(x[None], x.view(2, 4, 3))",
    "F.rms_norm(x, (6,))",
    "F.scaled_dot_product_attention(x[None], x[None], x[None])",
    "x.t_().unsqueeze_(0)",
    "x.resize_(2, 5)",
    "(x[1].mul_(2), x)",
    "(torch.neg(x[0], out=x[1]), x)",
    "(x.__setitem__(x > 0, 3.0), x)[1]",
    "(x[:, 0].copy_(torch.arange(4)), x)",
)
def test_operations(code):
    x = sample(4, 6)
    assert_like(*(eval(code, {"torch": torch, "F": F, "x": t}) for t in (x.npu(), x)))


def test_in_place_forms_return_their_operand_and_count_as_writes():
    x = torch.ones(2).npu()
    version = x._version
    assert x.add_(1) is x and torch.mul(x, 2, out=x) is x
    assert (x.tolist(), x._version) == ([4, 4], version + 2)


def test_histc_counts_integers():
    counts = torch.histc(torch.tensor([0, 3, 3, 1], dtype=torch.int32).npu(), 4, min=0, max=3)
    assert_like(counts, torch.tensor([1, 1, 0, 2], dtype=torch.int32))


def test_overlapping_operands_are_refused():
    x = torch.arange(6.0).npu()
    with pytest.raises(RuntimeError, match="single memory location"):
        x[1:].add_(x[:-1])


def test_views_follow_a_tensor_that_grows():
    x = torch.arange(4.0).npu()
    view = x[1:3]
    x.resize_(10_000)[1] = 9
    assert (x[:4].tolist(), view.tolist()) == ([0, 9, 2, 3], [9, 2])
    assert pickle.loads(pickle.dumps(view)).tolist() == [9, 2]


def test_the_result_of_an_operator_can_grow():
    codes, _ = torch.ops.npu.npu_dynamic_quant(torch.tensor([[1.0, -1.0]]).half().npu())
    assert codes.resize_(1000)[:2].tolist() == [127, -127]


@named("release", "x.set_()", "x.set_(torch.empty(0, device='npu'))")
def test_set_frees_memory_once_no_view_needs_it(release):
    gc.collect()
    before = torch.npu.memory_allocated()
    x = torch.arange(4.0).npu()
    view = x[2:].detach()
    eval(release, {"torch": torch, "x": x})
    assert torch.npu.memory_allocated() == before + 16
    assert (x.shape, x.is_npu, view.tolist()) == ((0,), True, [2, 3])
    del view
    assert torch.npu.memory_allocated() == before


def test_inference_mode():
    with torch.inference_mode():
        x = torch.zeros(2, 2).npu()
        x.view(-1)[1:].add_(1)
    assert (x + 1).tolist() == [[1, 2], [2, 2]]


def test_reading_values():
    x = torch.tensor([1.5, 2.0]).npu()
    assert repr(x) == "tensor([1.5000, 2.0000], device='npu:0')"
    assert (x[0].item(), f"{x[1]:.1f}", bool(x[0] > 1)) == (1.5, "2.0", True)
    with pytest.raises(TypeError, match=r"Use Tensor\.cpu"):
        x.numpy()


def saved(value):
    file = io.BytesIO()
    torch.save(value, file)
    return io.BytesIO(file.getvalue())


def test_an_empty_tensor_can_be_pickled():
    assert_like(pickle.loads(pickle.dumps(torch.empty(0, 2).npu())), torch.empty(0, 2))


@named("code", "copy.deepcopy(x)", "pickle.loads(pickle.dumps(x))", "torch.load(saved(x))")
def test_copies_keep_the_device_and_share_nothing(code):
    x = sample(3, 4).npu()[1:].t()
    twin = eval(code, {**globals(), "copy": copy, "x": x})
    x.zero_()
    assert_like(twin, sample(3, 4)[1:].t())


def test_loading_onto_another_device():
    assert_like(torch.load(saved(sample(3)), map_location="npu"), sample(3))
    assert torch.load(saved(sample(3).npu()), map_location="cpu").equal(sample(3))


@cases(
    "code, culprit",
    [
        ("npu + cpu", "other"),
        ("cpu * npu", "self"),
        ("cpu + npu[0, 0]", "self"),
        ("cpu[0, 0].add_(npu[0, 0])", "self"),
        ("npu @ cpu", "mat2"),
        ("torch.cat([npu, cpu])", "tensors"),
        ("torch.neg(npu, out=cpu)", "out"),
        ("cpu[npu.long()]", "self"),
        ("npu.index_select(0, cpu[0].long())", "index"),
        ("npu.equal(cpu)", "other"),
        ("nn.Linear(2, 2)(npu)", "self"),
    ],
)
def test_mixing_devices_is_refused(code, culprit):
    cpu, npu = torch.ones(2, 2), torch.ones(2, 2).npu()
    with pytest.raises(RuntimeError, match=f"same device.*{culprit} is on cpu"):
        eval(code)
    assert cpu.sum() == npu.sum().item() == 4


def test_the_host_may_supply_scalars_and_indices():
    x = torch.arange(3.0).npu()
    x[torch.tensor([0])] = 5
    assert_like(torch.tensor(2.0) * x[torch.tensor([0, 2])], torch.tensor([10.0, 4.0]))


def test_there_is_one_device():
    with pytest.raises(RuntimeError, match="device must be npu:0"):
        torch.ones(1).to("npu:1")


def test_poison_marks_empty_tensors():
    foothill.npu.install(poison=True)
    x = torch.empty(3, dtype=torch.bfloat16, device="npu")
    assert x.isnan().all() and torch.empty_like(x).isnan().all()
    assert x.new_empty(2, dtype=torch.int8).tolist() == [-128, -128]
    assert torch.zeros_like(x).tolist() == [0, 0, 0]


def test_a_module_trains_as_on_the_cpu():
    torch.manual_seed(0)
    model = nn.Sequential(nn.Linear(6, 6), nn.BatchNorm1d(6), nn.GELU(), nn.Linear(6, 6))
    model[3].weight = model[0].weight
    twin = copy.deepcopy(model).npu()
    assert twin[3].weight is twin[0].weight

    for module, x in (model, sample(4, 6)), (twin, sample(4, 6).npu()):
        optimizer = torch.optim.SGD(module.parameters(), lr=0.1, momentum=0.9)
        for _ in range(2):
            optimizer.zero_grad()
            module(x).square().mean().backward()
            optimizer.step()
    assert_like(twin.state_dict().values(), model.state_dict().values())
    assert not any(parameter.is_npu for parameter in twin.cpu().parameters())


def test_gradients_cross_to_the_host():
    x = torch.tensor([1.0, 2.0], requires_grad=True)
    x.npu().square().sum().backward()
    assert x.grad.equal(torch.tensor([2.0, 4.0]))


def test_an_exception_in_a_hook_reaches_the_caller():
    y = torch.ones(2, device="npu", requires_grad=True) * 2
    y.register_hook(lambda gradient: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        y.sum().backward()


@named("write", "torch._foreach_expm1_([b])", "torch._foreach_mul_([b], 2)", "b[1:].copy_(b[:1])")
def test_a_write_to_a_saved_tensor_is_noticed(write):
    a, b = torch.ones(2, device="npu", requires_grad=True), torch.ones(2, device="npu")
    loss = (a * b).sum()
    eval(write)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()


@named(
    "code",
    "nn.LSTM(6, 5, 2, bidirectional=True)",
    "nn.LSTM(6, 5, bias=False, proj_size=3)",
    "nn.GRU(6, 5, 2)",
    "nn.RNN(6, 5)",
    "nn.LSTMCell(6, 5)",
    "nn.GRUCell(6, 5, bias=False)",
)
def test_recurrent_modules(code):
    torch.manual_seed(0)
    model, results = eval(code), []
    for module, x in (copy.deepcopy(model).npu(), sample(4, 6).npu()), (model, sample(4, 6)):
        outputs = tree_leaves(module(x))
        sum(y.square().sum() for y in outputs).backward()
        results.append([y.cpu() for y in outputs] + [p.grad.cpu() for p in module.parameters()])
    torch.testing.assert_close(*results)


def test_packed_sequences():
    lstm, x, lengths = nn.LSTM(6, 5), sample(4, 3, 6), [2, 4, 3]

    def run(x):
        packed = nn.utils.rnn.pack_padded_sequence(x, lengths, enforce_sorted=False)
        return nn.utils.rnn.pad_packed_sequence(lstm.to(x.device)(packed)[0])[0].cpu()

    torch.testing.assert_close(run(x.npu()), run(x))


@pytest.mark.filterwarnings("ignore:.*nested tensors")
def test_an_encoder_with_a_padding_mask():
    layer = nn.TransformerEncoderLayer(8, 2, 16, batch_first=True)
    encoder, x = nn.TransformerEncoder(layer, 2).eval(), sample(2, 5, 8)
    padding = torch.arange(5) >= torch.tensor([[5], [3]])
    with torch.no_grad():
        expected = encoder(x, src_key_padding_mask=padding)
        assert_like(encoder.npu()(x.npu(), src_key_padding_mask=padding.npu()), expected)


@named(
    "code",
    "x.to_sparse()",
    "x.cpu().to_sparse().npu()",
    "torch.quantize_per_tensor(x, 0.1, 0, torch.qint8)",
    "torch._scaled_dot_product_efficient_attention(x, x, x, None, False)",
)
@pytest.mark.filterwarnings("ignore")
def test_what_the_device_lacks_is_refused_in_its_own_name(code):
    with pytest.raises(NotImplementedError, match="Foothill"):
        eval(code, {"torch": torch, "x": torch.eye(2).npu()})


def test_an_interrupt_is_never_lost():
    layer, x = nn.Linear(2, 2).npu(), torch.ones(2, 2).half().npu()
    previous = signal.signal(signal.SIGALRM, signal.default_int_handler)
    try:
        for trial in range(80):
            with pytest.raises(KeyboardInterrupt):
                signal.setitimer(signal.ITIMER_REAL, 1e-4 + trial * 7e-6)
                for _ in range(100_000):
                    layer(torch.tensor([1.0, 2.0], device="npu"))
                    torch.ops.npu.npu_dynamic_quant(x)
    finally:
        signal.signal(signal.SIGALRM, previous)
