"""One module for each family of torch_npu's operators, which tests what they compute.

A module may also define these tables, which are gathered here for the general suites:

    CALLS     For each operator's name, a call that an ascend910b accepts.
    REFUSED   What the chip refuses: the name, the parameter to blame, and changes to that call.
    LACKING   What Foothill does not implement: the name, and one changed argument.

CALLS_ON_950 has the operators that only an ascend950 has, and REFUSED_ON_950 what that refuses.
"""

import importlib
import pkgutil

CALLS, REFUSED, LACKING = {}, [], []
CALLS_ON_950, REFUSED_ON_950 = {}, []

for found in pkgutil.iter_modules(__path__):
    family = importlib.import_module(f".{found.name}", __name__)
    CALLS |= getattr(family, "CALLS", {})
    REFUSED += getattr(family, "REFUSED", [])
    LACKING += getattr(family, "LACKING", [])
    CALLS_ON_950 |= getattr(family, "CALLS_ON_950", {})
    REFUSED_ON_950 += getattr(family, "REFUSED_ON_950", [])
