"""An operator's tensors, from the files that a command line names."""

import contextlib
import dataclasses
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

from foothill._dumps import convert
from foothill._dumps.call import operand_of, results_of
from foothill._dumps.dtype_flag import other_choice
from foothill._dumps.formats import Format
from foothill._dumps.place import TORCH_FILES, Place
from foothill._dumps.reading import Files
from foothill._dumps.stored import Array, Stored
from foothill._registry import Definition, Operand

Flags = Mapping[str, list[str] | None]


def named_places(operands: list[Operand], flags: Flags) -> dict[str, Place]:
    """Finds each tensor that has a flag of its own."""
    return {
        f"{operand.name}.{i}" if operand.arity == "list" else operand.name: Place.parse(text)
        for operand in operands
        for i, text in enumerate(flags[operand.name] or [])
    }


class Reader:
    """Finds an operator's tensors, and remembers what it opened, guessed and left aside."""

    def __init__(self, op: Definition, flags: Flags) -> None:
        self.op, self.flags = op, flags
        self.paths: list[Path] = []
        self.notes: list[str] = []
        self.byte_formats: dict[str, str] = {}  # of the inputs that became uint8
        self._files = Files()

    def places(self, operands: list[Operand], archive: str | None) -> dict[str, Place]:
        """Finds each tensor where its own flag says, or else under its name in the archive."""
        whole = Place.parse(archive) if archive else None
        held = self._by_name(whole, operands) if whole else {}
        found: dict[str, Place] = {}
        for operand in operands:
            own = list(named_places([operand], self.flags).values())
            if whole and not own:
                own = [dataclasses.replace(whole, key=held[key]) for key in _keys_of(operand, held)]
            if operand.arity == "list":
                members = [member for place in own for member in self._members(place)]
                found |= {f"{operand.name}.{i}": place for i, place in enumerate(members)}
            elif own:
                found[operand.name] = own[0]
        self.paths += [place.path for place in [*found.values(), *([whole] if whole else [])]]

        names = {operand.name for operand in self.op.inputs + results_of(self.op)}
        if unused := [key for key in held if operand_of(key) not in names]:
            note = f"{whole} has entries that are no tensor of {self.op.name}: {unused}"
            if note not in self.notes:  # One archive may hold both the inputs and the outputs.
                self.notes.append(note)
        return found

    def _by_name(self, archive: Place, operands: list[Operand]) -> dict[str, str]:
        """The archive's keys. A tuple that torch saved has the operands in their order."""
        keys = self._files.keys(archive)
        if archive.suffix not in TORCH_FILES:
            return {key: key for key in keys}
        if len(operands) == 1 and operands[0].arity == "list" and all(map(str.isdecimal, keys)):
            return {f"{operands[0].name}.{key}": key for key in keys}
        names = {str(i): operand.name for i, operand in enumerate(operands)}
        parts = (key.partition(".") for key in keys)
        return {names.get(head, head) + dot + rest: head + dot + rest for head, dot, rest in parts}

    def _members(self, place: Place) -> list[Place]:
        """A list that torch saved stands for all its members."""
        if place.suffix in TORCH_FILES and place.key is None:
            keys = list(self._files.keys(place))
            if keys and keys == [str(i) for i in range(len(keys))]:
                return [dataclasses.replace(place, key=key) for key in keys]
        return [place]

    def inputs(self, archive: str | None) -> dict[str, Any]:
        sources = self.places(self.op.inputs, archive)
        inputs: dict[str, Any] = {}
        for operand, arity, *_ in self.op.inputs:
            allowed = sorted(self.op.dtypes_of(operand))
            members = {
                name: place for name, place in sources.items() if operand_of(name) == operand
            }
            if not members and arity != "optional":
                raise ValueError(
                    f"the input {operand} is missing: give --{operand}, or an archive that has it"
                )
            arrays = [self._input(place, name, allowed) for name, place in members.items()]
            inputs[operand] = arrays if arity == "list" else next(iter(arrays), None)
        return inputs

    def is_0d(self, place: Place, name: str) -> bool:
        return self._files.open(self._files.locate(place, name)).shape == ()

    def output(self, place: Place, name: str, form: Format, want: Array) -> Array:
        place = self._files.locate(place, name)
        stored = self._files.open(place)
        other, advice = other_choice(self.op, stored, place, name, want) or (None, None)
        try:
            array = convert.like_output(stored, place, name, form, want)
        except ValueError as refusal:
            if other:
                raise ValueError(f"{refusal}. {advice}") from None
            raise
        if other and other.dtype.itemsize < want.itemsize:
            self.notes.append(f"{place} holds {other.name}. {advice}")
        elif not place.dtype and not stored.may_be_bits and stored.dtype != form.dtype:
            self.notes.append(f"the {stored.dtype} values of {name} were read as {form.name}")
        return array

    def _input(self, place: Place, name: str, allowed: list[str]) -> Array:
        place = self._files.locate(place, name)
        stored = self._files.open(place)
        form = Format(place.dtype or stored.nibble_format or "uint8")
        if form.is_4_bit or form.name == "hifloat8":
            self.byte_formats[operand_of(name)] = form.name
        if place.dtype:
            array = convert.declared(stored, place, form, place.shape).load()
            if form.name == "int4" and place.shape is None and _is_unpacked(stored, array):
                raise ValueError(
                    f"{place} has only values from -8 to 7, but an input needs two in each byte."
                    " If it does have two, give its shape in 4-bit values"
                )
            return array
        if place.is_raw:
            raise ValueError(f"{place} needs a dtype and a shape, as in x.bin:fp16[4,128]")
        if stored.dtype.name in allowed:
            return stored.load()
        if stored.may_be_bits and stored.dtype.itemsize == 2 and "bfloat16" in allowed:
            # NumPy saves float16 as itself, and bfloat16 only as words.
            self.notes.append(
                f"the 16-bit words of {name} were read as bfloat16; FILE:fp16 overrides"
            )
            return convert.declared(stored, place, Format("bfloat16"), None).load()
        return self._narrowed(stored, place, name, allowed)

    def _narrowed(self, stored: Stored, place: Place, name: str, allowed: list[str]) -> Array:
        """As the one dtype of its kind that the operator takes and that has all its values."""
        kin = [
            form
            for form in map(Format, allowed)
            if convert.holds_values(stored, form)
            and form.is_integer == stored.may_be_bits
            and not form.is_tabled
            and form.dtype.itemsize <= stored.dtype.itemsize
        ]
        takes = f"{name} must be {' or '.join(allowed)}"
        if not kin or stored.dtype.kind == "b":
            advice = ": if those are its bits, append :DTYPE" if stored.may_be_bits else ""
            raise ValueError(
                f"{place} holds {stored.nibble_format or stored.dtype}, but {takes}{advice}"
            )
        array, fitting = stored.load(), []
        for form in kin:
            with contextlib.suppress(convert.Inexact):
                fitting.append(convert.exactly(array, form, place))
        if not fitting:
            raise ValueError(f"{place} holds {stored.dtype} values that would change, and {takes}")
        if len(fitting) > 1:
            choices = " or ".join(f":{each.dtype}" for each in fitting)
            raise ValueError(f"{place} holds {stored.dtype}, but {takes}: append {choices}")
        self.notes.append(f"the {stored.dtype} values of {name} were read as {fitting[0].dtype}")
        return fitting[0]


def _is_unpacked(stored: Stored, array: Array) -> bool:
    """Says whether the bytes look like one int4 each."""
    values = array.view("int8")
    if stored.dtype.itemsize != 1 or not values.any():
        return False
    return bool(-8 <= values.min() <= values.max() <= 7)


def _keys_of(operand: Operand, held: Collection[str]) -> list[str]:
    name, arity = operand.name, operand.arity
    keys = {key for key in held if operand_of(key) == name}
    wanted = [f"{name}.{i}" for i in range(len(keys))] if arity == "list" else []
    if keys and keys != {name} and keys != set(wanted):
        form = f"{name}.0, {name}.1 and so on" if arity == "list" else name
        raise ValueError(f"the archive must have {form}, got {sorted(keys)}")
    return [name] if keys == {name} else wanted
