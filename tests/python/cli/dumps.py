"""Calls and results in the forms that `foothill run` and `foothill check` read."""

import safetensors.numpy

from support import members, tensor_names


def as_flags(args):
    """Saves a call's tensors in in.safetensors, and spells the rest as flags."""
    tensors, flags = {}, []
    for name, value in args.items():
        if name not in tensor_names(args):
            flags.append(f"--{name}={','.join(map(str, members(value)))}")
        elif isinstance(value, list):
            tensors |= {f"{name}.{i}": member for i, member in enumerate(value)}
        else:
            tensors[name] = value.copy(order="C")  # safetensors ignores strides
    safetensors.numpy.save_file(tensors, "in.safetensors")
    return ["--inputs", "in.safetensors", *flags]


def named(results):
    return {
        name: y for name, y in zip(("y", "scale", "offset"), results, strict=False) if y is not None
    }
