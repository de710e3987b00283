"""Which names torch_npu has here, how the rest are refused, and the small ones that work."""

import importlib
import re
import sys
import types
from pathlib import Path
from unittest import mock

import pytest
import torch

import foothill.npu
from foothill import _registry
from foothill.npu._torch_npu import lacking

# `__all__` in torch_npu/npu/__init__.py, of github.com/Ascend/pytorch at 9e73e708a.
TORCH_NPU_NPU = """
    are_compatible_impl_enabled BFloat16Storage BFloat16Tensor BoolStorage BoolTensor ByteStorage
    ByteTensor caching_allocator_alloc caching_allocator_delete can_device_access_peer
    change_current_allocator CharStorage CharTensor check_uce_in_memory clear_npu_overflow_flag
    config conv CubeMathType current_blas_handle current_device current_stream default_stream device
    device_count device_of disable_deterministic_with_backward DoubleStorage DoubleTensor
    empty_cache empty_virt_addr_cache enable_deterministic_with_backward Event ExternalEvent
    ExternalStream finalize_dump FloatStorage FloatTensor get_allocator_backend
    get_amp_supported_dtype get_autocast_dtype get_device_capability get_device_limit
    get_device_name get_device_properties get_mm_bmm_format_nd get_npu_overflow_flag
    get_per_process_memory_fraction get_rng_state get_rng_state_all get_stream_limit
    get_sync_debug_mode graph graph_pool_handle graph_task_group_begin graph_task_group_end
    graph_task_update_begin graph_task_update_end HalfStorage HalfTensor host_empty_cache
    host_memory_stats host_memory_stats_as_nested_dict init init_dump initial_seed IntStorage
    IntTensor ipc_collect is_autocast_enabled is_available is_bf16_supported
    is_current_stream_capturing is_initialized is_jit_compile_false LongStorage LongTensor
    make_graphed_callables manual_seed manual_seed_all matmul max_memory_allocated max_memory_cached
    max_memory_reserved mem_get_info memory_allocated memory_cached memory_reserved memory_snapshot
    memory_stats memory_stats_as_nested_dict memory_summary MemPool mstx NPUGraph NpuGraphOpHandler
    NPUPluggableAllocator npurt obfuscation_calculate obfuscation_finalize obfuscation_initialize
    register_npu_graph_handler reset_accumulated_host_memory_stats reset_accumulated_memory_stats
    reset_max_memory_allocated reset_max_memory_cached reset_peak_host_memory_stats
    reset_peak_memory_stats reset_stream_limit restart_device seed seed_all set_aoe
    set_autocast_dtype set_autocast_enabled set_compile_mode set_deterministic_level set_device
    set_device_limit set_dump set_mm_bmm_format_nd set_op_timeout_ms set_option
    set_per_process_memory_fraction set_rng_state set_rng_state_all set_stream set_stream_limit
    set_sync_debug_mode ShortStorage ShortTensor stop_device stream Stream StreamContext
    stress_detect super_kernel_scope_begin super_kernel_scope_end synchronize SyncLaunchStream
    use_compatible_impl use_mem_pool utilization
"""

TYPES = {
    "BFloat16": torch.bfloat16,
    "Bool": torch.bool,
    "Byte": torch.uint8,
    "Char": torch.int8,
    "Double": torch.float64,
    "Float": torch.float32,
    "Half": torch.float16,
    "Int": torch.int32,
    "Long": torch.int64,
    "Short": torch.int16,
}


@pytest.fixture
def torch_npu():
    return importlib.import_module("torch_npu")


def placeholders():
    for module, names in lacking.ADVICE.items():
        yield from ((module, name) for name in names if name not in vars(sys.modules[module]))


def test_each_public_name_of_torch_npu_is_there(torch_npu):
    assert [name for name in TORCH_NPU_NPU.split() if not hasattr(torch.npu, name)] == []
    assert all(hasattr(torch_npu, name) for name in ["HiFloat8Tensor", "erase_stream"])


def test_the_operators_listed_for_torch_npu_can_be_called_there():
    for op in _registry.definitions().values():
        for alias in op.torch_npu_names:
            library, _, name = alias.name.rpartition(".")
            libraries = [library] if library else ["npu", "atb", "aten"]
            assert any(hasattr(getattr(torch.ops, each), name) for each in libraries), alias.name


def test_a_placeholder_refuses_and_gives_a_way_on():
    for module, name in placeholders():
        with pytest.raises(NotImplementedError, match=rf"{name} is not .* in Foothill\. \w+ .*\.$"):
            getattr(importlib.import_module(module), name)(1, two=2)


def test_the_manual_lists_the_placeholders():
    page = (Path(__file__).parents[3] / "docs/torch_npu_names.md").read_text()
    listed = set(re.findall(r"`(\w+)`", page.partition("## Placeholders")[2]))
    own = {name for module, name in placeholders() if module not in ("torch_npu", "torch_npu.atb")}
    assert own | lacking.PROBED <= listed


def test_what_libraries_import_is_there(torch_npu):
    from torch_npu import _npu_paged_attention, npu_fusion_attention, npu_rotary_mul  # noqa: F401
    from torch_npu.op_plugin.atb._atb_ops import _register_atb_extensions
    from torch_npu.profiler import dynamic_profile  # noqa: F401

    _register_atb_extensions()
    assert torch.npu.memory.NPUPluggableAllocator | None  # as in an annotation
    assert isinstance(torch_npu._C._NPUTaskGroupHandle, type)
    assert torch_npu.version.__version__ == torch_npu.__version__


@pytest.mark.parametrize(
    "name",
    [
        "npu_no_such_thing",
        "_npu_no_such_thing",
        "npu_moe_distribute_dispatch_v2",
        "npu_transpose_batchmatmul",
        "_npu_flash_attention_v3",
    ],
)
def test_a_name_that_is_unknown_or_probed_for_is_absent(torch_npu, name):
    assert not hasattr(torch_npu, name) and not hasattr(torch.npu, name)
    with pytest.raises(AttributeError, match=rf"torch_npu\.{name} is not implemented in Foothill"):
        getattr(torch_npu, name)


@pytest.mark.parametrize(
    "module, name",
    [
        ("graphs", "NPUGraph"),
        ("memory", "max_memory_allocated"),
        ("random", "get_rng_state_all"),
        ("streams", "Event"),
        ("utils", "current_stream"),
    ],
)
def test_a_submodule_is_one_object_by_every_route(module, name):
    found = importlib.import_module(f"torch_npu.npu.{module}")
    assert found is importlib.import_module(f"torch.npu.{module}") is getattr(torch.npu, module)
    assert getattr(found, name) is getattr(torch.npu, name) and not hasattr(found, "FloatTensor")


@pytest.mark.parametrize("stub", [mock.MagicMock, lambda: types.ModuleType("stub")])
@pytest.mark.parametrize("place", [(vars(torch), "npu"), (sys.modules, "torch.npu")])
def test_a_stub_in_one_place_takes_both(torch_npu, stub, place):
    real, stub = torch.npu, stub()
    stub.utilization = lambda: 42
    try:
        place[0][place[1]] = stub
        foothill.npu.install()
        assert torch.npu is sys.modules["torch.npu"] is stub
        assert torch.npu.is_available() is True and torch.npu.utilization() == 42
        with mock.patch("torch.npu.is_available", return_value=False):
            assert torch.npu.is_available() is False
    finally:
        for name, module in vars(real).items():
            if isinstance(module, types.ModuleType):
                sys.modules[f"torch.npu.{name}"] = module
                setattr(stub, name, module)
        torch.npu = real
        foothill.npu.install()
    assert torch_npu.npu is sys.modules["torch.npu"] is real


@pytest.mark.parametrize("name, dtype", TYPES.items())
@pytest.mark.filterwarnings("ignore::foothill.SocWarning", "ignore:TypedStorage is deprecated")
def test_legacy_types(name, dtype):
    tensor_type, storage_type = (getattr(torch.npu, name + kind) for kind in ("Tensor", "Storage"))
    for x in (
        tensor_type([1, 0]),
        torch.tensor([1, 0]).type(tensor_type),
        torch.tensor([1, 0]).type(f"torch.npu.{name}Tensor"),
    ):
        assert (x.device.type, x.dtype, x.tolist()) == ("npu", dtype, [1, 0])
        assert isinstance(x, tensor_type) and not isinstance(x.cpu(), tensor_type)
        assert isinstance(x, torch.npu.ShortTensor) == (name == "Short")
        assert isinstance(x.storage(), storage_type)
        assert not isinstance(x.cpu().storage(), storage_type)
    assert tensor_type(2, 3).shape == (2, 3) and tensor_type().shape == (0,)
    assert not isinstance([1, 0], tensor_type)

    storage = storage_type([1, 0])
    assert (storage.device.type, storage.dtype, storage.tolist()) == ("npu", dtype, [1, 0])


@pytest.fixture
def options():
    """Puts the options back."""
    yield
    torch.npu.matmul.cube_math_type = None
    on = dict.fromkeys(["ALLOW_CONV_HF32", "ALLOW_INTERNAL_FORMAT", "MM_BMM_ND_ENABLE"], "enable")
    torch.npu.set_option(on | {"ALLOW_MATMUL_HF32": "disable", "jitCompile": "disable"})


def test_options_are_remembered_and_change_no_value(options):
    npu = torch.npu
    assert not npu.matmul.allow_hf32 and npu.conv.allow_hf32 and npu.is_jit_compile_false()
    off = dict.fromkeys(["ALLOW_CONV_HF32", "ALLOW_INTERNAL_FORMAT", "MM_BMM_ND_ENABLE"], "disable")
    npu.set_option(off | {"ACL_OP_DEBUG_LEVEL": 3, "CUBE_MATH_TYPE": 3})
    npu.set_compile_mode(jit_compile=True)
    npu.matmul.allow_hf32 = True

    assert npu.matmul.allow_hf32 and npu.matmul.cube_math_type is npu.CubeMathType.USE_HF32
    assert not npu.conv.allow_hf32 and not npu.aclnn.allow_hf32
    assert not npu.config.allow_internal_format and not npu.get_mm_bmm_format_nd()
    assert not npu.is_jit_compile_false()
    assert (torch.tensor([[1 + 2.0**-20]]).npu() @ torch.ones(1, 1).npu()).item() == 1 + 2.0**-20


@pytest.mark.parametrize(
    "option, error, message",
    [
        ({"ACL_PRECISION_MODE": "fast"}, ValueError, "ACL_PRECISION_MODE must be one of allow_"),
        ({"ACL_AICORE_NUM": 33}, ValueError, "ACL_AICORE_NUM must be one of 1, "),
        ({"ALLOW_TF32": "enable"}, RuntimeError, "no option 'ALLOW_TF32'"),
    ],
)
def test_a_refused_option_sets_none(options, option, error, message):
    with pytest.raises(error, match=message):
        torch.npu.set_option({"ALLOW_MATMUL_HF32": "enable"} | option)
    assert not torch.npu.matmul.allow_hf32


def test_options_have_types():
    with pytest.raises(TypeError, match="option must be a dict"):
        torch.npu.set_option("jitCompile")
    with pytest.raises(TypeError, match="allow_hf32 must be True or False"):
        torch.npu.conv.allow_hf32 = 1
    with pytest.raises(TypeError, match="cube_math_type must be"):
        torch.npu.matmul.cube_math_type = 3


def test_the_environment_may_claim_a_capability(monkeypatch):
    for claim, capability in ("8.10", (8, 10)), ("8", None), ("", None):
        monkeypatch.setenv("TORCH_NPU_DEVICE_CAPABILITY", claim)
        assert torch.npu.get_device_capability() == capability


def test_a_raw_allocation_counts_until_it_is_deleted():
    before = torch.npu.memory_allocated()
    pointer = torch.npu.caching_allocator_alloc(4096)
    assert torch.npu.memory_allocated() == before + 4096
    torch.npu.caching_allocator_delete(pointer)
    assert torch.npu.memory_allocated() == before
    with pytest.raises(ValueError, match="mem_ptr must come from"):
        torch.npu.caching_allocator_delete(pointer)


def test_a_switch_can_be_read_back(torch_npu, monkeypatch):
    assert torch_npu._C._npu_getOption("ALLOW_INTERNAL_FORMAT") == b"enable"
    monkeypatch.setattr(torch.npu.config, "allow_internal_format", False)
    assert torch_npu._C._npu_getOption("ALLOW_INTERNAL_FORMAT") == b"disable"


def test_a_weak_ref_tensor_shares_memory(torch_npu):
    x = torch.zeros(2, 3).npu().t()
    alias = torch_npu._C._weak_ref_tensor(x)
    x[2, 1] = 7
    assert alias is not x and alias.tolist() == [[0, 0], [0, 0], [0, 7]]


def test_determinism_covers_the_same_operations_in_both_passes():
    seen = []

    def observe(x):
        y = x * 2
        seen.append(torch.are_deterministic_algorithms_enabled())
        y.register_hook(lambda _: seen.append(torch.are_deterministic_algorithms_enabled()))
        return y

    x = torch.ones(1, device="npu", requires_grad=True)
    inside = observe(torch.npu.enable_deterministic_with_backward(observe(x)))
    observe(torch.npu.disable_deterministic_with_backward(inside)).backward()
    assert seen == [False, True, False, False, True, False] and x.grad.item() == 8
    assert not torch.are_deterministic_algorithms_enabled()


def test_overflow_is_found_in_the_values():
    check, large = torch.npu.utils.npu_check_overflow, torch.full([2], 60000.0).half().npu()
    assert not check(large) and check(large * 2) and check(float("nan")) and not check(1.0)
    with pytest.raises(TypeError, match="grad must be a float or a tensor"):
        check([1.0])


def test_combined_tensors_share_memory(torch_npu):
    utils = torch_npu.utils
    a, b = torch.tensor([[1.0], [2.0]]).npu(), torch.tensor(3.0).npu()
    combined = utils.npu_combine_tensors([a, b])
    utils.get_part_combined_tensor(combined, 1, 2).mul_(10)
    assert (a.tolist(), b.item(), combined.tolist()) == ([[1], [20]], 30, [1, 20, 30])
    assert utils.is_combined_tensor_valid(combined, [a, b])
    assert not utils.is_combined_tensor_valid(combined, [a, b.clone()])
    assert utils.npu_combine_tensors([]) is None
    for other in b.cpu(), b.half(), torch.ones(2, 2).npu().t():
        with pytest.raises(RuntimeError, match=r"list_of_tensor\[1\] must be a contiguous npu"):
            utils.npu_combine_tensors([a, other])
