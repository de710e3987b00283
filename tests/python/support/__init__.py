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
