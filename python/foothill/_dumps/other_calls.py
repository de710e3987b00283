"""The calls that a kernel makes by mistake, each with the mistake in words."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from foothill._dumps import particulars
from foothill._dumps.call import Call
from foothill._dumps.convert import TWINS
from foothill._dumps.dtypes import numpy_dtype

Mistakes = Iterator[tuple[str, Call]]

_MEANINGS = {
    "activate_left": "the halves are swapped",
    "round_mode": "it rounds in another mode",
    "group_list_type": "cumulative sums and counts are confused",
    "swiglu_mode": "it pairs or activates in another mode",
    "div_mode": "the scale is a reciprocal",
}


def other_calls(call: Call) -> Mistakes:
    own = particulars.of(call)
    kinds = own.misread_tables, _other_attributes, own.wrong_calls, _other_scales, _other_dtypes
    for mistakes in kinds:
        yield from mistakes(call)


def _other_attributes(call: Call) -> Mistakes:
    for attribute in call.op.attributes:
        name = attribute.name
        others: tuple[Any, ...] = attribute.choices
        if attribute.type == "bool":
            others = False, True
        elif name == "swiglu_mode":
            others = 0, 1, 2, 3
        for value in others:
            if value != call.arguments[name]:
                spelled = str(value).lower() if isinstance(value, bool) else value
                flag = f"--{name.replace('_', '-')} {spelled}"
                meaning = _MEANINGS.get(name, "an attribute is misread")
                yield f"{meaning}, as the dump matches {flag}", call.changed(**{name: value})


def _other_scales(call: Call) -> Mistakes:
    """A scale is an input of a float dtype, or an attribute."""
    reciprocals, halved = {}, {}
    for name, value in call.arguments.items():
        if "scale" in name and "float" in (scale := np.asarray(value)).dtype.name:
            restore: Any = float if isinstance(value, float) else np.asarray
            with np.errstate(all="ignore"):
                reciprocals[name] = restore((1 / scale.astype(np.float32)).astype(scale.dtype))
                if scale.itemsize > 2:
                    halved[name] = restore(scale.astype(np.float16).astype(scale.dtype))
    if "div_mode" not in call.arguments:
        for name, reciprocal in reciprocals.items():
            changed = call.changed(**{name: reciprocal})
            yield f"the reciprocal of {name} was used in its place", changed
    for subject, changes in _each_and_all(halved):
        yield f"{subject} kept in float16", call.changed(**changes)


def _other_dtypes(call: Call) -> Mistakes:
    """Either the kernel took the bits for the other 16-bit float, or the command line did."""
    for dtype, twin in TWINS.items():
        misread = {}
        for name, arity, *_ in call.op.inputs:
            members = call.arguments[name] if arity == "list" else [call.arguments[name]]
            if members and all(x is not None and x.dtype.name == dtype for x in members):
                views = [x.view(numpy_dtype(twin)) for x in members]
                misread[name] = views if arity == "list" else views[0]
        for subject, changes in _each_and_all(misread):
            mistake = f"{subject} {dtype} read as {twin}, unless the dtype given here is wrong"
            yield mistake, call.changed(**changes)


def _each_and_all(changes: dict[str, Any]) -> Iterator[tuple[str, dict[str, Any]]]:
    """Each change alone and then all at once, with a subject and a verb to name them by."""
    for name, value in changes.items():
        yield f"{name} is", {name: value}
    if len(changes) > 1:
        yield f"{' and '.join(changes)} are", changes
