"""`python -m tools.generate` writes the generated files, and with --check only compares them."""

import argparse
import os
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

from tools.generate import cpp_api, cpp_registry, python_api, reference, signature

ROOT = Path(__file__).resolve().parents[2]


def generated_files(root: Path) -> Iterator[tuple[str, str]]:
    """Each file's path from `root`, and its text before it is formatted."""
    ops = signature.read_operators(root)
    yield from cpp_api.files(ops, signature.read_shared_enums(root))
    yield from cpp_registry.files(root, ops)
    yield "python/foothill/_operators.py", python_api.module(ops)
    yield "docs/reference.md", reference.page(ops)


def formatted(name: str, text: str) -> str:
    if name.endswith(".md"):
        return text
    ruff = [sys.executable, "-m", "ruff", "format", f"--stdin-filename={name}"]
    clang_format = [os.environ.get("CLANG_FORMAT", "clang-format"), f"--assume-filename={name}"]
    command = ruff if name.endswith(".py") else clang_format
    return subprocess.check_output(command, input=text, cwd=ROOT, encoding="utf-8")


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m tools.generate", description=__doc__)
    parser.add_argument("--check", action="store_true", help="fail if any file is stale")
    check = parser.parse_args().check
    try:
        files = {name: formatted(name, text) for name, text in generated_files(ROOT)}
    except ValueError as error:
        parser.exit(2, f"{error}\n")
    stale = {
        name: text
        for name, text in files.items()
        if not (ROOT / name).exists() or (ROOT / name).read_text("utf-8") != text
    }
    for name, text in stale.items():
        print(f"{name} is stale: run `make generate`" if check else f"wrote {name}")
        if not check:
            (ROOT / name).write_text(text, "utf-8")
    public = (path.relative_to(ROOT) for path in ROOT.glob("include/foothill/ops/*.h"))
    orphans = [name for name in public if str(name) not in files]
    for orphan in orphans:
        print(f"{orphan} belongs to no operator: delete it")
    return int(bool(orphans) or (check and bool(stale)))


if __name__ == "__main__":
    sys.exit(main())
