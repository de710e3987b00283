// The one order in which float32 terms are summed, on every vector width and on a GPU.
//
//   1. The terms are cut into chunks of kSumChunk.
//   2. In a chunk, term i is added to partial[i % kPartialSums], in increasing i and starting from
//      +0. A term that is a product is added by a fused multiply-add.
//   3. For w = kPartialSums / 2, ..., 2, 1: partial[j] += partial[j + w], for each j below w.
//   4. The chunks' sums, each its partial[0], are added in order, starting from +0.
//
// The partial sums are a whole number of vectors on any CPU, and on a GPU eight consecutive ones
// for each lane of a warp. A term meets at most 264 roundings in its chunk, so a sum of terms of
// one sign has a relative error below (264 + chunks) * 2^-24. cpu/sum.h and cuda/sum.cuh follow
// this.
//
// A sum down the columns of a matrix, such as the gradient of a weight, has an order of its own.
// The rows are cut into blocks of kRowsPerSum. A block's terms are added in order, starting from
// +0, and then so are the blocks' sums.
#pragma once

#include <cstdint>

namespace foothill {

inline constexpr std::int64_t kPartialSums = 256;
inline constexpr std::int64_t kSumChunk = 256 * kPartialSums;
inline constexpr std::int64_t kRowsPerSum = 64;

}  // namespace foothill
