"""What the tests share. The names that most of them use are gathered here."""

from .arrays import (
    BF16,
    F16,
    F32,
    FLT_MAX,
    I8,
    I16,
    I32,
    I64,
    U64,
    WIDTHS,
    bits,
    every_value,
    factors,
    poisoned,
    signed,
    uniform,
)
from .chips import A2, A5, CHIPS, KIRIN
from .compare import assert_same, assert_within_ulps
from .operands import map_arrays, members, present, replaced, tensor_names
from .running import OK, cases, describe, no_soc_warnings, seeded, using


def __getattr__(name):
    """The names that the tests outside `ops` and `contracts` still take from here."""
    if name == "every_call":
        return __import__("ops.every").every.every_call
    if name in ("scale_words", "requant_words"):
        return getattr(__import__("support.channels").channels, name)
    if name in ("swiglu_args", "assert_swiglu_close"):
        module = __import__("ops").dequant_swiglu_quant.module
        if name == "swiglu_args":
            return module.call
        return lambda got, want, dst_type: module.assert_close(got, want, dict(dst_type=dst_type))
    if name in __import__("foothill._registry")._registry.definitions():
        return getattr(__import__("ops"), name)
    raise AttributeError(name)
