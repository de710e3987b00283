"""Compiles the npu device, which links libtorch and so has to match the user's torch."""

import fcntl
import hashlib
import importlib.util
import os
import shlex
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path
from types import ModuleType

import torch

SOURCES = Path(__file__).with_name("csrc")
_TORCH = Path(torch.__file__).parent
_FLAGS = "-std=c++20", "-O2", "-DNDEBUG", "-fPIC", "-fvisibility=hidden"


def cache_folder() -> Path:
    caches = os.environ.get("XDG_CACHE_HOME") or "~/.cache"
    return Path(os.environ.get("FOOTHILL_CACHE_DIR") or f"{caches}/foothill").expanduser()


def compile_flags() -> list[str]:
    headers = _TORCH / "include", sysconfig.get_path("include")
    abi = f"-D_GLIBCXX_USE_CXX11_ABI={torch.compiled_with_cxx11_abi():d}"
    return [*_FLAGS, abi, *(f"-isystem{folder}" for folder in headers)]


def translation_unit() -> str:
    """torch's headers take most of the time, so all the sources are compiled as one."""
    return "".join(f'#include "{source}"  // NOLINT\n' for source in sorted(SOURCES.glob("*.cc")))


def build(folder: Path) -> Path:
    """Returns the module in `folder`, after compiling it if it is not there."""
    module = folder / _file_name()
    if module.exists():
        return module
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with module.with_suffix(".lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)  # Of many processes, one compiles and the rest wait.
            if not module.exists():
                _compile(module)
    except OSError as error:
        raise RuntimeError(
            f"install: the npu device cannot be built in {folder} ({error.strerror}). "
            "Set FOOTHILL_CACHE_DIR to a folder that can be written"
        ) from None
    return module


def load() -> ModuleType:
    spec = importlib.util.spec_from_file_location("foothill.npu._npu", build(cache_folder()))
    assert spec is not None and spec.loader is not None
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def _file_name() -> str:
    """Names all that the module depends on, and no path, so that the folder can be moved."""
    digest = hashlib.sha256(repr((_FLAGS, torch.version.git_version)).encode())
    for source in sorted([*SOURCES.glob("*.h"), *SOURCES.glob("*.cc")]):
        digest.update(source.read_bytes())
    suffix = sysconfig.get_config_var("EXT_SUFFIX")  # It names Python's ABI and the processor.
    return f"npu-torch{torch.__version__}-{digest.hexdigest()[:16]}{suffix}"


def _compile(module: Path) -> None:
    compiler = shlex.split(os.environ.get("CXX") or "c++")
    way_on = "or set FOOTHILL_CACHE_DIR to a folder that `foothill npu build` filled elsewhere"
    if shutil.which(compiler[0]) is None:
        raise RuntimeError(
            f"install: the npu device is compiled for your torch, and there is no {compiler[0]}. "
            f"Install a C++20 compiler such as g++, set CXX to one, {way_on}"
        )
    if not Path(sysconfig.get_path("include"), "Python.h").exists():
        raise RuntimeError(
            "install: the npu device is compiled for your torch, and there is no Python.h. "
            f"Install Python's headers (python3-dev), {way_on}"
        )
    print(
        f"foothill: compiling the npu device for torch {torch.__version__} into {module.parent}. "
        "This happens once, and takes about a minute.",
        file=sys.stderr,
        flush=True,
    )
    partial = module.with_suffix(".partial")
    libraries = f"-L{_TORCH / 'lib'}", "-lc10", "-ltorch_cpu", "-ltorch_python"
    command = [*compiler, *compile_flags(), "-shared", "-xc++", "-"]
    done = subprocess.run(
        [*command, "-s", "-o", partial, *libraries],
        input=translation_unit(),
        capture_output=True,
        text=True,
    )
    if done.returncode != 0:
        raise RuntimeError(
            f"install: {compiler[0]} failed on the npu device, for torch {torch.__version__}:\n"
            + done.stderr
        )
    partial.replace(module)
