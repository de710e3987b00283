#!/usr/bin/env bash
# Runs a GoogleTest program as several processes, each with a share of its tests.
# Usage: in_shards.sh COUNT COMMAND...
set -euo pipefail

seq 0 $(($1 - 1)) | GTEST_TOTAL_SHARDS=$1 xargs -P "$1" -I{} env GTEST_SHARD_INDEX={} "${@:2}" --gtest_brief=1
