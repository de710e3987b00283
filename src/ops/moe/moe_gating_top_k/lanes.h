#pragma once

#include "numerics/exp.h"
#include "numerics/ranking.h"
#include "ops/moe/moe_gating_top_k/plan.h"

FOOTHILL_BEGIN_TARGET
namespace moe_gating_top_k {

using ops::moe_gating_top_k::Problem;

// Returns the sigmoid from the accurate exp, since its errors could change which expert is chosen.
FOOTHILL_LANE F32 sigmoid_score(F32 x) { return 1.0f / (1.0f + exp(-x)); }

// Tracks the keys of the two best experts in a group.
struct BestTwo {
  I32 best;
  I32 second;

  FOOTHILL_LANE BestTwo with(I32 key) const {
    return {max(best, key), max(second, min(best, key))};
  }

  FOOTHILL_LANE I32 group_key(GroupRanking ranking) const {
    return ranking == GroupRanking::kMax ? best : rank_key(value_of(best) + value_of(second));
  }
};

// Returns the weight of a chosen expert. `total` is the sum of the chosen experts' scores.
FOOTHILL_LANE F32 weight_of(F32 score, float total, const Problem& problem) {
  return (problem.renormalizes ? score / (total + problem.epsilon) : score) * problem.scale;
}

}  // namespace moe_gating_top_k
FOOTHILL_END_TARGET
