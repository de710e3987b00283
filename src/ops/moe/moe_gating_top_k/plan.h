#pragma once

#include "cpu/split.h"
#include "cuda/grid.h"
#include "ops/moe/moe_gating_top_k/signature.h"

namespace foothill::ops::moe_gating_top_k {

struct Problem {
  explicit Problem(const Call& call)
      : tokens(call.shape(kX)[0]),
        experts(static_cast<int>(call.shape(kX)[1])),
        k(static_cast<int>(call.attr<int64_t>(kK))),
        groups(static_cast<int>(call.attr<int64_t>(kGroupCount))),
        kept_groups(static_cast<int>(call.attr<int64_t>(kKGroup))),
        group_size(experts / groups),
        scoring(call.attr<Scoring>(kScoring)),
        group_ranking(call.attr<GroupRanking>(kGroupRanking)),
        renormalizes(call.attr<bool>(kRenormalize)),
        epsilon(call.attr<float>(kEpsilon)),
        scale(call.attr<float>(kScale)) {}

  constexpr bool drops_groups() const { return kept_groups < groups; }

  int64_t tokens;
  int experts;
  int k;
  int groups;
  int kept_groups;
  int group_size;
  Scoring scoring;
  GroupRanking group_ranking;
  bool renormalizes;
  float epsilon;
  float scale;
};

// Scoring a token costs a few passes over its experts, and each choice costs a quick one.
inline Split split_of(const Call& call) {
  const Problem problem(call);
  const int64_t cost = int64_t{problem.experts + 64} * (8 + problem.k) / 2;
  return {problem.tokens, cost, call.executor->num_threads()};
}

inline cuda::Grid warp_per_token(const Problem& problem) {
  return cuda::Grid::of_threads(problem.tokens * cuda::kWarp);
}

}  // namespace foothill::ops::moe_gating_top_k
