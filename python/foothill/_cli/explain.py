"""Show a call's output shapes, its plan and its tiling key, or why it is rejected."""

import argparse
import re
from collections.abc import Mapping

import foothill
from foothill import _explain
from foothill._cli.operators import add_attributes, add_operator, as_help, flags
from foothill._cli.table import print_table
from foothill._dumps.dtypes import dtype_name
from foothill._registry import Definition

_NOTATION = "A tensor is DTYPE[DIMS], as in 'bf16[256,7168]', 'int32[?,4096]' or 'fp16[...]'."


def tensor_spec(text: str) -> foothill.TensorSpec:
    dim = r"\s*(?:\d+|\?|-1)\s*"
    found = re.fullmatch(rf"([\w.:]+)\s*\[(|\.\.\.|{dim}(?:,{dim})*)\]", text.strip())
    if not found:
        raise argparse.ArgumentTypeError(f"cannot read {text!r}. {_NOTATION}")
    dtype, dims = found.groups()
    shape = [None if dim in ("?", "-1") else int(dim) for dim in re.findall(r"-?\d+|\?", dims)]
    return foothill.TensorSpec(dtype_name(dtype) or dtype, None if dims == "..." else shape)


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "Example: foothill explain dynamic_quant --x 'bf16[256,7168]' --soc ascend950"
    add_operator(parser, _NOTATION, _add_flags)


def _add_flags(sub: argparse.ArgumentParser, op: Definition) -> None:
    for name, arity, doc, *_ in op.inputs:
        sub.add_argument(
            *flags(name),
            type=tensor_spec,
            action="extend" if arity == "list" else "store",
            nargs="+" if arity == "list" else None,
            required=arity != "optional",
            metavar="TENSOR",
            help=as_help(doc),
        )
    add_attributes(sub, op)
    sub.add_argument(
        "--device", default="cpu", metavar="cpu|cuda", help="plan for this (default: cpu)"
    )
    for name, default, meaning in (
        ("buffer_bytes", _explain.BUFFER_BYTES, "one core's on-chip buffer"),
        ("cores", _explain.CORES, "the chip's vector cores"),
    ):
        help_text = f"{meaning}, for its tiling (default: %(default)s)"
        sub.add_argument(*flags(name), type=int, default=default, metavar="N", help=help_text)


def run(options: argparse.Namespace) -> None:
    op = options.op
    names = [item.name for item in op.inputs + op.attributes]
    names += ["soc", "device", "buffer_bytes", "cores"]
    found = foothill.explain(op.name, **{name: getattr(options, name) for name in names})

    def print_section(title: str, entries: Mapping[str, object]) -> None:
        print(title)
        print_table([(name, str(value)) for name, value in entries.items()], "  ")

    outputs = {
        name: " ".join(map(str, spec)) if isinstance(spec, list) else spec or "absent"
        for name, spec in found.outputs.items()
    }
    outputs |= {each.name: "written in place" for each in op.inputs if each.mutated}
    print_section("Outputs", outputs)
    if found.plan:
        cpu = f"this CPU ({foothill.get_isa()}, threads: {foothill.get_num_threads()})"
        print_section(f"Plan on {cpu if options.device == 'cpu' else 'an NVIDIA GPU'}", found.plan)
    else:
        print("No plan until every dimension is known")
    if found.tiling_key is not None:
        chip = f"{options.buffer_bytes} bytes, {options.cores} cores"
        print_section(f"Tiling key {found.tiling_key} on ascend950 ({chip})", found.tiling)
    for warning in found.warnings:
        print(f"warning: {warning}")
