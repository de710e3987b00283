# Everything is set up in .venv and build/, and nothing outside them.
PYTHON ?= python3
VENV ?= .venv
CUDA ?= ON
OFFLINE_DEPS ?= build/offline-deps
OLDEST_TORCH := $(abspath $(VENV))/torch-2.10
BIN := $(abspath $(VENV))/bin
MACHINE_PATH := $(PATH)
export PATH := $(BIN):$(PATH)

CXX_FILES = $(wildcard $(shell git ls-files --cached --others --exclude-standard '*.c' '*.cc' '*.h' '*.cu' '*.cuh'))
DEPS := -DFOOTHILL_DEPS_DIR=$(CURDIR)/build/deps

CPU_TESTS := -G Ninja -DFOOTHILL_TESTS=ON -DFOOTHILL_WERROR=ON -DFOOTHILL_CUDA=OFF -DFOOTHILL_ONNXRUNTIME=OFF
# Clang, lightly optimised, with line numbers for the reports.
SANITIZED := $(CPU_TESTS) $(DEPS) -DCMAKE_CXX_COMPILER=clang++ -DCMAKE_CXX_FLAGS_RELEASE="-O1 -gline-tables-only"
ADDRESS := -fsanitize=address,undefined -fno-sanitize-recover=all
# Edges alone: the comparisons in the kernels are of counters, and tell the fuzzer nothing.
COVERAGE := -fsanitize=fuzzer-no-link -fno-sanitize-coverage=trace-cmp
FUZZ_SECONDS ?= 1800

.PHONY: demo test test-cpp test-python test-oldest-torch test-sanitizers test-aarch64 fuzz accuracy
.PHONY: bench offline-deps gpu-check lint format install clean

demo: CUDA = OFF
demo: install
	$(BIN)/foothill demo

test: test-cpp test-python

test-cpp: $(VENV)/build.stamp
	$(BIN)/cmake -S . -B build/cpp -G Ninja $(DEPS) -DFOOTHILL_TESTS=ON -DFOOTHILL_WERROR=ON \
	  -DFOOTHILL_ACLNN=ON -DFOOTHILL_CUDA=$(CUDA) -DCMAKE_EXPORT_COMPILE_COMMANDS=ON
	$(BIN)/cmake --build build/cpp
	$(BIN)/ctest --test-dir build/cpp --parallel --output-on-failure --timeout 600

test-python: install $(VENV)/dev.stamp
	$(BIN)/pytest --quiet

test-oldest-torch: install $(VENV)/dev.stamp $(OLDEST_TORCH)
	PYTHONPATH=$(OLDEST_TORCH) $(BIN)/pytest --quiet \
	  tests/python/test_torch.py tests/python/test_compile.py tests/python/test_npu_*.py

test-sanitizers: $(VENV)/build.stamp
	$(BIN)/cmake -S . -B build/address $(SANITIZED) -DCMAKE_CXX_FLAGS="$(ADDRESS)"
	$(BIN)/cmake --build build/address --target foothill_tests
	build/address/tests/cpp/foothill_tests --gtest_brief=1
	$(BIN)/cmake -S . -B build/thread $(SANITIZED) -DCMAKE_CXX_FLAGS=-fsanitize=thread
	$(BIN)/cmake --build build/thread --target foothill_pool_tests
	build/thread/tests/cpp/foothill_pool_tests --gtest_brief=1

# The kernels' tests under qemu-user, whose digest must be this machine's.
test-aarch64: test-cpp offline-deps
	$(BIN)/cmake -S . -B build/aarch64 $(CPU_TESTS) --toolchain cmake/aarch64.cmake \
	  -DFOOTHILL_DEPS_DIR=$(abspath $(OFFLINE_DEPS))
	$(BIN)/cmake --build build/aarch64 --target foothill_tests
	tests/cpp/check_aarch64.sh build/cpp build/aarch64

fuzz: $(VENV)/build.stamp
	$(BIN)/cmake -S . -B build/fuzz $(SANITIZED) -DCMAKE_CXX_FLAGS="$(ADDRESS) $(COVERAGE)"
	$(BIN)/cmake --build build/fuzz --target foothill_fuzzer
	mkdir -p build/fuzz/corpus
	cd build/fuzz && tests/cpp/foothill_fuzzer corpus -max_len=512 -len_control=0 -timeout=30 -max_total_time=$(FUZZ_SECONDS)

accuracy: test-cpp
	build/cpp/tests/cpp/foothill_tests --gtest_also_run_disabled_tests --gtest_filter='Accuracy.*Every*'

bench: install $(VENV)/dev.stamp
	$(BIN)/python -m bench --chart build/performance.svg

offline-deps: $(VENV)/build.stamp
	$(BIN)/cmake -S cmake/offline -B build/offline $(DEPS) -DDESTINATION=$(abspath $(OFFLINE_DEPS))

# Uses the machine's own Python and CMake, and installs nothing.
gpu-check:
	PATH="$(MACHINE_PATH)" tests/cuda/check.sh $(PYTHON) $(OFFLINE_DEPS)

# clang-tidy reads the compilation databases that `make test` leaves.
lint: $(VENV)/dev.stamp
	clang-format --dry-run --Werror $(CXX_FILES)
	$(BIN)/ruff format --check
	$(BIN)/ruff check
	$(BIN)/mypy
	$(BIN)/python .ci/tidy.py build/cpp build/python

format: $(VENV)/dev.stamp
	clang-format -i $(CXX_FILES)
	$(BIN)/ruff format

install: $(VENV)/build.stamp
	@echo "Building Foothill. The first time takes a few minutes."
	$(BIN)/pip install --quiet --no-build-isolation --editable . -Cbuild-dir=build/python \
	  -Ccmake.args="$(DEPS);-DFOOTHILL_CUDA=$(CUDA);-DCMAKE_EXPORT_COMPILE_COMMANDS=ON"

$(VENV)/pyvenv.cfg:
	$(PYTHON) -m venv $(VENV)

# Installs one dependency group of pyproject.toml.
$(VENV)/%.stamp: pyproject.toml | $(VENV)/pyvenv.cfg
	$(BIN)/python -m pip install --quiet 'pip>=25.1'
	$(BIN)/python -m pip install --quiet --group $*
	touch $@

$(OLDEST_TORCH): | $(VENV)/dev.stamp
	$(BIN)/python -m pip install --quiet --no-warn-conflicts --target $@ 'torch==2.10.*'

clean:
	rm -rf build
