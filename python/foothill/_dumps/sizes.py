"""What would explain a file of the wrong size."""

import math
from collections.abc import Iterator

_ALIGNMENTS = [2**k for k in range(1, 13)]
_EXAMPLES = {4: "int4", 8: "int8", 16: "float16 or bfloat16", 32: "float32 or int32", 64: "int64"}


def explain_size(nbytes: int, shape: tuple[int, ...], bits: int, *, any_dtype: bool) -> str:
    """Returns the end of a refusal, for a file that should hold `shape` elements of `bits`."""
    if nbytes == 0:
        return "it is empty"
    if -1 in shape:
        reasons = list(_of_rows(8 * nbytes, shape, bits))
    else:
        reasons = list(_of_tensor(8 * nbytes, shape, bits, any_dtype))
    if reasons:
        return f"that would be explained by {', or by '.join(reasons)}"
    if -1 in shape:
        return "it may have been cut short"
    spare = nbytes - math.prod(shape) * bits // 8
    return f"it has {spare} bytes too many" if spare > 0 else "it may have been cut short"


def _paddings(n: int) -> list[int]:
    return sorted({-(-n // alignment) * alignment for alignment in _ALIGNMENTS} - {n})


def _of_rows(found: int, shape: tuple[int, ...], bits: int) -> Iterator[str]:
    """With an unknown number of rows, any padding that divides the file may be the one."""
    if shape[-1] > 0 and (others := -math.prod(shape[:-1]) * bits):
        widths = [n for n in _paddings(shape[-1]) if found % (others * n) == 0]
        if likely := [str(n) for n in widths if n < 2 * shape[-1]]:
            yield f"rows padded to {' or '.join(likely)}"


def _of_tensor(found: int, shape: tuple[int, ...], bits: int, any_dtype: bool) -> Iterator[str]:
    size = math.prod(shape)
    if size == 0:
        return
    if any_dtype and found % size == 0 and found // size in _EXAMPLES:
        yield f"elements of {found // size} bits, such as {_EXAMPLES[found // size]}"
    count, remainder = divmod(found, bits)
    if remainder:
        return

    if len(shape) < 2:
        if found == 256 * size:
            yield "a block of 32 bytes for each element"
        if count in _paddings(size):
            yield f"padding to {count} elements"
        return
    rows, columns = size // shape[-1], shape[-1]
    if count % rows == 0 and count // rows in _paddings(columns):
        yield f"rows padded to {count // rows}"
    elif count % rows == 0 and count % columns:
        yield f"rows of {count // rows} in place of {columns}"
    if count % columns == 0:
        yield f"{count // columns} rows in place of {rows}"
    elif count % rows and found // 8 in _paddings(size * bits // 8):
        yield f"{(found - size * bits) // 8} bytes of padding at the end"
    block = 256 // bits  # FRACTAL_NZ keeps blocks of 16 rows by 32 bytes.
    padded = [*shape[:-2], -(-shape[-2] // 16) * 16, -(-columns // block) * block]
    if count == math.prod(padded) and shape[-2] % 16 and columns % block:
        yield f"padding to {padded}, as in FRACTAL_NZ"
