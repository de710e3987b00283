"""The allocator: statistics, running out, storages and pinned memory."""

import copy
import gc
import io

import pytest
import torch
from torch.utils.data import DataLoader

import foothill
import foothill.npu
from support import cases

MIB = 1 << 20


@pytest.fixture
def used():
    """Returns the bytes that the test has allocated on npu:0."""
    gc.collect()
    before = torch.npu.memory_allocated()
    torch.npu.reset_peak_memory_stats()
    return lambda reading=torch.npu.memory_allocated: reading() - before


def block(size, device="npu"):
    return torch.empty(size, dtype=torch.uint8, device=device)


def test_statistics_follow_live_storages(used):
    x = block(3 * MIB)
    view, result = x[:10], x[:1000] + 1
    assert used() == used(torch.npu.memory_reserved) == 3 * MIB + 1000
    del x
    assert used() == 3 * MIB + 1000
    del view
    assert (used(), used(torch.npu.max_memory_allocated)) == (1000, 3 * MIB + 1000)
    torch.npu.reset_peak_memory_stats()
    assert used(torch.npu.max_memory_allocated) == used(torch.accelerator.memory_allocated) == 1000
    assert used(lambda: torch.npu.memory_stats()["allocated_bytes.all.peak"]) == result.nbytes


def test_torchs_names_may_be_rebound_to_ours(used, monkeypatch):
    """vllm-ascend does this."""
    for name in "memory_stats", "reset_peak_memory_stats":
        monkeypatch.setattr(torch.accelerator, name, getattr(torch.npu, name))
    monkeypatch.setattr(torch.accelerator, "get_memory_info", torch.npu.mem_get_info)
    torch.accelerator.reset_peak_memory_stats()
    free, total = torch.accelerator.get_memory_info()
    assert torch.accelerator.memory_stats()["allocated_bytes.all.peak"] == total - free


def test_totals_count_each_pool(used):
    torch.npu.reset_accumulated_memory_stats()
    block(MIB), block(MIB + 1), block(5)
    stats = torch.npu.memory_stats()
    assert stats["allocated_bytes.small_pool.freed"] == MIB + 5
    assert stats["allocated_bytes.large_pool.allocated"] == MIB + 1
    assert stats["allocation.all.allocated"] == 3
    assert f"{2 * MIB + 6:,}" in torch.npu.memory_summary()


def test_results_of_every_kind_are_counted(used):
    x = torch.ones(4, 64, dtype=torch.float16, device="npu")
    results = torch.ops.npu.npu_dynamic_quant(x), torch.neg(x, out=x.new_empty(0))
    assert used() == 512 + (256 + 16) + 512
    del results
    assert used() == 512


@cases("memory, total", [("2GiB", 2 << 30), ("1.5 GB", 1_500_000_000), (12345678, 12345678)])
def test_free_memory_is_the_total_less_what_lives(memory, total):
    foothill.npu.install(devices=2, memory=memory)
    gc.collect()
    x = block(1000, "npu:1")
    assert torch.npu.mem_get_info(1) == (total - x.nbytes, total)
    assert torch.npu.get_device_properties("npu:1").total_memory == total


def test_running_out_warns(used):
    foothill.npu.install(memory=torch.npu.memory_allocated() + MIB)
    with pytest.warns(foothill.SocWarning, match="out of memory.*--memory"):
        x = block(2 * MIB)
    assert x.fill_(1).sum() == 2 * MIB and torch.npu.mem_get_info()[0] == 0


@pytest.mark.parametrize("code", ["block(1 << 50)", "x + 1", "x.resize_(MIB + 1)", "x.float()"])
def test_running_out_is_an_error_with_strict(code, used):
    foothill.npu.install(memory=torch.npu.memory_allocated() + MIB, strict=True)
    x = block(MIB - 10).fill_(7)
    with pytest.raises(torch.OutOfMemoryError, match="NPU out of memory"):
        eval(code)
    assert used() == x.numel() == MIB - 10 and x[-1].item() == 7


def test_a_fraction_lowers_the_limit():
    foothill.npu.install(devices=2, memory=1000, strict=True)
    gc.collect()
    torch.npu.set_per_process_memory_fraction(0.5, 1)
    try:
        block(500, "npu:1")
        with pytest.raises(torch.OutOfMemoryError):
            block(501, "npu:1")
    finally:
        torch.npu.set_per_process_memory_fraction(1.0, 1)


def storages(device):
    x = torch.arange(8, dtype=torch.uint8, device=device)
    storage = x.untyped_storage()
    part = storage[2:6]
    part.fill_(9)
    through_part = torch.empty(0, dtype=torch.uint8, device=device).set_(part).add_(1)
    twin = storage.clone()
    storage[0] = 50
    grown = storage.new().resize_(3).fill_(4)
    assert {each.device.type for each in (part, twin, grown)} == {device}
    return [each.tolist() for each in (x, through_part, twin, grown, part.cpu())]


def test_storages_act_as_on_the_cpu():
    assert storages("npu") == storages("cpu")


def test_a_storage_can_be_freed_and_allocated_again(used):
    x = torch.ones(100, device="npu")
    x.untyped_storage().resize_(0)
    assert used() == 0 and x.view(10, 10).shape == (10, 10)
    with pytest.raises(RuntimeError, match="resized to 0"):
        x + 1
    x.untyped_storage().resize_(400)
    assert used() == 400 and x.fill_(2).sum() == 200


def test_a_copy_of_a_view_and_its_base_stays_together():
    base = torch.zeros(2, device="npu")
    view = base[:2]
    base, view = copy.deepcopy((base.resize_(100).zero_(), view))
    base[1] = 5
    assert view.tolist() == [0, 5]


@pytest.mark.parametrize("error", [IndexError, torch.OutOfMemoryError])
def test_an_out_that_grew_in_a_failed_call_is_still_sound(error):
    foothill.npu.install(strict=True, memory=torch.npu.memory_allocated() + 2**22)
    out = torch.ones(2**10, 1, device="npu")
    rows = torch.full((2**11,), 9 if error is IndexError else 0, device="npu")
    with pytest.raises(error):
        torch.index_select(torch.ones(2, 2**10, device="npu"), 0, rows, out=out.resize_(0))
    foothill.npu.install()
    assert out.untyped_storage().nbytes() == 2**23
    assert out.resize_(2**21 + 1).fill_(1).sum().item() == 2**21 + 1


def test_a_result_can_grow_as_out():
    y, _ = torch.ops.npu.npu_dynamic_quant(torch.ones(1, 2).half().npu())
    source = torch.arange(100, dtype=torch.int8).npu()
    assert torch.neg(source, out=y.resize_(0)).tolist() == (-torch.arange(100)).tolist()


def test_the_legacy_file_format():
    file = io.BytesIO()
    torch.save(torch.arange(5).npu()[1:], file, _use_new_zipfile_serialization=False)
    loaded = torch.load(io.BytesIO(file.getvalue()), weights_only=False)
    assert loaded.is_npu and loaded.tolist() == [1, 2, 3, 4]


def test_pinning_an_npu_tensor_warns_and_copies():
    with pytest.warns(foothill.SocWarning, match="pin_memory: self on the npu"):
        assert torch.ones(2).npu().pin_memory().tolist() == [1, 1]


def test_pinned_memory(used):
    x = torch.tensor([1.0, 2.0], pin_memory=True)
    assert x.is_cpu and x[1:].is_pinned() and x.pin_memory() is x and used() == 0
    assert torch.zeros(2, pin_memory=True).is_pinned() and not torch.zeros(2).is_pinned()
    back = x.npu(non_blocking=True).to("cpu", non_blocking=True)
    assert back.tolist() == [1, 2]
    assert next(iter(DataLoader(torch.ones(4, 2), batch_size=2, pin_memory=True))).is_pinned()
