"""The package as a user gets it, outside the checkout."""

import hashlib
import os
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

import foothill

from .pages import ROOT, blocks

TOOLS = Path(sysconfig.get_path("scripts"))


def run(*command, cwd):
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    return subprocess.check_output(command, cwd=cwd, env=environment, text=True)


def check_wheel(folder, *arguments, with_cuda):
    """Builds a manylinux wheel, and uses it in an environment that holds nothing else."""
    run(sys.executable, "-m", "pip", "wheel", "--no-deps", *arguments, cwd=folder)
    run(
        TOOLS / "auditwheel", "repair", "--patcher=none", *folder.glob("foothill-*.whl"), cwd=folder
    )
    (wheel,) = folder.glob(f"wheelhouse/foothill-{foothill.__version__}-*-manylinux_*.whl")
    run(TOOLS / "uv", "venv", "--python", sys.executable, "env", cwd=folder)
    run(TOOLS / "uv", "pip", "install", "--python", "env/bin/python", wheel, cwd=folder)

    (site,) = folder.glob("env/lib/*/site-packages")
    unwanted = {"torch", "include", "lib", "lib64", "foothill.libs"}  # The last is auditwheel's.
    assert not unwanted & {path.name for path in site.iterdir()}
    for name in "py.typed", "libfoothill_onnxruntime.so", "npu/csrc/module.cc", "npu/csrc/graph.h":
        assert (site / "foothill" / name).exists()
    assert (site / "foothill/npu/_torch_npu/operators.txt").exists()
    assert (site / "foothill_autoload.pth").exists() and (site / "foothill_autoload").is_dir()
    assert "W8A8 MLP" in run("env/bin/foothill", "demo", cwd=folder)
    probe = "import foothill; print(foothill.built_with_cuda())"
    assert run("env/bin/python", "-c", probe, cwd=folder) == f"{with_cuda}\n"


def test_a_wheel_runs_the_demo_without_torch(tmp_path):
    already_built = "--no-build-isolation", f"-Cbuild-dir={ROOT}/build/dev", ROOT
    check_wheel(tmp_path, *already_built, with_cuda=foothill.built_with_cuda())


@pytest.mark.exhaustive
def test_so_does_one_built_afresh_from_a_git_url(tmp_path):
    source = tmp_path / "source"
    listed = run("git", "ls-files", "--cached", "--others", "--exclude-standard", cwd=ROOT)
    for name in listed.splitlines():
        if (ROOT / name).exists():
            (source / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, source / name)
    run("git", "init", cwd=source)
    run("git", "add", ".", cwd=source)
    run("git", "-c", "user.name=test", "-c", "user.email=", "commit", "-m", "All", cwd=source)
    afresh = "-Ccmake.define.FOOTHILL_CUDA=OFF", f"git+{source.as_uri()}"
    check_wheel(tmp_path, *afresh, with_cuda=False)

    (example,) = (block for block in blocks("README.md") if block.title == "example.py")
    (tmp_path / example.title).write_text(example.text)
    run(TOOLS / "uv", "pip", "install", "--python", "env/bin/python", "torch", cwd=tmp_path)
    printed = run("env/bin/python", "-m", "foothill.npu", example.title, cwd=tmp_path)
    assert printed == "tensor([[ 32, -64,  16, 127]], device='npu:0', dtype=torch.int8)\n"


@pytest.mark.skipif(sys.version_info < (3, 11), reason="cibuildwheel needs Python 3.11")
def test_cibuildwheel_accepts_its_configuration():
    builds = run(TOOLS / "cibuildwheel", "--print-build-identifiers", "--archs=x86_64", cwd=ROOT)
    assert builds.split() == [f"cp3{minor}-manylinux_x86_64" for minor in range(10, 15)]


@pytest.mark.parametrize("damaged", [False, True])
def test_a_downloaded_dependency_must_have_its_hash(tmp_path, damaged):
    (tmp_path / "release/include").mkdir(parents=True)
    (tmp_path / "release/include/sample.h").write_text("#define SAMPLE\n")
    archive = Path(shutil.make_archive(tmp_path / "release", "gztar", tmp_path, "release"))
    digest = hashlib.sha256(archive.read_bytes() + b"x" * damaged).hexdigest()
    (tmp_path / "CMakeLists.txt").write_text(f"""
        cmake_minimum_required(VERSION 3.25)
        project(sample NONE)
        include({ROOT}/cmake/finding.cmake)
        foothill_need_headers(sample HEADER sample.h WITH SAMPLE
          URL {archive.as_uri()} SHA256 {digest} INCLUDE include)
        file(READ ${{FOOTHILL_SAMPLE_INCLUDE_DIR}}/sample.h text)
    """)
    command = [TOOLS / "cmake", "-S", tmp_path, "-B", tmp_path / "build", "-DFOOTHILL_CONDA="]
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode, "does not match" in done.stderr) == (damaged, damaged), done.stderr


def configure(folder, *options):
    """What CMake prints as it sets up the C++ library, with its lines unwrapped."""
    deps = f"-DFOOTHILL_DEPS_DIR={ROOT}/build/deps"
    command = [TOOLS / "cmake", "-S", ROOT, "-B", folder / "build", deps, *options]
    return " ".join(subprocess.check_output(command, stderr=subprocess.STDOUT, text=True).split())


def test_an_old_nvcc_costs_a_warning_and_not_the_build(tmp_path):
    nvcc = tmp_path / "nvcc"
    nvcc.write_text("#!/bin/sh\necho 'Cuda compilation tools, release 11.5, V11.5.119'\n")
    nvcc.chmod(0o755)
    printed = configure(tmp_path, f"-DCMAKE_CUDA_COMPILER={nvcc}")
    assert "is not nvcc 12.4 or later" in printed
    assert "CUDA back end: OFF" in printed


@pytest.mark.exhaustive
@pytest.mark.skipif(not foothill.built_with_cuda(), reason="needs nvcc")
def test_so_does_a_toolkit_without_cublas(tmp_path):
    (tmp_path / "cublasLt.h").write_text("#error not installed\n")
    printed = configure(tmp_path, f"-DCMAKE_CXX_COMPILER=c++;-I{tmp_path}")  # searched first
    assert "lacks cuBLAS's headers" in printed
    assert "CUDA back end: OFF" in printed
