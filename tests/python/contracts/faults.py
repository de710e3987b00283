"""Changes that each make a legal call illegal, with the parameter that the refusal must blame."""

import numpy as np

from support import map_arrays, members, wrong
from support.draw import KNOWN_CHIPS, Signature, accepts, numpy_dtype

ARRAY_DTYPES = [
    *("bool", "int8", "uint8", "int16", "uint16", "int32", "uint32", "int64", "uint64"),
    *("float8_e5m2", "float8_e4m3fn", "float16", "bfloat16", "float32", "float64"),
]
OUTPUT_DTYPES = [*ARRAY_DTYPES, "int4", "hifloat8", "float4_e2m1", "float4_e1m2"]


def _retyped(value, dtype):
    zero = np.zeros((), numpy_dtype(dtype))
    return map_arrays(lambda array: np.broadcast_to(zero, array.shape), value)


def _dtypes(definition, args, soc):
    """The first operand that fits no remaining row is to blame. The output's type comes first."""
    signature = Signature(definition, soc)
    for name in (attribute.name for attribute in definition.attributes if attribute.is_dtype):
        allowed = signature.allowed(name)
        yield from ((name, {name: dtype}) for dtype in OUTPUT_DTYPES if dtype not in allowed)
        signature.narrow(name, args[name])
    for name in (operand.name for operand in definition.inputs if operand.name in args):
        allowed = signature.allowed(name)
        for dtype in ARRAY_DTYPES:
            if dtype not in allowed:
                yield name, {name: _retyped(args[name], dtype)}
        signature.narrow(name, members(args[name])[0].dtype.name)


def _chips(definition):
    unknown = [] if definition.other_chips_unknown else ["ascend610"]
    for soc in [
        *(chip for chip in KNOWN_CHIPS if not accepts(definition, chip)),
        *unknown,
        "h100",
        910,
    ]:
        yield "soc", dict(soc=soc)


def _arities(definition, args):
    for name, arity, *_ in definition.inputs:
        yield name, {name: "tensor"}
        if arity != "optional":
            yield name, {name: None}
        if arity == "list":
            first = members(args[name])[0]
            yield name, {name: []}
            yield name, {name: [first, None]}
            yield name, {name: [first, _retyped(first, "int16")]}


def _attributes(definition):
    for attribute in definition.attributes:
        values = ["other"] if attribute.optional else ["other", None]
        if attribute.choices:
            values += [attribute.choices[0].swapcase(), 0]
        elif attribute.type == "ints":
            values += [0.5, [0.5], [None], [2**64]]
        elif attribute.type != "float":
            values += [0.5, 2**64]
        yield from wrong.values(attribute.name, *values)


def faults(op, args, soc):
    """Pairs of the parameter to blame and the arguments to change."""
    yield from _dtypes(op.definition, args, soc)
    yield from _chips(op.definition)
    yield from _arities(op.definition, args)
    yield from _attributes(op.definition)
    yield from op.module.faults(args, soc)
