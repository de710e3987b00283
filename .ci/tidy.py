"""Runs clang-tidy on every C++ source file, as a build folder compiles it."""

import argparse
import json
import os
import re
import runpy
import shlex
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
# What misc-unused-using-decls and misc-unused-alias-decls look at, but only in a main file.
DECLARATION = re.compile(r"^\s*(using [\w:]+;|namespace \w+ =)", re.MULTILINE)

Entry = dict[str, str]  # of a compilation database


def members(entry: Entry) -> list[str]:
    """The sources that an entry compiles: those of a unity batch, or its one file."""
    file = Path(entry["file"])
    if file.parent.name != "Unity":
        return [str(file)]
    return re.findall(r'#include "(.+)"', file.read_text())


def npu_device(build: Path) -> Entry:
    """The npu device is no part of the build. It is one batch, with its builder's flags."""
    builder = runpy.run_path(str(ROOT / "python/foothill/npu/_build.py"))
    batch = build.resolve() / "npu/Unity/device.cc"
    batch.parent.mkdir(parents=True, exist_ok=True)
    batch.write_text(builder["translation_unit"]())
    command = shlex.join(["c++", *builder["compile_flags"](), "-c", str(batch)])
    return {"directory": str(ROOT), "command": command, "file": str(batch)}


def benchmark_floor() -> Entry:
    """The benchmark compiles this file itself."""
    file = str(ROOT / "bench/floor.cc")
    return {"directory": str(ROOT), "command": f"c++ -std=c++20 -mavx2 -c {file}", "file": file}


def for_clang(entry: Entry, file: str) -> Entry:
    """The entry's command for `file`, without the flags that only GCC knows."""
    flags = entry["command"].replace(f"-c {entry['file']}", f"-x c++ -c {file}").split(" ")
    command = " ".join(flag for flag in flags if not flag.startswith(("--param", "-mtls")))
    return {"directory": entry["directory"], "command": command, "file": file}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path)
    parser.add_argument("--program", default="clang-tidy")
    parser.add_argument(
        "--each",
        action="store_true",
        help="check each file apart from its batch, which also finds a missing #include",
    )
    arguments = parser.parse_args()
    tracked = subprocess.check_output(["git", "ls-files", "*.cc", "*.cu"], cwd=ROOT, text=True)
    unchecked = {str(ROOT / name) for name in tracked.splitlines()}

    # A kernel is compiled once per instruction set, and the last of those is checked. The tests
    # bring in the portable headers, and compile the CUDA kernels as C++ for the emulator.
    jobs: list[Entry] = []
    entries = json.loads((arguments.build / "compile_commands.json").read_text())
    for entry in reversed([*entries, npu_device(arguments.build), benchmark_floor()]):
        fresh = unchecked.intersection(members(entry))
        if not fresh or re.search(r"\bnvcc ", entry["command"]):
            continue
        unchecked -= fresh
        files = {file for file in fresh if DECLARATION.search(Path(file).read_text())}
        files |= fresh if arguments.each or len(fresh) == 1 else {entry["file"]}
        jobs += [for_clang(entry, file) for file in files]
    if unchecked:
        print("not compiled by the build:", *sorted(unchecked))
        return 1

    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(os.cpu_count()) as pool:
        Path(folder, "compile_commands.json").write_text(json.dumps(jobs))

        def passes(job: Entry) -> bool:
            command = [arguments.program, "--quiet", "-p", folder, job["file"]]
            done = subprocess.run(command, capture_output=True, text=True)
            if done.returncode != 0:
                print(done.stdout, done.stderr, flush=True)
            return done.returncode == 0

        jobs.sort(key=lambda job: len(members(job)), reverse=True)  # the long ones first
        failures = list(pool.map(passes, jobs)).count(False)
    print(f"clang-tidy: {len(jobs)} files or batches, {failures} with findings")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
