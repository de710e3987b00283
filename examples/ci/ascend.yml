name: Ascend tests

on: [push, pull_request]

jobs:
  test:
    runs-on: ubuntu-24.04
    strategy:
      fail-fast: false
      matrix:
        soc: [ascend910b, ascend950]
    env:
      # Set this repository variable to git+URL@COMMIT#egg=foothill, or to a wheel's path or URL.
      FOOTHILL: ${{ vars.FOOTHILL }}
      FOOTHILL_CACHE_DIR: ${{ github.workspace }}/.foothill
    steps:
      - uses: actions/checkout@v6
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - uses: actions/cache@v5
        with:
          path: |
            .foothill
            ~/.cache/pip/wheels
          key: foothill-${{ vars.FOOTHILL }}-torch2.10.0-python3.12
      - run: pip install "$FOOTHILL" torch==2.10.0 pytest
      - run: foothill npu build
      - run: pytest --npu-soc=${{ matrix.soc }} --npu-strict --npu-poison
