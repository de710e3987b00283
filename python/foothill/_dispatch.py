"""The step between a typed function and its kernel, at which torch's tracers are let in."""

from collections.abc import Callable
from sys import modules
from typing import Any

from foothill._native import operators


def operator(name: str) -> Callable[[tuple[object, ...], str | None, object], Any]:
    """`Operator.run`, except that a call which torch is tracing goes through torch.ops.foothill.

    The others stay clear of torch's dispatcher, which costs several times what a small call does.
    """
    run = operators[name].run

    def call(values: tuple[object, ...], soc: str | None, out: object) -> Any:
        torch = modules.get("torch")
        try:
            traced = torch is not None and (
                torch.compiler.is_dynamo_compiling()
                or (state := torch._C)._len_torch_dispatch_stack()
                or (state._is_torch_function_mode_enabled() and _has_function_mode(torch))
                or state._is_tracing()
            )
        except AttributeError:  # another thread is still importing torch
            traced = False
        if not traced:
            return run(values, soc, out)
        # Dynamo carries out an import for real, so this also defines the operators in time.
        from foothill._torch import trace

        return trace(name, values, soc, out)

    return call


def _has_function_mode(torch: Any) -> bool:
    """Whether one may be tracing. The mode behind torch.set_default_device never does."""
    modes = torch.overrides._get_current_function_mode_stack()
    return any(type(mode).__name__ != "DeviceContext" for mode in modes)
