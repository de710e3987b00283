"""From a call and a device's outputs to pass or fail, with reasons."""

import warnings
from dataclasses import dataclass

from foothill import _native
from foothill._dumps import particulars
from foothill._dumps.call import Call, Tensors, operand_of
from foothill._dumps.chip_variants import closest
from foothill._dumps.compare import Difference, Tolerance
from foothill._dumps.formats import Format, as_elements
from foothill._dumps.likely_causes import likely_causes, matches
from foothill._dumps.location import locate
from foothill._dumps.place import Place
from foothill._dumps.reader import Reader

_MOST_NAMED = 8


@dataclass(frozen=True)
class Verdict:
    differences: list[Difference]
    unchecked: list[str]  # outputs of which there is no dump
    chip: str
    chip_variant: str | None  # of that chip, if the differences are from its results
    locations: dict[str, list[str]]  # of the errors, for each output that fails
    likely_causes: list[str]

    @property
    def failed(self) -> list[str]:
        return [each.name for each in self.differences if not each.passes]

    @property
    def passes(self) -> bool:
        return not self.failed

    def __str__(self) -> str:
        if self.passes:
            return "PASS"
        more = len(self.failed) - _MOST_NAMED
        return f"FAIL: {', '.join(self.failed[:_MOST_NAMED])}" + f" and {more} more" * (more > 0)


def judge(call: Call, reader: Reader, sources: dict[str, Place], tolerance: Tolerance) -> Verdict:
    try:
        expected = as_elements(call, call.run())
    except ValueError as refusal:
        _blame_table(call, reader, sources, tolerance, refusal)
        raise
    dump = _read(call, reader, sources, expected)
    baseline = closest(call, dump, expected, tolerance)
    if any(y.size for y in dump.values()) and not any(d.compared for d in baseline.differences):
        raise ValueError(
            f"there is nothing to compare: a device does not write {', '.join(dump)} in this call"
        )
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", _native.SocWarning)  # about calls that nobody asked for
        causes = likely_causes(call, dump, expected, baseline, tolerance)
    return Verdict(
        baseline.differences,
        [name for name in expected if name not in dump],
        "950" if call.on_950 else "910B",
        baseline.chip_variant,
        {each.name: locate(each) for each in baseline.differences if not each.passes},
        causes,
    )


def _read(call: Call, reader: Reader, sources: dict[str, Place], expected: Tensors) -> Tensors:
    # torch_npu returns a 0-d tensor for an output that a call does not make.
    made = {name: at for name, at in sources.items() if name in expected}
    unmade = [name for name in sources if name not in made]
    if unmade := [name for name in unmade if not (made and reader.is_0d(sources[name], name))]:
        raise ValueError(f"this call makes no {unmade[0]}, only {', '.join(expected)}")
    given = set(map(operand_of, sources))
    if missing := [name for name in expected if name not in sources and operand_of(name) in given]:
        raise ValueError(f"the dump of {missing[0]} is missing from its list")
    return {
        name: reader.output(place, name, Format.of(call, name, expected[name]), expected[name])
        for name, place in made.items()
    }


def _blame_table(
    call: Call, reader: Reader, sources: dict[str, Place], tolerance: Tolerance, refusal: ValueError
) -> None:
    """A table in the wrong form is often refused before there is anything to compare."""
    for cause, other in particulars.of(call).misread_tables(call):
        try:
            dump = _read(other, reader, sources, as_elements(other, other.run()))
        except ValueError:
            return
        if matches(other, dump, tolerance):
            raise ValueError(f"{refusal}. The dump shows that {cause}") from None
