"""The oracles, for the tests outside `ops` and `contracts` that still take them from here."""

import ops
from support import formats  # noqa: F401


def __getattr__(name):
    return getattr(ops, name).oracle
