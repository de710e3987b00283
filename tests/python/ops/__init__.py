"""One module for each operator of the registry: test_NAME.py, or a package of that name.

Besides the operator's own tests, it defines what the general suites need:

    oracle(**args)       The right result, in plain NumPy that shares nothing with the library. It
                         takes the function's arguments and assumes that they are legal. If the
                         operator mutates inputs, it returns their new values as a tuple.
    SAMPLES              Named calls, as dicts of arguments, that between them use every tensor
                         parameter and every way of walking memory.
    draw_call(draw)      The arguments of a random legal call, made with a `support.draw.Draw`.
    faults(args, soc)    Yields the ways to break a drawn call that the definition's data does not
                         show, as pairs of the parameter to blame and the changed arguments.
    growing(view, n)     The input to blame, and a call in which it and the first result have n
                         elements or more. `view(dtype, *shape, value=0)` makes the tensors.
                         An operator without outputs allocates nothing, and needs none.

It may also define:

    assert_close(got, want, args)   How near the oracle a result must be, if not bit for bit.
    multiplying(view, n)            As `growing`, with small inputs and a result of n * n elements.
    TABLES                          Inputs that become illegal when one entry is repeated.
    GPU_CALLS                       A list of calls to run on a GPU, in addition to the samples.
    OTHER_NAMES                     Names in other libraries, by which the command must find it.

`from ops import swiglu` gives that operator as a `support.operator.Operator`.
"""

from foothill._registry import definitions
from support.operator import Operator

OPERATORS = {name: Operator(definition) for name, definition in definitions().items()}


def __getattr__(name):
    if name not in OPERATORS:
        raise AttributeError(f"the registry has no operator {name!r}")
    return OPERATORS[name]
