#!/usr/bin/env bash
# `make gpu-check`: builds, checks and times Foothill on a GPU, without a network.
# Usage: check.sh PYTHON FOLDER-OF-DEPENDENCIES
set -euo pipefail
cd "$(dirname "$0")/../.."

python=$("$1" -c 'import sys; print(sys.executable)')
deps=$(realpath -m "$2")
build=$PWD/build/gpu
tests=$build/tests/cuda/foothill_gpu_tests

refuse() { echo "gpu-check: $*" >&2 && exit 1; }
[ -d "$deps/googletest" ] || refuse "$deps is not a folder that 'make offline-deps' prepared"
hash cmake nvcc || refuse "cmake and nvcc must be on PATH"
"$python" -c 'import hypothesis, ml_dtypes, nanobind, numpy, pytest, torch; torch.zeros(1, device="cuda")' ||
  refuse "$python needs hypothesis, ml_dtypes, nanobind, numpy, pytest, and a torch that finds a GPU"

build() {
  cmake -S . -B "$build" -DFOOTHILL_DEPS_DIR="$deps" -DFOOTHILL_PYTHON=ON -DFOOTHILL_TESTS=ON \
    -DFOOTHILL_ONNXRUNTIME=OFF \
    -DPython_EXECUTABLE="$python" -Dnanobind_DIR="$("$python" -m nanobind --cmake_dir)"
  cmake --build "$build" --parallel "$(nproc)" --target _native foothill_gpu_tests
  cmake --install "$build" --component python --prefix "$build/site"
  cp -r python/foothill "$build/site"
}

sanitize=(compute-sanitizer --error-exitcode 1 --kernel-name kns=foothill --tool)

# Time on a GPU is dear, so one failure does not hide the steps after it.
summary=()
status=0
step() {
  local name=$1 start=$SECONDS verdict=passed
  echo "== $name"
  timeout 240 "${@:2}" || { verdict=FAILED status=1; }
  summary+=("$name: $verdict in $((SECONDS - start)) s")
}

build
summary+=("build: $SECONDS s")
export PYTHONPATH=$build/site FOOTHILL_REQUIRE_GPU=1
"$python" -c 'import foothill._native as m; print(m.__file__)' | grep -qF "$PYTHONPATH/" ||
  refuse "$python has an editable Foothill, which would be checked in place of this build"
step "the CPU's bits, and graphs" "$tests" --gtest_brief=1
step "PyTorch" "$python" tests/cuda/test_pytorch.py
step "memcheck" "${sanitize[@]}" memcheck "$tests" --gtest_brief=1 --gtest_filter='-*CudaErrors*'
step "racecheck" "${sanitize[@]}" racecheck "$tests" --gtest_brief=1 --gtest_filter='*EveryPlan*'
step "benchmark" "$python" -m bench --device cuda
printf '%s\n' "== Summary" "${summary[@]}"
exit $status
