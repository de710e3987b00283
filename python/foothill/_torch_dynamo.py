"""The checks of a call while Dynamo compiles it. Only compiled code imports this module."""

from typing import Any

import numpy as np
import torch
from torch._dynamo.comptime import ComptimeContext, comptime
from torch.fx import Proxy
from torch.utils._pytree import tree_map_only

from foothill._torch_checks import check
from foothill._torch_library import flatten

_check_eagerly = torch.compiler.disable(check)
_IN_GRAPHS = torch.Tensor, torch.dtype, str, int, float, type(None)


def check_while_compiling(name: str, values: tuple[Any, ...], soc: Any, out: Any) -> None:
    """Checks the compiler's fake tensors, and adds nothing to the graph.

    A call that fails breaks the graph and is checked again on its real arguments, so that the error
    is the eager one. So is a call with an argument that no graph can hold.
    """
    spelled = tuple([np.dtype(v).name if _is_numpy_dtype(v) else v for v in values])
    call = name, spelled, soc, out
    if all(isinstance(leaf, _IN_GRAPHS) for leaf in flatten(call)):
        comptime(_check_fakes, lambda: _check_eagerly(name, values, soc, out))
    else:
        torch._dynamo.graph_break(msg=f"{name}: only Python's numbers and strings can be traced")
        _check_eagerly(name, values, soc, out)


def _is_numpy_dtype(value: Any) -> bool:
    return isinstance(value, np.dtype) or (
        isinstance(value, type) and issubclass(value, np.generic)
    )


def _check_fakes(context: ComptimeContext) -> None:
    call = context.get_local("call").as_proxy()
    try:
        check(*tree_map_only(Proxy, lambda proxy: proxy.node.meta["example_value"], call))
    except (ValueError, TypeError) as refusal:
        context.graph_break(str(refusal))
