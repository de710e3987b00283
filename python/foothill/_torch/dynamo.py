"""The checks of a call while Dynamo compiles it. Only compiled code imports this module."""

from typing import Any

import numpy as np
import torch
from torch._dynamo.comptime import ComptimeContext, comptime
from torch.fx import Graph, Proxy
from torch.utils._pytree import tree_map_only

from foothill import _native
from foothill._native import ArgumentError
from foothill._torch.checks import check
from foothill._torch.library import DEFINITIONS, flatten

_check_eagerly = torch.compiler.disable(check)
_IN_GRAPHS = torch.Tensor, torch.dtype, str, int, float, type(None)


def check_while_compiling(name: str, values: tuple[Any, ...], soc: Any, out: Any) -> list[Any]:
    """Checks the compiler's fake tensors, and adds nothing to the graph.

    A call that fails breaks the graph and is checked again on its real arguments, so that the error
    is the eager one. So is a call with an argument that no graph can hold. A call that
    must not be compiled is run here, and its result is the one member of the returned list.
    """
    spelled = tuple([np.dtype(v).name if _is_numpy_dtype(v) else v for v in values])
    call = name, spelled, soc, out
    results: list[Any] = []
    if all(isinstance(leaf, _IN_GRAPHS) for leaf in flatten(call)):
        comptime(_check_fakes, lambda: results.append(_run_eagerly(name, values, soc, out)))
    else:
        torch._dynamo.graph_break(msg=f"{name}: only Python's numbers and strings can be traced")
        _check_eagerly(name, values, soc, out)
    return results


@torch.compiler.disable  # type: ignore[untyped-decorator]
def _run_eagerly(name: str, values: tuple[Any, ...], soc: Any, out: Any) -> Any:
    check(name, values, soc, out)
    return _native.operators[name].run(values, soc, out)


def _is_numpy_dtype(value: Any) -> bool:
    return isinstance(value, np.dtype) or (
        isinstance(value, type) and issubclass(value, np.generic)
    )


def _check_fakes(context: ComptimeContext) -> None:
    call = context.get_local("call").as_proxy()
    name, values, soc, out = tree_map_only(Proxy, lambda p: p.node.meta["example_value"], call)
    try:
        check(name, values, soc, out)
    except ArgumentError as refusal:
        context.graph_break(str(refusal))
    for operand, value in zip(DEFINITIONS[name].inputs, values, strict=False):
        if operand.mutated and any(_enters_at_offset(context.graph(), x) for x in flatten(value)):
            context.graph_break(
                f"{name}: {operand.name} must not be in a graph input that has a storage "
                "offset: pass the whole tensor, and take the view inside"
            )


def _enters_at_offset(graph: Graph, tensor: Any) -> bool:
    """Says whether the tensor's memory is that of a graph input with a storage offset.

    Inductor may copy such an input around a write, and that of torch 2.10 copies the wrong memory.
    """
    inputs = (node.meta.get("example_value") for node in graph.find_nodes(op="placeholder"))
    shares_storage = torch._C._is_alias_of  # type: ignore[attr-defined]
    return tensor is not None and any(
        isinstance(x, torch.Tensor) and shares_storage(x, tensor) and x.storage_offset() != 0
        for x in inputs
    )
