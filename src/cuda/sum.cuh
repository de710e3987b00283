// Float sums on a GPU, in the order of numerics/sum_order.h.
#pragma once

#include "cuda/vec.cuh"
#include "cuda/warp.cuh"
#include "numerics/sum_order.h"

namespace foothill::cuda {

inline constexpr int kSumsPerLane = kPartialSums / kWarp;

using LaneSums = Vec<float, kSumsPerLane>;

// Returns the sum of n terms to every lane of a warp, all of which must call it.
// accumulate(first, extent, sums) must return `sums` plus the terms from `first` on.
template <class Extent, class Accumulate>
FOOTHILL_LANE float sum_by_warp(int64_t n, const Accumulate& accumulate) {
  float total = 0;
  for (int64_t chunk = 0; chunk < n; chunk += kSumChunk) {
    const int64_t end = std::min(chunk + kSumChunk, n);
    LaneSums sums{};
    for (int64_t first = chunk + lane_in_warp() * kSumsPerLane; first < end;
         first += kPartialSums) {
      const Extent extent(end - first);
      const LaneSums grown = accumulate(first, extent, sums);
      unrolled<kSumsPerLane>([&](int i) { sums[i] = extent.has(i) ? grown[i] : sums[i]; });
    }
    for (int lanes = kWarp / 2; lanes >= 1; lanes /= 2) {
      sums = map(sums, [=](float sum) {
        return sum + as_float(__shfl_xor_sync(kWholeWarp, as_int(sum), lanes));
      });
    }
    static_assert(kSumsPerLane == 8);
    const auto fours = make_vec<4>([&](int i) { return sums[i] + sums[i + 4]; });
    total = total + ((fours[0] + fours[2]) + (fours[1] + fours[3]));
  }
  return total;
}

}  // namespace foothill::cuda
