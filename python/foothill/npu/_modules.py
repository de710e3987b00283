"""Modules that exist only in sys.modules, so that no file is ever called torch_npu."""

import functools
import sys
from collections.abc import Callable, Mapping
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any, NoReturn, cast

# What sys.modules and the parent module held for each name when it was last provided.
_provided: dict[str, tuple[object, object]] = {}
# For each module, the names that have placeholders, and what to do instead of using each.
_lacking: dict[str, Mapping[str, str]] = {}


def refuse_to_shadow() -> None:
    # importlib.util.find_spec would stop at a stub in sys.modules.
    for finder in sys.meta_path:
        spec = finder.find_spec("torch_npu", None) if hasattr(finder, "find_spec") else None
        if spec is not None and spec.has_location:
            raise RuntimeError(
                f"install: torch_npu is installed at {spec.origin}, and Foothill does not shadow "
                "it. Use an environment without it."
            )


def public_names(module: ModuleType) -> dict[str, object]:
    return {name: getattr(module, name) for name in module.__all__}


def provide(name: str, contents: Mapping[str, object], *, alias_of: str | None = None) -> Any:
    """Makes `contents` importable from the module `name`, and returns that module.

    A stub in its place is filled and stays: others may hold it, and it may mock what we lack.
    Without one, `alias_of` names the module to use, if it is not to be a new one.
    """
    package, _, child = name.rpartition(".")
    parent = (sys.modules.get(package) or provide(package, {})) if package else None

    # A stub may be in sys.modules or in its parent. `import` and mock.patch look in the one and
    # attribute access in the other, so a stub in only one of them has to take both places.
    last = _provided.get(name, (None, None))
    found = sys.modules.get(name), getattr(parent, child, None)
    stubs = [each for each, was in zip(found, last, strict=True) if each not in (None, was)]
    if stubs or name not in _provided:
        modules = stubs or [sys.modules[alias_of] if alias_of else ModuleType(name)]
        _provided[name] = modules[0], modules[-1]

    listed, attribute = _provided[name]
    sys.modules[name] = cast(ModuleType, listed)
    if parent is not None:
        setattr(parent, child, attribute)
    for module in listed, attribute:
        if type(module) is ModuleType:
            _make_package(module)
        fill(module, contents)
    return listed


def provide_placeholders(name: str, advice: Mapping[str, str]) -> None:
    """Lets names that we lack be imported from the module `name`, and fail only when called.

    Libraries such as transformers import theirs as soon as they see an NPU. Whatever the module
    or a stub really has comes first.
    """
    _lacking[name] = advice


def fill(target: object, contents: Mapping[str, object]) -> None:
    for name, value in contents.items():
        setattr(target, name, value)


def _make_package(module: ModuleType) -> None:
    module.__spec__ = module.__spec__ or ModuleSpec(module.__name__, None, is_package=True)
    vars(module).setdefault("__path__", [])
    vars(module).setdefault("__getattr__", functools.partial(_look_up, module.__name__))


def _look_up(module: str, name: str) -> object:
    if (advice := _lacking.get(module, {}).get(name)) is None:
        raise AttributeError(f"{module}.{name} is not implemented in Foothill")
    return placeholder(module, name, advice)


@functools.cache
def placeholder(module: str, name: str, advice: str) -> Callable[..., Any]:
    """Returns a function or a class that exists only to be imported, and refuses to be called."""

    def refuse(*args: object, **kwargs: object) -> NoReturn:
        raise NotImplementedError(f"{module}.{name} is not implemented in Foothill. {advice}")

    if name.lstrip("_")[0].isupper():  # a class may be in an annotation, or be a base
        return type(name, (), {"__init__": refuse, "__module__": module})
    refuse.__name__ = refuse.__qualname__ = name
    return refuse
