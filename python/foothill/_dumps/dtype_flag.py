"""Telling from a dump's dtype that the flag which chooses it was forgotten."""

from foothill._dumps.formats import Format
from foothill._dumps.place import Place
from foothill._dumps.stored import Array, Stored
from foothill._registry import Definition


def other_choice(
    op: Definition, stored: Stored, place: Place, name: str, want: Array
) -> tuple[Format, str] | None:
    """Returns the dump's format and a sentence of advice, if a flag could have chosen it."""
    attribute = next((each.dtype_attr for each in op.outputs if each.name == name), None)
    if attribute is None:
        return None
    flag = "--" + attribute.replace("_", "-")
    forms = map(Format, sorted(op.dtypes_of(name)))
    choices = [each for each in forms if not each.is_tabled]
    if place.is_raw and not place.dtype:  # Only its size tells its dtype.
        choices = [
            each
            for each in choices
            if stored.nbytes == want.size * each.dtype.itemsize != want.nbytes
        ]
    else:
        held = place.dtype or stored.dtype.name
        choices = [each for each in choices if each.name == held != want.dtype.name]
    if not choices:
        return None
    names = " or ".join(each.name for each in choices)
    return choices[0], f"If the device made {name} as {names}, say so with {flag}"
