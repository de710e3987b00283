"""The `foothill` command. Each module here is one subcommand."""

import argparse
import contextlib
import io
import os
import signal
import sys
import traceback
from collections.abc import Sequence

import numpy as np

import foothill
from foothill._cli import check, demo, explain, npu, onnx, ops, run

_BROKEN_PIPE = 128 + signal.SIGPIPE  # as a shell reports a program that SIGPIPE ended


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="foothill", description=foothill.__doc__)
    parser.add_argument("--version", action="version", version=f"foothill {foothill.__version__}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for command in ops, explain, run, check, onnx, npu, demo:
        name = command.__name__.rpartition(".")[2]
        subparser = commands.add_parser(name, help=command.__doc__, description=command.__doc__)
        command.configure(subparser)
        subparser.set_defaults(command=command.run)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")

    options = argparse.Namespace(refusal_status=1)
    try:
        try:
            parser.parse_args(argv, options)
            with np.errstate(all="ignore"):  # A dump may hold any bits, signalling NaNs too.
                return options.command(options) or 0
        finally:
            _flush()
    except BrokenPipeError:
        return _BROKEN_PIPE
    except ModuleNotFoundError as missing:
        message = _refusal(
            f"this needs a package that is not installed: pip install {missing.name}"
        )
    except OSError as fault:
        message = _refusal(str(fault) if fault.filename else fault.strerror or str(fault))
    except (ValueError, TypeError, MemoryError) as fault:
        message = _refusal(str(fault) or "there is not enough memory")
    except Exception:  # Python would exit with 1, which from `check` means that the dump is wrong.
        message = traceback.format_exc()
    with contextlib.suppress(OSError):
        try:
            print(message, file=sys.stderr)
        finally:
            _flush()
    return int(options.refusal_status)


def _refusal(reason: str) -> str:
    """One line, even if it quotes a damaged file."""
    return "refused: " + "".join(c if c.isprintable() else repr(c)[1:-1] for c in reason)


def _flush() -> None:
    """Output that cannot be written is dropped, or Python would fail on it again as it exits."""
    for stream in filter(None, (sys.stdout, sys.stderr)):
        try:
            stream.flush()
        except OSError:
            with open(os.devnull, "wb") as nowhere:
                os.dup2(nowhere.fileno(), stream.fileno())
            raise
