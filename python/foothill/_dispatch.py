"""The step between a typed function and its kernel, at which torch's tracers are let in."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from sys import modules
from typing import Any

from foothill._native import Operator, operators

# torch's three functions that tell whether a tracer is on. Looking them up costs as much as calling
# them, so they are kept. Dynamo never reads this, and so compiles no guard on it.
_probes: tuple[Callable[[], object], ...] = ()


class Recorder(ABC):
    """A torch function mode of this kind is handed Foothill's calls, to run and to remember."""

    @abstractmethod
    def record(self, op: Operator, values: tuple[object, ...], soc: str | None, out: object) -> Any:
        """Returns the call's result."""


def operator(name: str) -> Callable[[tuple[object, ...], str | None, object], Any]:
    """Returns `Operator.run`, but with calls that torch is tracing sent to torch.ops.foothill.

    The others stay clear of torch's dispatcher, which costs several times what a small call does.
    """
    run = operators[name].run

    def call(values: tuple[object, ...], soc: str | None, out: object) -> Any:
        if (torch := modules.get("torch")) is None:
            return run(values, soc, out)
        modes = None
        try:
            traced = torch.compiler.is_dynamo_compiling()
            if not traced:
                dispatch_modes, function_modes, jit = _probes or _find_probes(torch)
                traced = dispatch_modes() or jit()
                if not traced and function_modes():
                    modes = torch.overrides._get_current_function_mode_stack()
                    # The mode of torch.set_default_device never traces.
                    traced = any(type(mode).__name__ != "DeviceContext" for mode in modes)
        except AttributeError:  # another thread is still importing torch
            traced = False
        if not traced:
            return run(values, soc, out)
        if modes and isinstance(modes[-1], Recorder):
            return modes[-1].record(operators[name], values, soc, out)
        # Dynamo carries out an import for real, so this also defines the operators in time.
        from foothill._torch import trace

        return trace(name, values, soc, out)

    return call


def _find_probes(torch: Any) -> tuple[Callable[[], object], ...]:
    global _probes
    c = torch._C
    _probes = c._len_torch_dispatch_stack, c._is_torch_function_mode_enabled, c._is_tracing
    return _probes
