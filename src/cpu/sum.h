// Float sums on a CPU, in the order of numerics/sum_order.h.
#pragma once

#include "cpu/vectors.h"
#include "numerics/sum_order.h"

FOOTHILL_BEGIN_TARGET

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

FOOTHILL_END_TARGET
