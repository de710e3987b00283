"""The names that torch_npu has and Foothill lacks, and what to do instead of using each."""

from importlib import resources

# vllm-ascend tests for these with hasattr, and has another path for each. So they get no
# placeholder, and are absent until they work.
PROBED = {
    "_npu_flash_attention_unpad_v2",
    "_npu_flash_attention_v3",
    "_npu_paged_attention_splitfuse_v2",
    "npu_chunk_gated_delta_rule",
    "npu_moe_distribute_dispatch_v2",
    "npu_moe_init_routing_quant",
    "npu_transpose_batchmatmul",
}

_REPLACE = "Compute it with torch's own operators, or replace it with unittest.mock.patch."
_SKIP = "It needs a real NPU, so skip the call."


def _advise(advice: str, names: str) -> dict[str, str]:
    return dict.fromkeys(names.split(), advice)


def _operators() -> dict[str, str]:
    lines = resources.files(__package__).joinpath("operators.txt").read_text().splitlines()
    names = (name for line in lines if not line.startswith("#") for name in line.split())
    return {name: _REPLACE for name in names if name not in PROBED}


_MEMORY = {
    **_advise(
        "Read torch.npu.memory_stats() instead.",
        "memory_snapshot _record_memory_history _snapshot _dump_snapshot",
    ),
    **_advise(
        "Leave tensors to the default allocator.",
        "MemPool use_mem_pool NPUPluggableAllocator change_current_allocator",
    ),
    **_advise(
        "No statistics of pinned memory are kept, so skip the call.",
        """host_memory_stats host_memory_stats_as_nested_dict reset_accumulated_host_memory_stats
        reset_peak_host_memory_stats""",
    ),
}
_STREAMS = _advise("Use torch.npu.Stream.", "ExternalStream SyncLaunchStream")
_GRAPHS = _advise("Capture with torch.npu.graph.", "make_graphed_callables")
_CANN = _advise("There is no CANN here. Patch in the version to report.", "get_cann_version")
_UTILS = {
    **_advise("Use a forward hook to save tensors.", "init_dump set_dump finalize_dump"),
    **_advise("Use torch.npu.utils.npu_check_overflow.", "get_npu_overflow_flag"),
    **_advise(
        _SKIP,
        """check_uce_in_memory stress_detect obfuscation_initialize obfuscation_calculate
        obfuscation_finalize""",
    ),
}

ADVICE = {
    "torch_npu": {
        **_operators(),
        **_advise("Hold hifloat8 values in a uint8 tensor.", "HiFloat8Tensor"),
        **_advise(_SKIP, "matmul_checksum"),
    },
    "torch_npu.atb": _advise(
        _REPLACE,
        """npu_paged_cache_load npu_multi_head_latent_attention npu_fused_add_topk_div npu_ring_mla
        npu_self_attention_prefix_encoder npu_mla_preprocess _npu_paged_attention_v2
        _npu_multi_head_latent_attention_get_workspace _npu_paged_attention_v2_get_workspace
        _npu_flash_attention_v2 _npu_flash_attention_prefix_v2""",
    ),
    "torch_npu.profiler.dynamic_profile": _advise(
        "Use torch_npu.profiler.profile.", "init start step set_state"
    ),
    "torch_npu.utils": {
        **_CANN,
        **_advise("Use torch.utils.flop_counter.FlopCounterMode.", "FlopsCounter"),
        **_advise("Use torch.save.", "save_async"),
        **_advise("Use os.sched_setaffinity.", "set_thread_affinity reset_thread_affinity"),
    },
    "torch_npu.utils.collect_env": _CANN,
    "torch_npu.npu": {
        **_MEMORY,
        **_STREAMS,
        **_GRAPHS,
        **_UTILS,
        **_advise(
            "Update a graph with torch.npu.graph_task_update_begin.",
            "NpuGraphOpHandler register_npu_graph_handler",
        ),
        **_advise(
            _SKIP,
            """npurt restart_device set_aoe stop_device utilization set_device_limit
            get_device_limit set_stream_limit get_stream_limit reset_stream_limit""",
        ),
    },
    "torch_npu.npu.graphs": _GRAPHS,
    "torch_npu.npu.memory": _MEMORY,
    "torch_npu.npu.streams": _STREAMS,
    "torch_npu.npu.utils": _UTILS | _CANN,
}
