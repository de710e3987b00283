"""python -m foothill.npu: runs a script, a module or a command with the stand-in installed."""

import argparse
import runpy
import shutil
import sys
from pathlib import Path
from types import ModuleType

from foothill.npu import _options, install


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="python -m foothill.npu",
        description="Runs torch_npu code on Foothill, as ascend910b unless --soc is given.",
        allow_abbrev=False,
    )
    for name, details in _options.FLAGS.items():
        parser.add_argument(f"--{name}", **details)
    kind = parser.add_mutually_exclusive_group()
    kind.add_argument("-m", dest="module", action="store_true", help="the script is a module")
    kind.add_argument("-c", dest="code", action="store_true", help="the script is Python code")
    parser.add_argument(
        "script",
        nargs=argparse.PARSER,
        help="a script, or a Python program on the PATH such as torchrun, and its own arguments",
    )
    options = parser.parse_args()
    script, *arguments = options.script

    if not (options.module or options.code):
        path = script if Path(script).exists() else shutil.which(script)
        script = path or parser.error(f"there is no script {script}")
        if Path(script).resolve() == Path(sys.executable).resolve():
            parser.error("script must be the program itself, with no `python` before it")
        if not getattr(sys.flags, "safe_path", False):
            sys.path[0] = str(Path(script).resolve().parent)  # as `python script.py` has it
    try:
        install(**_options.given(options))
    except (ValueError, RuntimeError) as refusal:
        parser.error(f"could not {refusal}")

    sys.argv = ["-c" if options.code else script, *arguments]
    if options.code:
        program = sys.modules["__main__"] = ModuleType("__main__")
        exec(compile(script, "<string>", "exec"), vars(program))
    elif options.module:
        runpy.run_module(script, run_name="__main__", alter_sys=True)
    else:
        runpy.run_path(script, run_name="__main__")


if __name__ == "__main__":
    main()
