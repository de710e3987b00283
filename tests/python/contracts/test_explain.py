"""Definitions, shape inference and plans."""

import inspect

import numpy as np
import pytest

import foothill
from foothill import TensorSpec, _registry, explain
from ops.every import every_call
from support import cases, map_arrays, members, using


def half(*shape):
    return TensorSpec("float16", shape)


@cases("op", _registry.definitions())
def test_python_signatures_match_the_registry(op):
    definition = _registry.find(op)
    empty = inspect.Parameter.empty
    want = [(x.name, None if x.arity == "optional" else empty) for x in definition.inputs]
    want += [(a.name, empty if a.required else a.default) for a in definition.attributes]
    want += [("soc", None), ("out", None)] if definition.outputs else [("soc", None)]
    parameters = inspect.signature(getattr(foothill, op)).parameters
    assert [(name, parameter.default) for name, parameter in parameters.items()] == want


def test_the_dtype_rows_of_dequant_swiglu_quant():
    chips = _registry.find("DequantSwigluQuant").chips
    counts = {chip: len(set(_registry.signatures(chips[chip].rows))) for chip in chips}
    assert counts == dict(ascend910b=6, ascend910_93=6, ascend950=72, kirinx90=4, kirin9030=4)


def outputs_of(op, args):
    return [] if op.mutated else members(op(**args))


def inferred(op, args):
    outputs = explain(op.name, **args).outputs.values()
    return [spec for output in outputs for spec in members(output)]


@every_call
def test_inference_agrees_with_the_result(op, args):
    want = [y if y is None else TensorSpec(y.dtype.name, y.shape) for y in outputs_of(op, args)]
    assert inferred(op, args) == want


@every_call
def test_forgetting_dimensions_never_contradicts_the_result(op, args):
    rng = np.random.default_rng(0)

    def forget(array):
        shape = [None if rng.random() < 0.4 else n for n in array.shape]
        return TensorSpec(array.dtype, None if rng.random() < 0.2 else shape)

    results = outputs_of(op, args)
    for _ in range(50):
        specs = inferred(op, map_arrays(forget, args))
        for spec, y in zip(specs, results, strict=True):
            assert (spec is None) == (y is None)
            if spec is not None and spec.shape is not None:
                assert spec.dtype == y.dtype.name
                assert all(n in (None, m) for n, m in zip(spec.shape, y.shape, strict=True))


@cases(
    ("op", "args", "shapes"),
    [
        ("dynamic_quant", dict(x=half(None, 64), dst_type="int32"), [(None, 8), (None,), None]),
        (
            "dynamic_quant",
            dict(x=TensorSpec("float16", None), quant_mode="pertensor"),
            [None, (1,), None],
        ),
        (
            "dequant_swiglu_quant",
            dict(x=half(None, 6, 10), activate_dim=1),
            [(None, 3, 10), (None, 3)],
        ),
        ("dequant_swiglu_quant", dict(x=half(4, None), dst_type="float4_e2m1"), [(4, None), (4,)]),
        (
            "la_preprocess",
            dict(
                query=half(1, 5, None, 8),
                key=half(1, None, 2, 8),
                value=TensorSpec("float16", None),
            ),
            [(1, None, 256, 8), (1, 2, None, 8), (None,) * 4],
        ),
        (
            "quant_matmul",
            dict(x1=TensorSpec("int8", (None, 1, 7, None)), x2=TensorSpec("int8", (3, 5, 9))),
            [(None, 3, 7, 9)],
        ),
    ],
)
def test_what_is_known_is_kept(op, args, shapes):
    found = explain(op, **args)
    assert [spec and spec.shape for spec in found.outputs.values()] == shapes
    assert (found.plan, found.tiling_key) == ({}, None)


def test_what_is_known_is_still_checked():
    with pytest.raises(ValueError, match=r"smooth_scales must have shape \[64\], got \[8\]"):
        explain("dynamic_quant", x=half(None, 64), smooth_scales=half(8))
    with pytest.raises(TypeError, match="smooth is not one of"):
        explain("dynamic_quant", x=half(1, 64), smooth=half(64))


EXPERTS = dict(group_index=TensorSpec("int32", [4]))


@cases(
    ("shape", "smooth", "args", "mode", "double_buffered"),
    [
        ((8, 11120), None, {}, 0, 1),
        ((8, 11121), None, {}, 0, 0),
        ((8, 22240), None, {}, 0, 0),
        ((8, 22241), None, {}, 1, 1),
        ((8, 9408), (9408,), {}, 0, 1),
        ((8, 9409), (9409,), {}, 0, 0),
        ((8, 18816), (4, 18816), EXPERTS, 2, 0),
        ((8, 18817), (4, 18817), EXPERTS, 3, 1),
        ((8, 64), None, EXPERTS, 0, 1),
        ((8, 64), None, dict(quant_mode="pertensor"), 4, 1),
        ((8, 30000), None, dict(quant_mode="pertensor"), 5, 1),
        ((609, 64), None, dict(quant_mode="perchannel"), 7, 1),
        ((2, 610, 1985), (610,), dict(quant_mode="perchannel"), 8, 1),
        ((2, 610, 1984), None, dict(quant_mode="perchannel"), 9, 1),
        ((2, 610, 1984), None, dict(quant_mode="perchannel", cores=62), 8, 1),
        ((8, 64), (4, 64), EXPERTS | dict(quant_mode="pertensor"), 10, 1),
        ((8, 64), (4, 64), EXPERTS | dict(quant_mode="pertensor", buffer_bytes=1500), 11, 1),
    ],
)
@cases("symmetric", [False, True])
def test_tiling_keys(shape, smooth, args, mode, double_buffered, symmetric):
    args = args | dict(x=half(*shape), smooth_scales=smooth and half(*smooth))
    found = explain("dynamic_quant", **args, is_symmetrical=symmetric, soc="ascend950")
    assert found.tiling_key == double_buffered + 2 * mode + 32 * bool(smooth) + 64 * symmetric


def test_an_empty_tensor_has_one_key_and_other_chips_have_none():
    assert explain("dynamic_quant", x=half(0, 8), smooth_scales=half(8)).tiling_key == 12
    assert explain("dynamic_quant", x=half(4, 8), soc="ascend910b").tiling_key is None


@cases(
    ("shape", "mode", "strategy"),
    [
        ((8, 7168), "pertoken", "COMMON_FULL_LOAD"),
        ((8, 50003), "pertoken", "COMMON_LARGE_SHAPE"),
        ((8, 50003), "pertensor", "PER_TENSOR_LARGE_SHAPE"),
        ((64, 512), "perchannel", "PER_CHANNEL_FULL_LOAD"),
        ((1403, 512), "perchannel", "PER_CHANNEL_RECOMPUTE"),
        ((1403, 64), "perchannel", "PER_CHANNEL_SPLIT_M"),
    ],
)
def test_the_cpu_follows_the_same_planner(shape, mode, strategy):
    with using(threads=2):
        assert (
            explain("dynamic_quant", x=half(*shape), quant_mode=mode).plan["strategy"] == strategy
        )


@cases(
    ("shape", "mode", "traversal", "grid"),
    [
        ((1000, 64), "pertoken", "several rows per block: 128", "8 blocks of 256 threads"),
        ((256, 7168), "pertoken", "a block per row", "256 blocks of 224 threads"),
        ((2, 40000), "pertoken", "several blocks per row: 5", "10 blocks of 256 threads"),
        ((256, 7168), "pertensor", "several blocks per row: 224", "224 blocks of 256 threads"),
    ],
)
def test_plans_for_a_gpu(shape, mode, traversal, grid):
    plan = explain("dynamic_quant", x=half(*shape), quant_mode=mode, device="cuda").plan
    assert (plan["traversal"], plan["grid"]) == (traversal, grid)


@every_call
def test_the_device_changes_the_plan_alone(op, args):
    if op.definition.backends == "cpu":
        with pytest.raises(ValueError, match="has no CUDA kernel"):
            explain(op.name, **args, device="cuda")
        return
    cpu, cuda = (explain(op.name, **args, device=device) for device in ("cpu", "cuda"))
    assert cuda.outputs == cpu.outputs
    assert cuda.plan not in ({}, cpu.plan)
