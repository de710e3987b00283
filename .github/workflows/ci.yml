# The make targets that .ci/run calls in turn, here each on a machine of its own.
name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  check:
    name: make ${{ matrix.target }}
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix:
        include:
          - {target: lint, packages: clang-format-14, nvcc: true}
          - {target: test, nvcc: true}
          - {target: test-oldest}
          - {target: test-clients}
          - {target: test-gcc}
          - {target: test-sanitizers, packages: clang libclang-rt-dev, werror: "OFF"}
          - {target: test-aarch64, packages: g++-aarch64-linux-gnu googletest qemu-user, werror: "OFF"}
    env:
      CXX: g++-12
      CUDAARCHS: "90"
      # Ubuntu's clang and cross compiler are newer than those of .ci/run, and may warn.
      WERROR: ${{ matrix.werror || 'ON' }}
    steps:
      - uses: actions/checkout@v6
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - uses: mamba-org/setup-micromamba@v3
        with:
          init-shell: none
      - name: Install system packages
        run: |
          sudo apt-get update
          sudo apt-get install --yes g++-12 iproute2 libgtest-dev ${{ matrix.packages }}
      - name: Install nvcc, so that the CUDA kernels are compiled and emulated
        if: matrix.nvcc
        run: |
          make build/cuda.stamp
          echo "$PWD/build/cuda/bin" >> "$GITHUB_PATH"
      - name: Let the tests of several ranks make a network namespace
        run: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
      - run: make ${{ matrix.target }}
