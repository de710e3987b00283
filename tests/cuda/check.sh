#!/usr/bin/env bash
# `make gpu-check`: builds, checks and times Foothill on a GPU, without a network.
# Usage: check.sh PYTHON FOLDER-OF-DEPENDENCIES [STEP...]
set -euo pipefail
cd "$(dirname "$0")/../.."

refuse() { echo "gpu-check: $*" >&2 && exit 1; }

# Time on a GPU is scarce, so the steps that tell the most come first.
all_steps=(bits runtime pytorch experts benchmark memcheck racecheck)
steps=("${@:3}")
[ ${#steps[@]} -gt 0 ] || steps=("${all_steps[@]}")
for step in "${steps[@]}"; do
  [[ " ${all_steps[*]} " == *" $step "* ]] || refuse "STEPS must be among ${all_steps[*]}, got $step"
done

python=$("$1" -c 'import sys; print(sys.executable)')
deps=$(realpath -m "$2")
build=$PWD/build/gpu
tests=$build/tests/cuda/foothill_gpu_tests

[ -d "$deps/googletest" ] || refuse "$deps is not a folder that 'make offline-deps' prepared"
hash cmake ninja nvcc || refuse "cmake, ninja and nvcc must be on PATH"
"$python" -c 'import hypothesis, ml_dtypes, nanobind, numpy, pytest, torch; torch.zeros(1, device="cuda")' ||
  refuse "$python needs hypothesis, ml_dtypes, nanobind, numpy, pytest, and a torch that finds a GPU"

cmake -S . -B "$build" -G Ninja -DCMAKE_CUDA_ARCHITECTURES=native -DFOOTHILL_DEPS_DIR="$deps" \
  -DFOOTHILL_PYTHON=ON -DFOOTHILL_TESTS=ON -DFOOTHILL_ONNXRUNTIME=OFF \
  -DPython_EXECUTABLE="$python" -Dnanobind_DIR="$("$python" -m nanobind --cmake_dir)"
cmake --build "$build" --target _native foothill_gpu_tests
cmake --install "$build" --component python --prefix "$build/site"
cp -r python/foothill python/foothill_autoload "$build/site"
echo "== build: $SECONDS s"

export PYTHONPATH=$build/site FOOTHILL_REQUIRE_GPU=1
"$python" -c 'import foothill._native as m; print(m.__file__)' | grep -qF "$PYTHONPATH/" ||
  refuse "$python has an editable Foothill, which would be checked in place of this build"
# The only cuBLASLt may be that of the wheel which torch depends on.
packages=$("$python" -c 'import pathlib, torch; print(pathlib.Path(torch.__file__).parents[1])')
for library in "$packages"/nvidia/*/lib/libcublasLt.so.*; do
  [ -f "$library" ] && export LD_LIBRARY_PATH=${LD_LIBRARY_PATH:+$LD_LIBRARY_PATH:}${library%/*}
done

run() {
  local limited=(timeout 240) gtest=("$tests" --gtest_brief=1)
  local sanitize=(compute-sanitizer --error-exitcode 1 --kernel-name kns=foothill --tool)
  case $1 in
    bits) "${limited[@]}" "${gtest[@]}" --gtest_filter='-Gpu.*:*Captured*' ;;
    runtime) "${limited[@]}" "${gtest[@]}" --gtest_filter='Gpu.*:*Captured*' ;;
    pytorch) "${limited[@]}" "$python" tests/cuda/test_pytorch.py ;;
    experts) "${limited[@]}" "$python" -m foothill.npu --device cuda examples/moe_layer.py ;;
    benchmark) "${limited[@]}" "$python" -m bench --device cuda --check ;;
    memcheck) "${limited[@]}" "${sanitize[@]}" memcheck "${gtest[@]}" --gtest_filter='-*CudaErrors*' ;;
    racecheck) "${limited[@]}" "${sanitize[@]}" racecheck "${gtest[@]}" --gtest_filter='*EveryPlan*' ;;
  esac
}

# One failure does not hide the steps after it.
failed=()
for step in "${steps[@]}"; do
  start=$SECONDS verdict=passed
  run "$step" || { verdict=FAILED && failed+=("$step"); }
  echo "== $step: $verdict in $((SECONDS - start)) s"
done
[ ${#failed[@]} -eq 0 ] || refuse "these steps failed: ${failed[*]}"
