#!/usr/bin/env bash
# `make test-aarch64`: runs the tests under qemu-user, and compares digests with this machine's.
# Usage: check_aarch64.sh NATIVE-BUILD CROSS-BUILD [TESTS-TO-SKIP]
set -euo pipefail

qemu=(qemu-aarch64 -L /usr/aarch64-linux-gnu)
tests=tests/cpp/foothill_tests
same_bits=SameBits.OnEveryInstructionSet
expected=$("$1/$tests" --gtest_filter=$same_bits | grep '^digest ')

same_digest() {
  found=$("${qemu[@]}" -cpu "$2" "$1/$tests" --gtest_filter=$same_bits | grep '^digest ')
  echo "$2: $found; here: $expected"
  [ "$found" = "$expected" ]
}

same_digest "$2" neoverse-n1 &  # with the dot product
with_dot_product=$!
same_digest "$2" cortex-a72  # and without
wait $with_dot_product

"$(dirname "$0")/in_shards.sh" "$(nproc)" "${qemu[@]}" -cpu neoverse-n1 "$2/$tests" \
  --gtest_filter="-*DeathTest*:$same_bits:${3:-}"
