"""torch.compile on the npu. Every back end runs Dynamo's graph as it is, and generates no code.

The graph is not functionalized either, so a cache that an operator writes in place is not copied.
"""

import functools
import logging
from collections.abc import Callable, Sequence
from types import SimpleNamespace
from typing import Any

import torch
from torch.utils._pytree import tree_leaves

_BACKENDS = "npu", "npugraphs", "npugraph_ex"


def run_as_traced(
    graph: "torch.fx.GraphModule", example_inputs: Sequence[Any], **options: Any
) -> Callable[..., Any]:
    graph.recompile()  # A pass may have changed the graph.
    return graph.forward


def register() -> None:
    """Hooks torch.compile itself, since importing Dynamo to register a back end takes seconds."""
    inductor = torch._TorchCompileInductorWrapper.__call__
    apply_options = torch._TorchCompileInductorWrapper.apply_options
    look_up = torch._TorchCompileWrapper.__init__

    def compile_graph(self: Any, graph: Any, inputs: Any, **options: Any) -> Any:
        if _uses_the_npu(graph):
            return run_as_traced(graph, inputs)
        return inductor(self, graph, inputs, **options)

    def apply_known_options(self: Any, options: dict[str, Any] | None) -> None:
        """torch_npu adds an option that chooses among its code generators."""
        apply_options(self, options and {k: v for k, v in options.items() if k != "npu_backend"})

    def look_up_backend(*args: Any, **kwargs: Any) -> None:
        _name_backends()
        look_up(*args, **kwargs)

    torch._TorchCompileInductorWrapper.__call__ = compile_graph  # type: ignore[method-assign,assignment]
    torch._TorchCompileInductorWrapper.apply_options = apply_known_options  # type: ignore[method-assign]
    torch._TorchCompileWrapper.__init__ = look_up_backend  # type: ignore[method-assign]


@functools.cache
def _name_backends() -> None:
    for name in set(_BACKENDS) - set(torch.compiler.list_backends(exclude_tags=())):
        torch._dynamo.register_backend(run_as_traced, name=name)


def _uses_the_npu(graph: "torch.fx.GraphModule") -> bool:
    values = tree_leaves([node.meta.get("example_value") for node in graph.graph.nodes])
    return any(isinstance(value, torch.Tensor) and value.device.type == "npu" for value in values)


class CompilerConfig:
    """torchair's options. They tune a compiler, so they are kept and change nothing."""

    def __init__(self) -> None:
        self.mode = "max-autotune"
        self.debug = SimpleNamespace(
            run_eagerly=False,
            aclgraph=SimpleNamespace(),
            data_dump=SimpleNamespace(),
            fx_summary=SimpleNamespace(),
            graph_dump=SimpleNamespace(),
        )
        for group in "aclgraph", "aoe", "dump", "experimental", "fusion", "ge", "inference":
            setattr(self, f"{group}_config", SimpleNamespace())


def get_npu_backend(
    *, compiler_config: CompilerConfig | None = None, custom_decompositions: Any = None
) -> Callable[..., Any]:
    return run_as_traced


def register_replacement(
    search_fn: Any, replace_fn: Any, example_inputs: Any, **options: Any
) -> None:
    """A replacement only fuses operators, so the graph is right without it."""


_LOGGER = {"logger": logging.getLogger("torchair")}
TORCHAIR: dict[str, dict[str, Any]] = {
    "torchair": {
        "CompilerConfig": CompilerConfig,
        "get_npu_backend": get_npu_backend,
        "register_replacement": register_replacement,
        **_LOGGER,
    },
    "torchair.configs.compiler_config": {"CompilerConfig": CompilerConfig},
    "torchair.core.utils": _LOGGER,
}
