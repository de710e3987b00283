// Float sums on a CPU, in the order of numerics/sum_order.h.
#pragma once

#include "cpu/vectors.h"
#include "numerics/sum_order.h"

FOOTHILL_BEGIN_TARGET

// Adds up the partial sums, in place. `used` of them, a power of two, have terms.
FOOTHILL_LANE float fold_partial_sums(float* partial, int64_t used) {
  for (int64_t width = used / 2; width >= kLanes; width /= 2) {
    for (int64_t j = 0; j < width; j += kLanes) {
      store(partial + j, load(partial + j, Full()) + load(partial + j + width, Full()), Full());
    }
  }
  for (int64_t width = kLanes / 2; width >= 1; width /= 2) {
    for (int64_t j = 0; j < width; ++j) partial[j] += partial[j + width];
  }
  return partial[0];
}

// Returns the sum of one chunk of n terms. accumulate(i, count, sums) must return `sums` plus the
// vector of terms that starts at term i. It is called once for each vector, in order.
template <class Accumulate>
FOOTHILL_LOOP float sum_of_chunk(int64_t n, Accumulate accumulate) {
  // Partial sums that get no term would add +0, which changes nothing, so they are left out.
  const auto used =
      static_cast<int64_t>(std::bit_ceil<std::uint64_t>(std::clamp(n, kLanes, kPartialSums)));
  alignas(kCacheLine) float storage[kPartialSums];
  float* const partial = storage;
  for (int64_t j = 0; j < used; j += kLanes) store(partial + j, F32(0.0f), Full());
  for_each_periodic(n, kPartialSums, [=](int64_t i, int64_t j, auto count) {
    store(partial + j, accumulate(i, count, load(partial + j, Full())), count);
  });
  return fold_partial_sums(partial, used);
}

// Returns what sum_of_chunk does for the squares of n values, faster: it takes the partial sums a
// strip at a time, which stays in registers.
template <class T>
FOOTHILL_LOOP float sum_of_squares(const T* values, int64_t n) {
  const auto plus_squares = [=](int64_t i, auto count, F32 sums) {
    const F32 v = load(values + i, count);
    return fma(v, v, sums);
  };
  if (n < kPartialSums) return sum_of_chunk(n, plus_squares);
  constexpr int kStrip = 8;  // vectors
  const int64_t whole = n - n % kPartialSums;
  alignas(kCacheLine) float storage[kPartialSums];
  float* const partial = storage;
  for (int64_t j = 0; j < kPartialSums; j += kStrip * kLanes) {
    F32 sums[kStrip];
    unrolled<kStrip>([&](int k) { sums[k] = 0.0f; });
    for (int64_t i = j; i < whole; i += kPartialSums) {
      unrolled<kStrip>([&](int k) { sums[k] = plus_squares(i + k * kLanes, Full(), sums[k]); });
    }
    unrolled<kStrip>([&](int k) { store(partial + j + k * kLanes, sums[k], Full()); });
  }
  for_each_vector(n - whole, [=](int64_t j, auto count) {
    store(partial + j, plus_squares(whole + j, count, load(partial + j, Full())), count);
  });
  return fold_partial_sums(partial, kPartialSums);
}

FOOTHILL_END_TARGET
