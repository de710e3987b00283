"""Runs torch's OpInfo samples on the npu and on the CPU, and lists the operators that differ.

Usage: python tests/python/npu/run_opinfo.py [NAME ...], which needs the package expecttest.
"""

import sys
import warnings
from collections import Counter

import torch
from torch.testing._internal.common_methods_invocations import op_db
from torch.utils._pytree import tree_leaves, tree_map

import foothill.npu

DTYPES = torch.float32, torch.bfloat16, torch.int64, torch.bool, torch.complex64
# Their results are uninitialised, so only shapes and dtypes can be compared.
UNWRITTEN = "empty", "new_empty", "resize"


def moved(value, device):
    """Copies a tensor's whole storage, so that its offset and strides stay as they are."""
    if isinstance(value, torch.device) or (isinstance(value, str) and value == "cpu"):
        return device
    if not isinstance(value, torch.Tensor):
        return value
    if value.layout != torch.strided:
        return value.to(device)
    whole = torch.empty(0, dtype=value.dtype).set_(value.untyped_storage()).to(device, copy=True)
    twin = whole.as_strided(value.shape, value.stride(), value.storage_offset()).detach()
    twin = twin.conj() if value.is_conj() else twin
    return twin.requires_grad_(value.requires_grad)


def tensors(tree):
    return [leaf for leaf in tree_leaves(tree) if isinstance(leaf, torch.Tensor)]


def outcome(op, form, sample, device):
    """Returns the results, the operands after the call, and any gradients."""
    args, kwargs = tree_map(
        lambda value: moved(value, device), ((sample.input, *sample.args), sample.kwargs)
    )
    torch.manual_seed(0)
    if form == "in place":
        result = op.inplace_variant(*args, **kwargs)
    elif form == "out":
        out = tree_map(lambda y: y.new_empty(0), op(*args, **kwargs))
        result = op(*args, **kwargs, out=out if isinstance(out, torch.Tensor) else tuple(out))
    else:
        result = op(*args, **kwargs)
    if form == "gradient":
        total = sum(y.abs().sum() for y in tensors(result) if y.requires_grad)
        inputs = [x for x in tensors((args, kwargs)) if x.requires_grad]
        result = torch.autograd.grad(total, inputs, allow_unused=True)
    return [leaf for leaf in tree_leaves(result) if leaf is not None] + tensors(args)


def compare(op, form, sample):
    """Returns how the npu's outcome stands to the CPU's, or None if the CPU refuses the call."""
    try:
        expected = outcome(op, form, sample, "cpu")
    except Exception:
        return None
    try:
        got = outcome(op, form, sample, "npu")
    except Exception as error:
        return f"{type(error).__name__}: {str(error).splitlines()[0][:110]}"
    if op.name.startswith(UNWRITTEN):
        got, expected = ([(x.shape, x.dtype) for x in tensors(each)] for each in (got, expected))
        return "same bits" if got == expected else "other shapes"
    for verdict, tolerance in ("same bits", {"rtol": 0, "atol": 0}), ("close", {}):
        try:
            torch.testing.assert_close(
                got, expected, check_device=False, equal_nan=True, **tolerance
            )
            return verdict
        except AssertionError:
            continue
    return "other values"


def main(names):
    warnings.simplefilter("ignore")
    foothill.npu.install()
    totals = Counter()
    for op in op_db:
        if names and op.name not in names:
            continue
        forms = ["call"] + ["in place"] * bool(op.inplace_variant) + ["out"] * op.supports_out
        runs = [(form, t) for form in forms for t in DTYPES if op.supports_dtype(t, "cpu")]
        if op.supports_autograd and op.supports_dtype(torch.float32, "cpu"):
            runs.append(("gradient", torch.float32))
        differences = Counter()
        for form, dtype in runs:
            for sample in op.sample_inputs("cpu", dtype, requires_grad=form == "gradient"):
                verdict = compare(op, form, sample)
                if verdict in ("same bits", "close"):
                    totals[verdict] += 1
                elif verdict is not None:
                    differences[f"{form}: {verdict}"] += 1
        totals["operators"] += bool(runs)
        totals["operators that differ"] += bool(differences)
        totals["different"] += differences.total()
        for difference, count in differences.items():
            print(f"{op.full_name}, {count} samples, {difference}", flush=True)
    print(f"torch {torch.__version__}:", dict(totals))


if __name__ == "__main__":
    main(sys.argv[1:])
