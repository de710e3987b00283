"""The reference page."""

import textwrap

from tools.generate.python_api import default_of, is_positional
from tools.generate.signature import BANNER, EVERY_SOURCE, Input, Operator

_INTRODUCTION = f"""\
<!-- {BANNER.format(EVERY_SOURCE)} -->
# Reference

Each operator is a function of `foothill` in [Python](python.md) and in [C++](cpp.md), where the
optional parameters are members of its options struct. Every operator takes `soc`, and those that
return something take `out`. [Operators](operators.md) has the arithmetic and the exactness classes,
and `foothill ops NAME` lists the dtypes on each chip. The `foothill` command accepts each
operator's other names too. [Supported operators](support.md) shows which interfaces can call it:
most aclnn names have no C entry point.
"""
_BACKENDS = {"cpu": "the CPU only", "cuda": "the CPU and CUDA", "composed": "other operators"}


def _escaped(text: str) -> str:
    return text.replace("*", r"\*").replace("|", r"\|").replace("<", r"\<")


def _section(op: Operator) -> str:
    positional = [entry.name for entry in op.parameters if is_positional(entry)]
    arguments = ", ".join([*positional, "..."])
    results = ", ".join(output.name for output in op.outputs)
    rows = ["| Name | Default | Meaning |", "|---|---|---|"]
    for entry in op.parameters:
        default = default_of(entry)
        kind = "written in place" if isinstance(entry, Input) and entry.mutated else "required"
        rows.append(
            f"| `{entry.name}` | {f'`{default}`' if default else kind} | {_escaped(entry.doc)} |"
        )
    rows += [f"| `{output.name}` | result | {_escaped(output.doc)} |" for output in op.outputs]
    names = ", ".join(f"`{name}`" for name in (op.cann_name, *op.torch_npu, *op.aclnn))
    facts = (
        f"It runs on {_BACKENDS[op.backends[-1]]}, in the exactness class "
        f'"{op.exactness.replace("_", " ")}". Its other names are {names}.'
    )
    parts = [
        f"## {op.name}",
        f"`{f'{results} = ' if results else ''}{op.name}({arguments})`",
        textwrap.fill(_escaped(f"{op.summary}. {op.description}"), 100),
        "\n".join(rows),
        textwrap.fill(facts, 100),
    ]
    return "\n\n".join(parts) + "\n"


def page(ops: list[Operator]) -> str:
    rows = [f"| {op.folder.parent.name} | [{op.name}](#{op.name}) | {op.summary} |\n" for op in ops]
    contents = "".join(["| Family | Operator | What it does |\n|---|---|---|\n", *rows])
    return "\n".join([_INTRODUCTION, contents, *map(_section, ops)])
