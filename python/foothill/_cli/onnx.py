"""Convert an Ascend ONNX model to standard ONNX, or list its Ascend nodes."""

import argparse
from typing import Any

import numpy as np

from foothill._cli.table import print_json, print_table

_SHOWN = 8  # values of a list


def configure(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(required=True, metavar="ACTION", dest="action")
    convert = actions.add_parser("convert", help="write a model that runs without Foothill")
    convert.add_argument("source", metavar="IN")
    convert.add_argument("destination", metavar="OUT")
    inspect = actions.add_parser("inspect", help="list the nodes, with their scales and shifts")
    inspect.add_argument("source", metavar="MODEL")
    inspect.add_argument("--json", action="store_true", help="print every value, as JSON")


def run(options: argparse.Namespace) -> None:
    import foothill.onnx

    if options.action == "convert":
        foothill.onnx.convert(options.source, options.destination)
        return
    nodes = foothill.onnx.inspect(options.source)
    if options.json:
        print_json(nodes)
    elif nodes:
        print_table([("node", "type", "parameters"), *map(_row, nodes)])
    else:
        print("The model has no Ascend nodes.")


def _row(node: dict[str, Any]) -> tuple[str, str, str]:
    name, op_type = node.pop("name"), node.pop("op_type")
    details = " ".join(f"{key}={_text(value)}" for key, value in node.items() if value is not False)
    return name if name.isprintable() else repr(name), op_type, details


def _text(value: Any) -> str:
    if not isinstance(value, list):
        return str(np.float32(value) if isinstance(value, float) else value)
    if len(value) > _SHOWN:
        return f"[{len(value)} values from {_text(min(value))} to {_text(max(value))}]"
    return _text(value[0]) if len(value) == 1 else f"[{', '.join(map(_text, value))}]"
