"""Makes huge calls on broadcast views, in a child process whose address space it limits."""

import json
import re
import resource
from pathlib import Path

import numpy as np

import foothill
from ops.every import providing
from support.draw import numpy_dtype

# Over the limit on the address space; over any machine's memory; over the limit on elements.
SIZES = 2**31, 2**54, 2**57
# As those, and then a product that wraps to zero in 64 bits.
FACTORS = 2**16, 2**27, 2**29, 2**32

# For each function, what makes its call and names the parameter to blame for an overflow.
GROWING = {op.name: op.module.growing for op in providing("growing")}
GROWING["pack_weight"] = lambda view, n: ("w", dict(w=view("int8", 4, n // 4)))
MULTIPLYING = {op.name: op.module.multiplying for op in providing("multiplying")}


def numpy_view(dtype, *shape, value=0):
    return np.broadcast_to(np.array(value, numpy_dtype(dtype)), shape)


def torch_view(dtype, *shape, value=0):
    import torch

    return torch.tensor(value, dtype=getattr(torch, dtype)).expand(shape)


def limit_address_space():
    in_use = int(re.search(r"VmSize:\s*(\d+)", Path("/proc/self/status").read_text())[1]) * 1024
    resource.setrlimit(resource.RLIMIT_AS, (in_use + 2**29, in_use + 2**29))


def outcome(name, args):
    """The kind of error that a call raises, and its message."""
    try:
        getattr(foothill, name)(**args)
    except MemoryError as error:
        return "MemoryError", str(error)
    except ValueError as error:
        return "ValueError", str(error)
    return "", ""


def print_outcomes(view):
    """Prints a JSON object, whose keys are a function's name and n."""
    calls = {
        f"{name} {n}": (name, make(view, n)[1])
        for table, sizes in [(GROWING, SIZES), (MULTIPLYING, FACTORS)]
        for name, make in table.items()
        for n in sizes
    }
    limit_address_space()
    outcomes = {key: outcome(*call) for key, call in calls.items()}
    assert foothill.dynamic_quant(view("float16", 1, 1, value=1))[0].item() == 127
    print(json.dumps(outcomes))
