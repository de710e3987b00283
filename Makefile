# Everything is set up in .venv and build/, and nothing outside them. Wheels go to dist/.
PYTHON ?= python3
VENV ?= .venv
CUDA ?= ON
WERROR ?= ON
CONDA_CLIENT ?= micromamba
LINTERS := build/linters
CLANG_TIDY ?= $(LINTERS)/bin/clang-tidy
# Each version of clang-format breaks lines in its own way. tools/generate reads this too.
export CLANG_FORMAT ?= clang-format-14
JOBS ?= $(shell nproc)
OFFLINE_DEPS ?= build/offline-deps
OLDEST := $(abspath $(VENV))/oldest
CLIENTS := $(abspath $(VENV))/clients
BIN := $(abspath $(VENV))/bin
MACHINE_PATH := $(PATH)
export PATH := $(BIN):$(PATH)
export CMAKE_BUILD_PARALLEL_LEVEL ?= $(JOBS)
# uv compiles no bytecode, so Python must keep its own, or every `import torch` takes ten seconds.
unexport PYTHONDONTWRITEBYTECODE
export FOOTHILL_CACHE_DIR ?= $(CURDIR)/build/npu

CXX_FILES = $(wildcard $(shell git ls-files --cached --others --exclude-standard '*.c' '*.cc' '*.h' '*.cu' '*.cuh'))
DEPS := -DFOOTHILL_DEPS_DIR=$(CURDIR)/build/deps
UV_INSTALL := $(BIN)/uv pip install --quiet --python $(BIN)/python
PYTEST = $(BIN)/pytest --quiet --numprocesses=$(JOBS) --dist=worksteal --durations=15 $(PYTEST_FLAGS)

# One build, in build/dev, serves the C++ tests, the Python package and clang-tidy.
DEVELOP := -DFOOTHILL_TESTS=ON -DFOOTHILL_WERROR=$(WERROR) -DFOOTHILL_ACLNN=ON -DCMAKE_EXPORT_COMPILE_COMMANDS=ON
CPU_TESTS := -G Ninja -DFOOTHILL_TESTS=ON -DFOOTHILL_WERROR=$(WERROR) -DFOOTHILL_CUDA=OFF -DFOOTHILL_ONNXRUNTIME=OFF
# Clang, lightly optimised, with assertions, and with line numbers for the reports.
SANITIZED := $(CPU_TESTS) $(DEPS) -DCMAKE_CXX_COMPILER=clang++ -DCMAKE_CXX_FLAGS_RELEASE="-O1 -gline-tables-only"
ADDRESS := -fsanitize=address,undefined -fno-sanitize-recover=all
# Edges alone: the comparisons in the kernels are of counters, and tell the fuzzer nothing.
COVERAGE := -fsanitize=fuzzer-no-link -fno-sanitize-coverage=trace-cmp
FUZZ_SECONDS ?= 1800

# $(call install_editable,BUILD FOLDER,CMAKE OPTIONS). --verbose lets the build's progress through.
install_editable = $(BIN)/pip install --verbose --no-build-isolation --editable . -Cbuild-dir=$(1) \
  $(addprefix -Ccmake.args=,$(DEPS) -DFOOTHILL_CUDA=$(CUDA) $(2))
# $(call install_for_clients,BUILD FOLDER,CMAKE OPTIONS) puts the same build beside the clients.
install_for_clients = $(call install_editable,$(1),$(2)) --no-deps --ignore-installed --prefix $(CLIENTS)
# torch's rendezvous listens on every interface, so this gives a command a network of loopback alone.
ON_LOOPBACK := unshare --net --map-root-user sh -c 'ip link set lo up && exec "$$@"' -

.PHONY: demo install develop packages test test-all test-cpp test-python test-oldest test-oldest-torch
.PHONY: serve-demo test-clients test-gcc test-sanitizers test-aarch64 fuzz accuracy offline-deps gpu-check
.PHONY: bench bench-operators bench-serving
.PHONY: lint lint-quick lint-workflows mypy tidy generate docs format wheel wheels clean

demo: CUDA = OFF
demo: install
	$(BIN)/foothill demo

MODEL ?= HuggingFaceTB/SmolLM2-135M-Instruct
FORMAT ?= w8a8
PROMPT ?= Why is the sky blue?
serve-demo: CUDA = OFF
serve-demo: export DEMO_PROMPT = $(value PROMPT)
serve-demo: $(VENV)/build.stamp $(CLIENTS).stamp
	$(call install_for_clients,build/python)
	$(CLIENTS)/bin/python examples/quantize_model.py "$(MODEL)" build/$(FORMAT) --format $(FORMAT)
	$(CLIENTS)/bin/python -m foothill.npu $(if $(filter mxfp8,$(FORMAT)),--soc ascend950) $(NPU_FLAGS) \
	  examples/chat_vllm.py build/$(FORMAT) -- "$$DEMO_PROMPT"

install: $(VENV)/build.stamp
	$(call install_editable,build/python)

develop: $(VENV)/build.stamp
	$(call install_editable,build/dev,$(DEVELOP))

packages: $(VENV)/dev.stamp $(OLDEST).stamp $(CLIENTS).stamp

test: test-cpp test-python

# Every case of every check. Elsewhere the slow ones are sampled, and no model is downloaded.
test-all: PYTEST_FLAGS = -m ''
test-all: OLDEST_TESTS = tests/python $(addprefix --ignore=tests/python/,project npu/test_training.py)
test-all: TIDY_FLAGS = --each
test-all: lint test test-oldest test-clients test-gcc test-sanitizers test-aarch64

test-cpp: develop
	$(BIN)/ctest --test-dir build/dev --parallel $(JOBS) --output-on-failure --timeout 600

test-python: develop $(VENV)/dev.stamp
	$(BIN)/foothill npu build
	$(PYTEST)

# Some of the tests that lean on other libraries, with each at the lowest version that pyproject.toml allows.
OLDEST_TESTS = $(addprefix tests/python/,torch_tracing/test_mutation.py torch_tracing/test_tracers.py \
  npu/test_device.py npu/test_runtime.py npu/test_graphs.py npu/test_memory.py npu/operators \
  npu/test_processes.py::test_collectives_with_torchrun_inside contracts/test_torch_tensors.py \
  contracts/test_formats.py cli/test_dump_files.py onnx_models/test_nodes.py)
test-oldest test-oldest-torch: develop $(VENV)/dev.stamp $(OLDEST).stamp
	PYTHONPATH=$(OLDEST) $(BIN)/foothill npu build
	PYTHONPATH=$(OLDEST) $(PYTEST) $(OLDEST_TESTS)

test-clients: develop $(CLIENTS).stamp
	$(call install_for_clients,build/dev,$(DEVELOP))
	$(ON_LOOPBACK) $(CLIENTS)/bin/pytest --quiet --durations=15 $(PYTEST_FLAGS) tests/clients

# The library must also compile without a warning on a recent GCC.
test-gcc: $(VENV)/build.stamp build/gcc.stamp
	$(BIN)/cmake -S . -B build/new-gcc -G Ninja $(DEPS) -DFOOTHILL_WERROR=ON -DFOOTHILL_CUDA=OFF \
	  -DFOOTHILL_SKIP_TARGET=$(SKIP_TARGET) -DCMAKE_CXX_COMPILER=$(CURDIR)/build/gcc/bin/x86_64-conda-linux-gnu-g++
	$(BIN)/cmake --build build/new-gcc

# SKIP_TESTS, a GoogleTest pattern, shortens this and test-aarch64.
test-sanitizers: $(VENV)/build.stamp
	$(BIN)/cmake -S . -B build/address $(SANITIZED) -DCMAKE_CXX_FLAGS="$(ADDRESS)" -DFOOTHILL_SKIP_TARGET=$(SKIP_TARGET)
	$(BIN)/cmake --build build/address --target foothill_tests
	tests/cpp/in_shards.sh $(JOBS) build/address/tests/cpp/foothill_tests --gtest_filter='-$(SKIP_TESTS)'
	$(BIN)/cmake -S . -B build/thread $(SANITIZED) -DCMAKE_CXX_FLAGS=-fsanitize=thread
	$(BIN)/cmake --build build/thread --target foothill_pool_tests
	build/thread/tests/cpp/foothill_pool_tests --gtest_brief=1

# The kernels' tests under qemu-user, whose digest must be this machine's.
test-aarch64: develop offline-deps
	$(BIN)/cmake -S . -B build/aarch64 $(CPU_TESTS) --toolchain cmake/aarch64.cmake \
	  -DFOOTHILL_DEPS_DIR=$(abspath $(OFFLINE_DEPS))
	$(BIN)/cmake --build build/aarch64 --target foothill_tests
	tests/cpp/check_aarch64.sh build/dev build/aarch64 '$(SKIP_TESTS)'

fuzz: $(VENV)/build.stamp
	$(BIN)/cmake -S . -B build/fuzz $(SANITIZED) -DCMAKE_CXX_FLAGS="$(ADDRESS) $(COVERAGE)"
	$(BIN)/cmake --build build/fuzz --target foothill_fuzzer
	mkdir -p build/fuzz/corpus
	cd build/fuzz && tests/cpp/foothill_fuzzer corpus -max_len=512 -len_control=0 -timeout=30 -max_total_time=$(FUZZ_SECONDS)

accuracy: develop
	build/dev/tests/cpp/foothill_tests --gtest_also_run_disabled_tests --gtest_filter='Accuracy.*Every*'

bench: bench-operators
	$(MAKE) bench-serving

bench-operators: install $(VENV)/dev.stamp
	$(BIN)/python -m bench --chart build/performance.svg

# PyPI has llama.cpp as source, so it is built for this machine.
bench-serving: $(VENV)/build.stamp $(CLIENTS).stamp
	$(BIN)/uv pip install --quiet --python $(CLIENTS)/bin/python --group llama
	$(call install_for_clients,build/python)
	$(CLIENTS)/bin/python examples/quantize_model.py HuggingFaceTB/SmolLM2-135M-Instruct build/bench/w8a8
	$(ON_LOOPBACK) env HF_HUB_OFFLINE=1 $(CLIENTS)/bin/python -m foothill.npu -m bench.serving build/bench/w8a8

offline-deps: $(VENV)/build.stamp
	$(BIN)/cmake -S cmake/offline -B build/offline $(DEPS) -DDESTINATION=$(abspath $(OFFLINE_DEPS))

# Uses the machine's own Python and CMake, and installs nothing.
gpu-check:
	PATH="$(MACHINE_PATH)" tests/cuda/check.sh $(PYTHON) $(OFFLINE_DEPS) $(STEPS)

lint: lint-quick lint-workflows mypy tidy

lint-quick: $(VENV)/lint.stamp
	$(BIN)/python -m tools.generate --check
	@$(CLANG_FORMAT) --dry-run --Werror $(CXX_FILES)
	$(BIN)/ruff format --check
	$(BIN)/ruff check

lint-workflows: $(LINTERS).stamp
	PATH="$(LINTERS)/bin:$$PATH" actionlint .github/workflows/*.yml examples/ci/*.yml

mypy: $(VENV)/dev.stamp
	$(BIN)/mypy

tidy: develop $(VENV)/dev.stamp $(if $(filter $(LINTERS)/%,$(CLANG_TIDY)),$(LINTERS).stamp)
	$(BIN)/python .ci/tidy.py build/dev --program=$(CLANG_TIDY) $(TIDY_FLAGS)

# Writes all that follows from the operators' op.toml files.
generate: $(VENV)/lint.stamp
	$(BIN)/python -m tools.generate

# Writes the table of operators, from the built library, and the README's chart.
docs: develop $(VENV)/dev.stamp
	$(BIN)/python -m tools.docs

format: $(VENV)/lint.stamp
	@$(CLANG_FORMAT) -i $(CXX_FILES)
	$(BIN)/ruff format

# A source distribution, and from it a manylinux wheel for this Python and this machine's glibc.
# It needs only libraries that manylinux allows, so auditwheel has nothing to patch.
wheel: $(VENV)/release.stamp
	rm -rf build/wheel
	$(BIN)/python -m build --outdir build/wheel -Ccmake.define.FOOTHILL_CUDA=OFF -Ccmake.args=$(DEPS)
	$(BIN)/auditwheel repair --patcher none --wheel-dir dist build/wheel/*.whl
	cp build/wheel/*.tar.gz dist

# manylinux_2_28 wheels for every supported Python, built and audited in Docker.
wheels: $(VENV)/release.stamp
	$(BIN)/cibuildwheel --output-dir dist

$(BIN)/uv:
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet uv

# Installs one dependency group of pyproject.toml.
$(VENV)/%.stamp: pyproject.toml | $(BIN)/uv
	$(UV_INSTALL) --group $*
	touch $@

# Installs a list of conda-forge's programs: the linters, a recent GCC, or nvcc.
build/%.stamp: .ci/%.txt
	$(CONDA_CLIENT) create --yes --quiet --override-channels --channel conda-forge --prefix $(CURDIR)/build/$* --file $<
	touch $@

$(OLDEST).stamp: pyproject.toml | $(BIN)/uv
	$(UV_INSTALL) --target $(OLDEST) --resolution lowest-direct --only-binary :all: --all-extras -r pyproject.toml
	touch $@

# The variables keep vllm-ascend from building its kernels, which need CANN, and name a chip for it.
$(CLIENTS).stamp: private UV_INSTALL = $(BIN)/uv pip install --quiet --python $(CLIENTS)/bin/python
$(CLIENTS).stamp: pyproject.toml | $(BIN)/uv
	$(BIN)/uv venv --quiet --allow-existing --python $(BIN)/python $(CLIENTS)
	$(UV_INSTALL) --only-binary :all: --group clients
	COMPILE_CUSTOM_KERNELS=0 SOC_VERSION=ascend910b1 \
	  $(UV_INSTALL) --no-deps --no-build-isolation --no-binary vllm-ascend --group vllm
	touch $@

clean:
	rm -rf build
