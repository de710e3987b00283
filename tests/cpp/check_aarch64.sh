#!/usr/bin/env bash
# `make test-aarch64`: runs the tests under qemu-user, and compares digests with this machine's.
# Usage: check_aarch64.sh NATIVE-BUILD CROSS-BUILD
set -euo pipefail

native() { "$1/tests/cpp/foothill_tests" --gtest_brief=1 "${@:2}"; }
emulated() {
  qemu-aarch64 -cpu "$2" -L /usr/aarch64-linux-gnu "$1/tests/cpp/foothill_tests" --gtest_brief=1 "${@:3}"
}

emulated "$2" neoverse-n1 --gtest_filter='-*DeathTest*'

same_bits=--gtest_filter=SameBits.OnEveryInstructionSet
expected=$(native "$1" $same_bits | grep '^digest ')
for cpu in neoverse-n1 cortex-a72; do  # with the dot product, and without
  found=$(emulated "$2" $cpu $same_bits | grep '^digest ')
  echo "$cpu: $found; here: $expected"
  [ "$found" = "$expected" ]
done
