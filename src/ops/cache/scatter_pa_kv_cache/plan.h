#pragma once

#include "cpu/split.h"
#include "cuda/layout.h"
#include "ops/cache/scatter_pa_kv_cache/signature.h"

namespace foothill::ops::scatter_pa_kv_cache {

// Holds the positions of the keys and their cache, or of the values and theirs.
struct Side {
  Input tokens;
  Input cache;
};

inline constexpr std::array kSides{Side{kKey, kKeyCache}, Side{kValue, kValueCache}};

inline bool is_nz(const Call& call) { return call.attr<CacheMode>(kCacheMode) == CacheMode::kNz; }

// Returns P, the number of tokens in a block.
inline int64_t block_size_of(const Call& call) {
  return call.shape(kKeyCache)[is_nz(call) ? -2 : 1];
}

// In row-major order either kind of cache is [blocks, runs, P, run], and a token is [runs, run]. A
// plain cache has one run, of all the heads.
struct Paging {
  Paging(const Call& call, const Side& side)
      : width(call.shape(side.tokens).without(0).size()),
        run(is_nz(call) ? call.shape(side.cache)[-1] : width),
        block_size(block_size_of(call)),
        slots(call.shape(kKeyCache)[0] * block_size) {}

  // Returns the row-major index in the cache at which the run that starts at `column` of a token
  // goes.
  constexpr int64_t index_of(int64_t block, int64_t position, int64_t column) const {
    return (block * width + column) * block_size + position * run;
  }

  int64_t width;  // of a token, in elements
  int64_t run;
  int64_t block_size;
  int64_t slots;
};

// On a CPU a task takes the slots that are in its range modulo the number of tokens. So one task
// sees every token of a slot that is repeated, and in order.
inline Split split_of(const Call& call) {
  const int64_t width = Paging(call, kSides[0]).width + Paging(call, kSides[1]).width;
  return {call.shape(kKey)[0], ceil_div(width, 2), call.executor->num_threads()};
}

// Says whether a GPU can move the side's elements 16 bytes at a time.
inline bool moves_vectors(const Call& call, const Side& side) {
  return std::ranges::all_of(std::array{side.tokens, side.cache}, [&](Input input) {
    const Tensor& tensor = call.input(input);
    return tensor.stride(-1) == 1 && cuda::has(cuda::Regularity::kRuns, tensor) &&
           cuda::is_aligned(tensor) &&
           tensor.shape()[-1] * tensor.item_size() % cuda::kWidestAccess == 0;
  });
}

void run_on_cpu(const Call& call);

}  // namespace foothill::ops::scatter_pa_kv_cache
