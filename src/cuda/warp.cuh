#pragma once

#include "cuda/launch.cuh"

namespace foothill::cuda {

FOOTHILL_LANE int lane_in_warp() { return thread_in_block() % kWarp; }

// Counts the lanes in the mask `lanes` that come before this one.
FOOTHILL_LANE int count_earlier(unsigned lanes) {
  return __popc(lanes & ~(kWholeWarp << lane_in_warp()));
}

// Returns the sum of `value` over this lane and those before it in the warp.
template <class T>
FOOTHILL_LANE T running_total(T value) {
  for (int distance = 1; distance < kWarp; distance *= 2) {
    const T earlier = __shfl_up_sync(kWholeWarp, value, distance);
    if (lane_in_warp() >= distance) value += earlier;
  }
  return value;
}

}  // namespace foothill::cuda
