"""Run an operator on tensors in files, and write its outputs."""

import argparse

from foothill._cli.operators import add_attributes, add_operator, as_help, flags
from foothill._dumps.byte_formats import with_formats
from foothill._dumps.call import Call, operand_of, results_of
from foothill._dumps.place import Place
from foothill._dumps.reader import Reader, named_places
from foothill._dumps.writing import write
from foothill._registry import Definition

NOTATION = (
    "A FILE is x.npy, x.npz[:KEY], x.safetensors[:KEY], x.pt[:KEY], or raw bytes of any other "
    "name, as in 'x.bin:bf16[-1,7168]'. A raw output needs no dtype. In an archive, the members of "
    "a list are NAME.0, NAME.1 and so on."
)


def add_files(sub: argparse.ArgumentParser, op: Definition, outputs_are: str = "outputs") -> None:
    for side, operands, role in (
        ("inputs", op.inputs, "inputs"),
        ("outputs", results_of(op), outputs_are),
    ):
        group = sub.add_argument_group(role)
        group.add_argument(f"--{side}", metavar="ARCHIVE", help="all of them, by their names")
        for name, arity, doc, *_ in operands:
            many = arity == "list"
            group.add_argument(
                *flags(name),
                nargs="+" if many else 1,
                action="extend" if many else "store",
                metavar="FILE",
                help=as_help(doc),
            )
    add_attributes(sub, op)


def first_flag(op: Definition) -> str:
    """Returns the flag of the first result that every call makes, for a message to suggest."""
    results = sorted(results_of(op), key=lambda each: each.arity == "optional")
    return flags(results[0].name)[0]


def read_call(options: argparse.Namespace, reader: Reader) -> Call:
    attributes = {each.name: getattr(options, each.name) for each in options.op.attributes}
    inputs = reader.inputs(options.inputs)
    attributes = with_formats(options.op, attributes, reader.byte_formats)
    return Call(options.op, inputs | attributes, options.soc)


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "Example: foothill run dynamic_quant --x x.npy --outputs expected.npz"
    add_operator(parser, NOTATION, add_files)


def run(options: argparse.Namespace) -> None:
    op = options.op
    destinations = named_places(results_of(op), vars(options))
    archive = Place.parse(options.outputs) if options.outputs else None
    if archive and (archive.suffix not in (".npz", ".safetensors") or archive.key):
        raise ValueError(f"--outputs must be a .npz or a .safetensors file, got {archive}")
    if not destinations and not archive:
        raise ValueError(f"say where the outputs go, with --outputs or {first_flag(op)}")
    reader = Reader(op, vars(options))
    results = read_call(options, reader).run()

    named = set(map(operand_of, destinations))
    if destinations.keys() != {name for name in results if operand_of(name) in named}:
        raise ValueError(
            f"this call makes {', '.join(results)}, "
            f"but files are named for {', '.join(destinations)}"
        )
    if archive:
        destinations = dict.fromkeys(results, archive) | destinations
    write([(place, name, results[name]) for name, place in destinations.items()], reader.paths)
    for note in reader.notes:
        print(f"note: {note}")
    for name, place in destinations.items():
        how = ", as raw bytes" if place.is_raw and place.suffix != ".bin" else ""
        print(f"{name}: {results[name].dtype}{list(results[name].shape)} to {place}{how}")
