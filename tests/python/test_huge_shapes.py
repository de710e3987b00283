"""Shapes that overflow, or whose result exceeds memory, get an error and leave the process sound.

The inputs are broadcast views, and the calls are made in a child with a limited address space.
"""

import functools
import json
import re

from foothill._registry import definitions
from support import cases
from test_process import python

# Calls in which one input and the first result have n elements or more, and that input's name.
GROWING = {
    "dequant_swiglu_quant": ("x", "view('float16', n, 2)"),
    "dynamic_quant": ("x", "view('bfloat16', n // 8, 8)"),
    "la_preprocess": ("query", "*[view('float16', 1, n, 1, 1)] * 3"),
    "foreach_expm1": ("x", "[view('float32', 3), view('float32', n)]"),
    "ascend_dequant_s16": ("x0", "view('int32', n), view('uint64', 1)"),
    "ascend_quant": ("x", "view('float16', n), scale=1, offset=0"),
    "ascend_dequant": ("x", "view('int32', 1, n), view('float16', n)"),
    "ascend_anti_quant": ("x", "view('int8', n), scale=1, offset=0"),
    "ascend_weight_quant": ("x", "view('int8', n), view('int8', n)"),
    "ascend_requant": ("x", "view('int32', 1, n), view('uint64', n, value=2**46)"),
    "ascend_requant_s16": ("x0", "view('int16', n), view('uint64', 1, value=2**46)"),
    "quant_matmul": ("x1", "view('int8', n, 1), view('int8', 1, 1)"),
    "grouped_matmul": ("x", "view('int8', n, 1), view('int8', 1, 1, 1), view('int64', 1)"),
    "im2col": ("x", "view('int8', n, 1, 1, 1)"),
    "swiglu": ("x", "view('float16', n, 2)"),
    "quantize": ("x", "view('float16', n), view('float32', n)"),
    "moe_init_routing": ("x", "view('int8', 1, n), view('int32', 1, 1), expert_num=1"),
    "moe_token_unpermute": ("x", "view('float16', 1, n), view('int32', 1)"),
    "pack_weight": ("w", "view('int8', 4, n // 4)"),
}

# Calls in which the first result has n * n elements or more, and what to blame for an overflow.
MULTIPLYING = {
    "la_preprocess": ("align_len", "*[view('float16', 1, 1, n, 1)] * 3, align_len=n"),
    "quant_matmul": ("x2", "view('int8', n, 1), view('int8', 1, n)"),
    "grouped_matmul": ("weight", "view('int8', n, 1), view('int8', 1, 1, n), view('int64', 1)"),
    "im2col": ("x", "view('int8', n, 1, 1, n // 2**16), pad_top=65535"),
    "moe_init_routing": (
        "expert_idx",
        "view('int8', 1, n * 4), view('int32', 1, n // 4), expert_num=1",
    ),
    "moe_token_unpermute": ("row_idx", "view('float16', 1, n), view('int32', n)"),
}

CHILD = """
    import json, re, resource
    import ml_dtypes

    if FRAMEWORK == "torch":
        import torch

    def view(dtype, *shape, value=0):
        if FRAMEWORK == "torch":
            return torch.tensor(value, dtype=getattr(torch, dtype)).expand(shape)
        return np.broadcast_to(np.array(value, getattr(ml_dtypes, dtype, dtype)), shape)

    in_use = int(re.search(r"VmSize:\\s*(\\d+)", open("/proc/self/status").read())[1]) * 1024
    resource.setrlimit(resource.RLIMIT_AS, (in_use + 2**29, in_use + 2**29))
    outcomes = {}
    for call, n in CALLS:
        try:
            eval("foothill." + call)
            outcomes[f"{call} {n}"] = "", ""
        except (MemoryError, ValueError) as error:
            kind = MemoryError if isinstance(error, MemoryError) else ValueError
            outcomes[f"{call} {n}"] = kind.__name__, str(error)
    assert foothill.dynamic_quant(view("float16", 1, 1, value=1))[0].item() == 127
    print(json.dumps(outcomes))
"""

# Over the limit on the address space; over any machine's memory; over the limit on elements.
SIZES = 2**31, 2**54, 2**57
# As those, and then a product that wraps to zero in 64 bits.
FACTORS = 2**16, 2**27, 2**29, 2**32

every_framework = cases("framework", ["numpy", "torch"])


@functools.cache
def outcomes(framework):
    calls = [
        (f"{name}({arguments})", n)
        for table, sizes in [(GROWING, SIZES), (MULTIPLYING, FACTORS)]
        for name, (_, arguments) in table.items()
        for n in sizes
    ]
    printed = python(f"    FRAMEWORK, CALLS = {framework!r}, {calls!r}\n{CHILD}")
    assert printed.startswith("{"), printed
    return json.loads(printed)


def check(framework, name, table, too_large, overflowing):
    parameter, arguments = table[name]
    for n in too_large:
        kind, message = outcomes(framework)[f"{name}({arguments}) {n}"]
        assert kind == "MemoryError"
        assert re.fullmatch(rf"{name}: \w+ does not fit in memory: .* needs \d+ bytes", message)
    for n in overflowing:
        kind, message = outcomes(framework)[f"{name}({arguments}) {n}"]
        assert kind == "ValueError"
        assert message.startswith((f"{name}: {parameter} ", f"{name}: {parameter}["))


@every_framework
@cases("name", [*definitions(), "pack_weight"])
def test_a_huge_input(framework, name):
    check(framework, name, GROWING, SIZES[:2], SIZES[2:])


@every_framework
@cases("name", MULTIPLYING)
def test_a_huge_result_of_smaller_inputs(framework, name):
    check(framework, name, MULTIPLYING, FACTORS[:2], FACTORS[2:])


def test_scratch_that_does_not_fit():
    """The results take 9 bytes for each pair, and fit. Sorting the pairs does not."""
    call = "moe_init_routing(view('int8', n, 1), view('int32', n, 1), expert_num=1)"
    printed = python(f"    FRAMEWORK, CALLS = 'numpy', {[(call, 3 * 2**24)]!r}\n{CHILD}")
    message = "moe_init_routing: scratch does not fit in memory"
    assert list(json.loads(printed).values()) == [["MemoryError", message]]
