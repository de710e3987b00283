// Top-p adds probabilities as integers, called masses. Their sum is exact in any order, so the cut
// can be found without sorting.
#pragma once

#include "numerics/exp.h"
#include "numerics/ranking.h"

FOOTHILL_BEGIN_TARGET
namespace top_k_top_p {

// Returns a float whose whole part is a logit's mass. The row's largest has 2^40, so that a row of
// kMostLogits fits an int64. Whatever has any probability in float32 gets at least 1, so that a p
// of 1 keeps it.
FOOTHILL_LANE F32 mass_of(I32 key, float largest) {
  const F32 power = exp(value_of(key) - largest);
  return select(power > 0.0f, max(power * 0x1p40f, 1.0f), 0.0f);
}

// Returns the most mass that top-p may drop, which is less than the total whatever p is.
FOOTHILL_LANE std::int64_t droppable_mass(float p, std::int64_t total) {
  const double share = p > 0 ? std::max(1.0 - p, 0.0) : 1.0;
  return std::min(static_cast<std::int64_t>(share * static_cast<double>(total)), total - 1);
}

}  // namespace top_k_top_p
FOOTHILL_END_TARGET
