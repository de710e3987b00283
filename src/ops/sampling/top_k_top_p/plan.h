#pragma once

#include "cpu/split.h"
#include "cuda/grid.h"
#include "ops/sampling/top_k_top_p/signature.h"

namespace foothill::ops::top_k_top_p {

inline constexpr int64_t kMostLogits = 1 << 22;

inline Split split_of(const Call& call) {
  const Shape& shape = call.shape(kLogits);
  return {shape[0], shape[1] == 0 ? 0 : 4 * shape[1] + 256, call.executor->num_threads()};
}

// On a GPU each thread has an int64 bin for every digit in shared memory, and the block has one
// more set for their totals. An odd pitch spreads the threads' bins over the banks.
inline constexpr int kThreads = cuda::kUsualBlock;
inline constexpr int kDigitBits = 4;
inline constexpr int kDigits = 1 << kDigitBits;
inline constexpr int kBinPitch = kDigits + 1;

inline cuda::Grid block_per_row(const Call& call) {
  const int64_t rows = call.input(kLogits).size() == 0 ? 0 : call.shape(kLogits)[0];
  return {rows, kThreads, 2 * (kDigits + kThreads * kBinPitch)};
}

}  // namespace foothill::ops::top_k_top_p
