"""python -m foothill.npu: runs a script or a module with the stand-in installed."""

import argparse
import runpy
import sys
from pathlib import Path

from foothill.npu import install


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="python -m foothill.npu",
        description="Runs torch_npu code on Foothill.",
        allow_abbrev=False,
    )
    parser.add_argument("--soc", default="ascend910b", help="the chip (default: %(default)s)")
    parser.add_argument("--device", default="cpu", help="cpu (default), cuda or cuda:N")
    parser.add_argument("--poison", action="store_true", help="mark what an NPU leaves unwritten")
    parser.add_argument("-m", dest="module", action="store_true", help="the script is a module")
    parser.add_argument("script", nargs=argparse.PARSER, help="a script and its own arguments")
    options = parser.parse_args()
    script = options.script[0]

    if not options.module:
        if not Path(script).exists():
            parser.error(f"there is no script {script}")
        if not getattr(sys.flags, "safe_path", False):
            sys.path[0] = str(Path(script).resolve().parent)  # as `python script.py` has it
    try:
        install(options.soc, options.device, poison=options.poison)
    except (ValueError, RuntimeError) as refusal:
        parser.error(f"could not {refusal}")

    sys.argv = options.script
    if options.module:
        runpy.run_module(script, run_name="__main__", alter_sys=True)
    else:
        runpy.run_path(script, run_name="__main__")


if __name__ == "__main__":
    main()
