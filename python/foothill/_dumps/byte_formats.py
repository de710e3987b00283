"""Keeps what a file says of its bytes, int4 or float4 or hifloat8, once they are a uint8 input."""

from typing import Any

from foothill._registry import Definition

# What the bytes are to an operator that has no attribute for it.
_FIXED = {"quant_matmul_int4": "int4", "anti_quant": "hifloat8"}


def with_formats(
    op: Definition, attributes: dict[str, Any], held: dict[str, str]
) -> dict[str, Any]:
    """Returns the attributes, with each input's format that was left open taken from `held`."""
    settled = dict(attributes)
    for name, format in held.items():
        attribute = next((a for a in (f"{name}_format", "src_format") if a in settled), None)
        if attribute is not None and settled[attribute] in (None, "auto"):
            settled[attribute] = format
        read_as = _FIXED.get(op.name, format) if attribute is None else settled[attribute]
        if read_as != format:
            raise ValueError(
                f"the file of {name} holds {format}, but its bytes would be read as {read_as}"
            )
    return settled
