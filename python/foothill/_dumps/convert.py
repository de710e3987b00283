"""From what a file holds to what an operator takes or gives, with no value changed.

Shapes are checked against the header, before anything is loaded.
"""

import math

import numpy as np

from foothill._dumps.formats import Format, blocks
from foothill._dumps.place import Place
from foothill._dumps.sizes import explain_size
from foothill._dumps.stored import Array, Stored

# The 16-bit floats, each with the one that it is mistaken for.
TWINS = {"float16": "bfloat16", "bfloat16": "float16"}


class Inexact(ValueError):
    """A value that the format does not have."""


def exactly(array: Array, form: Format, place: Place) -> Array:
    """Returns the elements of `form` that have the array's values."""
    flat, elements = array.reshape(-1), np.empty(array.size, form.dtype)
    for block in blocks(flat.size):
        is_whole = flat.dtype.kind in "iu"  # and float64 would round the largest
        values = flat[block] if is_whole else Format(flat.dtype.name).values(flat[block])
        elements[block] = form.encode(values)
        back = elements[block] if is_whole and not form.is_tabled else form.values(elements[block])
        if (lost := (back != values) & ~(np.isnan(back) & np.isnan(values))).any():
            index = [int(i) for i in np.unravel_index(block.start + lost.argmax(), array.shape)]
            raise Inexact(
                f"{place} holds {array.dtype}, "
                f"and its {values[lost][0]:.10g} at {index} is no value of {form.name}"
            )
    return elements.reshape(array.shape)


def holds_bits(stored: Stored, form: Format) -> bool:
    """Says whether the file's elements are those of `form`, or integers of their width."""
    return stored.dtype == form.dtype or (
        stored.may_be_bits and stored.dtype.itemsize == form.dtype.itemsize
    )


def holds_values(stored: Stored, form: Format) -> bool:
    """Says whether the file holds values of `form`. For a float, integers might be its bits."""
    return not stored.may_be_bits or (stored.dtype.kind in "iu" and form.is_integer)


def declared(stored: Stored, place: Place, form: Format, shape: tuple[int, ...] | None) -> Stored:
    """Reads the file as `form`, two to a byte if of 4 bits. `shape` counts elements, not bytes."""
    if place.is_raw and shape is None:
        example = f"{place.path.name}:{form.name}[4,128]"
        raise ValueError(f"{place} needs its shape too, as in {example!r}")
    if stored.nibble_format not in (None, form.name) and form.name != "uint8":
        raise ValueError(f"{place} holds {stored.nibble_format}, not {form.name}")
    if place.is_raw or holds_bits(stored, form):
        count, is_view = 8 * stored.nbytes / form.bits, True
    elif holds_values(stored, form) and not form.is_4_bit:
        count, is_view = stored.size, False
    else:
        raise ValueError(f"{place} holds {stored.dtype}, which is not raw words of {form.name}")

    if shape is not None:
        known = math.prod(n for n in shape if n != -1)
        full = tuple(int(count // known) if n == -1 and known else n for n in shape)
        if -1 in full or math.prod(full) != count:
            raise _wrong_size(stored, place, form, shape, form.bits if is_view else None)
        if form.is_4_bit and (not full or full[-1] % 2):
            raise ValueError(f"{place} must have rows of whole bytes, got {form.name}{list(full)}")
        shape = (*full[:-1], full[-1] // 2) if form.is_4_bit else full
    final = stored.shape if shape is None else shape

    def load() -> Array:
        flat = stored.load()
        flat = flat.reshape(-1).view(form.dtype) if is_view else exactly(flat, form, place)
        try:
            return flat.reshape(final)
        except ValueError:  # an empty tensor, whose other dimensions are huge
            raise ValueError(f"{place} cannot have the shape {list(final)}") from None

    return Stored(form.dtype, final, load, form.name if form.is_4_bit else None)


def _wrong_size(
    stored: Stored, place: Place, form: Format, shape: tuple[int, ...], bits: int | None
) -> ValueError:
    width = bits or 8 * stored.dtype.itemsize
    has, per_element = (
        (f"{stored.nbytes} bytes", bits / 8) if bits else (f"{stored.size} values", 1)
    )
    needed = math.ceil(abs(math.prod(shape)) * per_element)
    takes = f"a multiple of {needed}" if -1 in shape else needed
    why = explain_size(stored.nbytes, shape, width, any_dtype=place.is_raw)
    return ValueError(f"{place} has {has}, but {form.name}{list(shape)} takes {takes}: {why}")


def like_output(stored: Stored, place: Place, name: str, form: Format, want: Array) -> Array:
    """Reads a device's output as elements of `form`, in the shape of the expected ones."""
    is_misnamed = place.dtype == TWINS.get(form.name) and stored.may_be_bits
    if place.is_raw or place.dtype:
        its_form = Format(place.dtype or form.name)
        shape = place.shape
        if place.is_raw and shape is None:
            shape = want.shape
            if form.is_4_bit and its_form.is_integer and 2 * stored.nbytes == want.size:
                its_form = form  # The dtype is that of the words that hold the codes.
        stored = declared(stored, place, its_form, shape)
    if stored.nibble_format not in (None, form.name):
        raise ValueError(f"{place} holds {stored.nibble_format}, but {name} is {form.name}")
    if form.is_4_bit and (size := _word_size(stored, want.shape)):
        words = stored.load()
        if size < words.itemsize:
            sign = "int" if words.min(initial=0) < 0 else "uint"
            words = exactly(words, Format(f"{sign}{8 * size}"), place)
        return form.elements(words.reshape(-1)).reshape(want.shape)

    if stored.nibble_format or not _fits(stored.shape, want.shape):
        raise _wrong_shape(stored, place, name, form, want.shape)
    if form.is_4_bit and stored.dtype.name == "void8":  # as NumPy saves ml_dtypes' 4-bit types
        return stored.load().view(np.uint8).reshape(want.shape) & 15
    if not form.is_4_bit and holds_bits(stored, form):
        return stored.load().view(form.dtype).reshape(want.shape)
    if not holds_values(stored, form):
        raise ValueError(f"{place} holds {stored.dtype}, but {name} is {form.name}")
    array = stored.load().reshape(want.shape)
    try:
        return exactly(array, form, place)
    except Inexact as loss:
        remedy = f"name it :{form.name}" if is_misnamed else "save it as uint16 or as raw bytes"
        raise ValueError(f"{loss}{_blame_twin(array, form, want, remedy)}") from None


def _fits(shape: tuple[int, ...], wanted: tuple[int, ...]) -> bool:
    """A dump may be flat, and may have or lack dimensions of 1."""
    return shape == (math.prod(wanted),) or _squeezed(shape) == _squeezed(wanted)


def _squeezed(shape: tuple[int, ...]) -> list[int]:
    return [n for n in shape if n != 1]


def _word_size(stored: Stored, shape: tuple[int, ...]) -> int | None:
    """In bytes, if the file holds words that are full of the 4-bit codes of this shape."""
    for size in stored.dtype.itemsize, 4, 1:  # int32 or bytes may have been widened
        words, rest = divmod(shape[-1], 2 * size)
        is_widened = stored.dtype.kind in "iu" and size < stored.dtype.itemsize
        can_hold = is_widened or (stored.may_be_bits and size == stored.dtype.itemsize)
        if can_hold and not rest and _fits(stored.shape, (*shape[:-1], words)):
            return size
    return None


def _wrong_shape(
    stored: Stored, place: Place, name: str, form: Format, shape: tuple[int, ...]
) -> ValueError:
    refusal = f"{place} has shape {list(stored.shape)}, but {name} has {list(shape)}"
    if form.is_4_bit:
        return ValueError(f"{refusal}, counted in 4-bit values")
    if sorted(_squeezed(stored.shape)) == sorted(_squeezed(shape)):
        return ValueError(f"{refusal}: it is transposed")
    if stored.size == math.prod(shape):
        return ValueError(f"{refusal}: to reshape it, append :{form.name}{list(shape)}")
    why = explain_size(stored.nbytes, shape, 8 * stored.dtype.itemsize, any_dtype=False)
    return ValueError(f"{refusal}: {why}")


def _blame_twin(array: Array, form: Format, want: Array, remedy: str) -> str:
    """A script that reads bfloat16 as float16 saves values whose float16 bits are right."""
    if twin := TWINS.get(form.name):
        words = Format(twin).encode(array).view(np.uint16)
        if np.count_nonzero((words == want.view(np.uint16)) & (words != 0)) > want.size / 4:
            return f". It is {form.name} read as {twin}: {remedy}"
    return ""
