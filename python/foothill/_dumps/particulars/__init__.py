"""The chip variants and mistakes that belong to one operator. An operator needs no entry here."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

from foothill._dumps.call import Call, Tensors
from foothill._dumps.particulars import dynamic_quant, foreach_expm1, quant_matmul, swiglu
from foothill._dumps.stored import Array


def _none(*_: object) -> tuple[()]:
    return ()


class Particulars(NamedTuple):
    """Each function yields descriptions, and with each what follows from it."""

    # From the dump and Foothill's results, to what a correct chip gives.
    chip_variants: Callable[[Call, Tensors, Tensors], Iterable[tuple[str, Tensors]]] = _none
    # From Foothill's results, to the name and the values of one that a faulty kernel gives.
    wrong_results: Callable[[Call, Tensors], Iterable[tuple[str, str, Array]]] = _none
    # To the call that a faulty kernel makes in effect.
    wrong_calls: Callable[[Call], Iterable[tuple[str, Call]]] = _none
    # The same for a table of groups in the other form. The call itself may have been refused.
    misread_tables: Callable[[Call], Iterable[tuple[str, Call]]] = _none


_BY_OPERATOR = {
    "dequant_swiglu_quant": Particulars(
        wrong_calls=swiglu.swapped_neighbours, misread_tables=swiglu.misread_tables
    ),
    "dynamic_quant": Particulars(
        chip_variants=dynamic_quant.chip_variants,
        wrong_results=dynamic_quant.wrong_results,
        misread_tables=dynamic_quant.misread_tables,
    ),
    "foreach_expm1": Particulars(chip_variants=foreach_expm1.chip_variants),
    "quant_matmul": Particulars(chip_variants=quant_matmul.chip_variants),
    "swiglu": Particulars(wrong_calls=swiglu.swapped_halves),
}


def of(call: Call) -> Particulars:
    return _BY_OPERATOR.get(call.op.name, Particulars())
