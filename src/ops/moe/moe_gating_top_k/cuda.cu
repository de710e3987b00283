// One launch scores the experts, one ranks their groups if some are to be dropped, and one chooses.
// Choosing changes no memory: each round finds the best candidate that ranks below the last one.
#include "cuda/sum.cuh"
#include "ops/moe/moe_gating_top_k/lanes.h"

namespace foothill::ops::moe_gating_top_k {
namespace {

using namespace cuda;
using namespace cuda::moe_gating_top_k;

// A rank orders candidates by their keys, and those that tie by falling index.
using Rank = int64_t;

constexpr Rank kAboveAll = std::numeric_limits<Rank>::max();
constexpr Rank kBelowAll = std::numeric_limits<Rank>::min();

FOOTHILL_LANE Rank rank_of(int32_t key, int index) {
  return Rank{key} << 32 | (kHighestKey - index);
}
FOOTHILL_LANE int index_of(Rank rank) { return kHighestKey - static_cast<int32_t>(rank); }

// Returns the highest of rank(0) ... rank(count - 1) that lies below `limit`, to every lane.
template <class Ranking>
FOOTHILL_LANE Rank best_below(Rank limit, int count, const Ranking& rank) {
  Rank best = kBelowAll;
  for (int i = lane_in_warp(); i < count; i += kWarp) {
    const Rank candidate = rank(i);
    if (candidate < limit && candidate > best) best = candidate;
  }
  for (int lanes = kWarp / 2; lanes >= 1; lanes /= 2) {
    best = std::max<Rank>(best, __shfl_xor_sync(kWholeWarp, best, lanes));
  }
  return best;
}

// Holds the dense [T, E] scores, and the bias by which they are ranked.
struct Scores {
  float* values;
  int experts;
  Rows bias;

  FOOTHILL_LANE float& at(int64_t token, int expert) const {
    return values[token * experts + expert];
  }
  FOOTHILL_LANE int32_t key(int64_t token, int expert) const {
    return rank_key(at(token, expert) + (bias ? load_float(bias.data, bias.dtype, expert) : 0));
  }
};

struct ScoreExperts {
  Problem problem;
  Rows x;
  Scores scores;

  __device__ void operator()() const {
    const int64_t token = thread_in_grid() / kWarp;
    if (token >= problem.tokens) return;
    const auto logit = [&](int expert) { return load_float(x[token], x.dtype, expert); };
    const auto write = [&](const auto& score) {
      for (int expert = lane_in_warp(); expert < problem.experts; expert += kWarp) {
        scores.at(token, expert) = score(logit(expert));
      }
    };
    if (problem.scoring == Scoring::kSigmoid)
      return write([](float v) { return sigmoid_score(v); });

    const float largest = logit(index_of(best_below(kAboveAll, problem.experts, [&](int expert) {
      return rank_of(rank_key(logit(expert)), expert);
    })));
    const float total = sum_by_warp<Partial>(
        problem.experts, [&](int64_t first, Partial extent, const LaneSums& sums) {
          const auto v = load_floats<kSumsPerLane>(x[token], x.dtype, first, extent);
          return make_vec<kSumsPerLane>([&](int i) { return sums[i] + cuda::exp(v[i] - largest); });
        });
    write([=](float v) { return cuda::exp(v - largest) / total; });
  }
};

struct RankGroups {
  Problem problem;
  Scores scores;
  int32_t* group_keys;  // [T, groups]

  __device__ void operator()() const {
    const int64_t token = thread_in_grid() / kWarp;
    if (token >= problem.tokens) return;
    for (int group = lane_in_warp(); group < problem.groups; group += kWarp) {
      BestTwo two{kLowestKey, kLowestKey};
      for (int i = 0; i < problem.group_size; ++i) {
        two = two.with(scores.key(token, group * problem.group_size + i));
      }
      group_keys[token * problem.groups + group] = two.group_key(problem.group_ranking);
    }
  }
};

struct ChooseExperts {
  Problem problem;
  Scores scores;
  const int32_t* group_keys;  // null if every group is kept
  Rows y;
  int32_t* expert_idx;

  __device__ void operator()() const {
    const int64_t token = thread_in_grid() / kWarp;
    if (token >= problem.tokens) return;
    const auto group_rank = [&](int group) {
      return rank_of(group_keys[token * problem.groups + group], group);
    };
    Rank last_group = kAboveAll;
    for (int kept = 0; group_keys != nullptr && kept < problem.kept_groups; ++kept) {
      last_group = best_below(last_group, problem.groups, group_rank);
    }
    const auto expert_rank = [&](int expert) {
      const bool is_kept =
          group_keys == nullptr || group_rank(expert / problem.group_size) >= last_group;
      return is_kept ? rank_of(scores.key(token, expert), expert) : kBelowAll;
    };

    // The lane that writes a choice is the one that reads it back.
    int32_t* chosen = expert_idx + token * problem.k;
    Rank last = kAboveAll;
    float total = 0;
    for (int j = 0; j < problem.k; ++j) {
      last = best_below(last, problem.experts, expert_rank);
      total = total + scores.at(token, index_of(last));
      if (j % kWarp == lane_in_warp()) chosen[j] = index_of(last);
    }
    for (int j = lane_in_warp(); j < problem.k; j += kWarp) {
      const float weight = weight_of(scores.at(token, chosen[j]), total, problem);
      store_floats(y[token], y.dtype, j, Vec<float, 1>{weight}, Partial(1));
    }
  }
};

}  // namespace

void run_on_cuda(const Call& call, cuda::Queue& queue) {
  const Problem problem(call);
  const Grid grid = warp_per_token(problem);
  const Tensor all = call.attr<bool>(kOutputScores)
                         ? queue.write(call.output(kScores))
                         : queue.scratch(DType::kFloat32, call.shape(kX));
  const Scores scores{all.data<float>(), problem.experts,
                      queue.rows(call, kBias, Regularity::kDense)};
  launch(queue, grid, ScoreExperts{problem, queue.rows(call, kX), scores});

  int32_t* group_keys = nullptr;
  if (problem.drops_groups()) {
    group_keys = queue.scratch(DType::kInt32, {problem.tokens, problem.groups}).data<int32_t>();
    launch(queue, grid, RankGroups{problem, scores, group_keys});
  }
  launch(queue, grid,
         ChooseExperts{problem, scores, group_keys,
                       Rows(queue.write(call.output(kY), Regularity::kRows)),
                       queue.write(call.output(kExpertIdx)).data<int32_t>()});
}

}  // namespace foothill::ops::moe_gating_top_k
