"""How a schema and a function that calls Foothill become an operator in torch.ops.

The function is both kernels. The real one hands it the backing tensors of npu tensors. The fake one
hands it fake tensors, which Foothill answers from the registry's checks and shape inference.
"""

import functools
import inspect
import sys
import warnings
from collections.abc import Callable, Collection, Iterator, Sequence
from typing import Any, TypeVar

import torch
from torch import Tensor
from torch.utils._python_dispatch import TorchDispatchMode

from foothill import _errors
from foothill._native import ArgumentError, BoundCall
from foothill.npu._device import implement, native, untraced
from foothill.npu._operators import shortcuts
from foothill.npu._operators.gradient import Gradient, no_gradient
from foothill.npu._operators.poison import poison_unwritten
from foothill.npu._settings import settings

Function = TypeVar("Function", bound=Callable[..., Any])
Choice = TypeVar("Choice")

OPERATORS: list["Operator"] = []


def operator(
    schema: str,
    *,
    names: dict[str, str] | None = None,
    gradient: Gradient = no_gradient,
    spelling: dict[str, str] | None = None,
    like: Callable[..., Any] | None = None,
    from_anywhere: Sequence[str] = (),
) -> Callable[[Function], Function]:
    """Declares an operator. The function takes those arguments of the schema that it supports.

    Args:
        schema: with its namespace. Defaults come from here, and an argument that the function does
            not name is refused unless it has its default. `**kwargs` names all the others.
        names: what the schema calls each parameter that Foothill's refusals call otherwise.
        gradient: registers what autograd does with the operator.
        spelling: what the schema calls each parameter that the function calls otherwise, so that
            one function can serve several schemas. `names` then gives the function's names.
        like: the function to which `**kwargs` are passed on. They then name only its parameters.
        from_anywhere: the tensors that need not be on the npu, such as lengths on the host.
    """
    theirs = spelling or {}
    ours = {their: our for our, their in theirs.items()}
    blamed = theirs | {name: theirs.get(our, our) for name, our in (names or {}).items()}

    def declare(function: Function) -> Function:
        def respelled(**arguments: Any) -> Any:
            return function(**{ours.get(name, name): value for name, value in arguments.items()})

        passed_on = inspect.signature(like or function).parameters
        takes_all = any(each.kind is each.VAR_KEYWORD for each in passed_on.values())
        taken = *inspect.signature(function).parameters, *passed_on
        supported = None if takes_all else {theirs.get(name, name) for name in taken}
        kernel = respelled if theirs else function
        OPERATORS.append(Operator(schema, kernel, supported, blamed, gradient, from_anywhere))
        return function

    return declare


def renamed(
    schema: str,
    to: Callable[..., Any],
    *,
    names: dict[str, str] | None = None,
    gradient: Gradient = no_gradient,
) -> None:
    """Declares an operator that is Foothill's function `to`, but for the names of parameters."""
    names = names or {}
    ours = {names.get(name, name): name for name in inspect.signature(to).parameters}

    def function(**arguments: Any) -> Any:
        return on_chip(to)(**{ours[name]: value for name, value in arguments.items()})

    OPERATORS.append(Operator(schema, function, ours, names, gradient))


def translation_of(overload: str) -> Callable[..., Any]:
    """Returns one of torch_npu's operators for a composition to call, with its schema's defaults.

    It takes backing tensors, and leaves its refusals for the composition to put its name to.
    """
    found = next(each for each in OPERATORS if (each.namespace, each.overload) == ("npu", overload))
    return lambda *args, **kwargs: found.function(**found._bind(args, kwargs))


def on_chip(function: Function) -> Function:
    """Makes one of Foothill's functions act as the installed chip, unless a call gives `soc`."""
    return _on_chip(function, settings.soc, settings.poison)  # type: ignore[return-value]


@functools.cache
def _on_chip(function: Callable[..., Any], soc: str, poison: bool) -> Callable[..., Any]:
    def call_and_poison(*args: Any, **kwargs: Any) -> Any:
        result = function(*args, **kwargs)
        poison_unwritten(function, args, kwargs, result)
        return result

    return functools.partial(call_and_poison if poison else function, soc=soc)


def choose(parameter: str, value: Any, choices: dict[Any, Choice]) -> Choice:
    """Returns what Foothill calls the mode that torch_npu calls `value`."""
    if value not in choices:
        raise refusal(parameter, f"must be one of {list(choices)}, got {value!r}")
    return choices[value]


def refusal(parameter: str, reason: str) -> ArgumentError:
    """Makes the error for what a chip refuses. The caller sees it under the operator's name."""
    return _errors.refusal("torch_npu", parameter, reason)


class Lacking(NotImplementedError):
    """An option that Foothill does not have, before the operator's name is put to it."""


def lacking(what: str) -> Lacking:
    """Makes the error for an option that we do not have. `what` starts with its name."""
    return Lacking(f"{what} is not implemented in Foothill")


class Operator:
    def __init__(
        self,
        schema: str,
        function: Callable[..., Any],
        supported: Collection[str] | None,  # None for every argument
        names: dict[str, str],
        gradient: Gradient,
        from_anywhere: Sequence[str] = (),
    ) -> None:
        self.namespace, _, self.schema = " ".join(schema.split()).partition("::")
        self.overload = self.schema.partition("(")[0]
        self.name = self.overload.partition(".")[0]
        self.function, self.names, self.gradient = function, names, gradient
        self.from_anywhere = from_anywhere
        arguments = torch._C.parse_schema(self.schema).arguments
        # Python matches interned keywords by their address, and others letter by letter.
        self.defaults = {sys.intern(each.name): each.default_value for each in arguments}
        self.unsupported = [n for n in self.defaults if supported and n not in supported]
        self.library: torch.library.Library | None = None

    def register(self) -> None:
        _remove_stub(self.namespace, self.name)
        if self.library is not None:
            return
        library = self.library = torch.library.Library(self.namespace, "FRAGMENT")
        qualified = f"{self.namespace}::{self.overload}"
        if not _is_defined(qualified):
            library.define(self.schema)
        with warnings.catch_warnings():  # about replacing the kernels of a test suite's stub
            warnings.simplefilter("ignore")
            implement(library, qualified, self.run, self.from_anywhere)
            # Calls without an npu tensor come here, and get our refusal.
            library.impl(qualified, self.infer, "CompositeExplicitAutograd", allow_override=True)
            torch.library.register_fake(qualified, self.infer, lib=library, allow_override=True)
            self.gradient(qualified, library)

    @untraced
    def run(self, *args: Any, **kwargs: Any) -> Any:
        arguments = self._bind(args, kwargs)
        if not native.is_capturing():
            return self._call(arguments)
        with shortcuts.watching() as watch:
            result = self._call(arguments)
        if watch.calls:
            native.offer_shortcut(functools.partial(self._replay, watch.calls))
        return result

    @untraced
    def _replay(self, calls: list[BoundCall]) -> None:
        try:
            for call in calls:
                call.run()
        except ArgumentError as error:  # The values in a table are checked at each run.
            raise self._restated(error) from None

    @untraced
    def infer(self, *args: Any, **kwargs: Any) -> Any:
        arguments = self._bind(args, kwargs)
        for name, tensor in _tensors(arguments):
            if tensor.device.type not in ("npu", "meta") and name not in self.from_anywhere:
                raise RuntimeError(
                    f"{self.name}: {name} is on {tensor.device}. "
                    "Expected all tensors to be on the npu"
                )
        with _Tracing():  # type: ignore[no-untyped-call]
            return self._call(arguments)

    def _bind(self, args: Sequence[Any], kwargs: dict[str, Any]) -> dict[str, Any]:
        """Returns the supported arguments by name."""
        arguments = self.defaults | kwargs
        arguments.update(zip(self.defaults, args))  # noqa: B905, as `strict` makes zip slow
        for name in self.unsupported:
            value = arguments.pop(name)
            if isinstance(value, Tensor) or value not in (None, [], self.defaults[name]):
                shown = f"{name}={value}" if isinstance(value, int | float) else name
                raise NotImplementedError(f"{self.name}: {lacking(shown)}")
        if settings.soc == "ascend310p":
            for name, tensor in _tensors(arguments):
                if tensor.dtype == torch.bfloat16:
                    raise RuntimeError(f"{self.name}: {name} must not be bfloat16 on ascend310p")
        return arguments

    def _call(self, arguments: dict[str, Any]) -> Any:
        try:
            return self.function(**arguments)
        except ArgumentError as error:
            raise self._restated(error) from None
        except Lacking as error:
            raise NotImplementedError(f"{self.name}: {error}") from None

    def _restated(self, error: ArgumentError) -> RuntimeError:
        """Makes a refusal torch_npu's kind of error, with the names that the caller used."""
        reason = _errors.complaint(error, self.names.get(error.parameter))
        return RuntimeError(f"{self.name}: {reason}")


class _Tracing(TorchDispatchMode):
    """Foothill infers shapes only under a dispatch mode, and meta tensors come without one."""

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        return func(*args, **(kwargs or {}))


def _tensors(arguments: dict[str, Any]) -> Iterator[tuple[str, Tensor]]:
    for name, value in arguments.items():
        for member in value if isinstance(value, list) else [value]:
            if isinstance(member, Tensor):
                yield name, member


def _is_defined(qualified: str) -> bool:
    name, _, overload = qualified.partition(".")
    return any(
        each.overload_name == overload for each in torch._C._jit_get_schemas_for_operator(name)
    )


def _remove_stub(namespace: str, name: str) -> None:
    """torch.ops keeps what it has looked up in attributes, which is also where mocks are put."""
    if not isinstance(getattr(torch.ops, namespace), torch._ops._OpNamespace):
        delattr(torch.ops, namespace)
    found = vars(getattr(torch.ops, namespace))
    if not isinstance(found.get(name), torch._ops.OpOverloadPacket):
        found.pop(name, None)
