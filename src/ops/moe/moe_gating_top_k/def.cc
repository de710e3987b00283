#include <cmath>

#include "cpu/dispatch.h"
#include "numerics/sum_order.h"
#include "ops/moe/moe_gating_top_k/plan.h"

namespace foothill {
FOOTHILL_CPU_KERNEL(moe_gating_top_k, run, const Call&)
}  // namespace foothill

namespace foothill::ops::moe_gating_top_k {
namespace {

using enum DType;

constexpr int64_t kMostExperts = kSumChunk;
// Each choice is a pass over the candidates, so this keeps the time in proportion to their number.
constexpr int64_t kMostChoices = 2048;

void require_within(const Call& call, int attr, int64_t most, std::string_view what) {
  const auto value = call.attr<int64_t>(attr);
  call.require(value >= 1 && value <= most, call.op.attrs[attr].name, "must be from 1 to ", most,
               what, ", got ", value);
}

// The chip pads each group to a multiple of 32 experts, and has room for 2048.
void check_for_910s(const Call& call, int64_t groups, int64_t size) {
  const std::string_view blamed = groups == 1 ? "x" : "group_count";
  call.require(size >= 2 && round_up(size, 32) * groups <= 2048, blamed,
               "must give groups of at least 2 experts on ", call.soc,
               ", and at most 2048 experts once each group is padded to a multiple of 32, got ",
               counted(groups, "group"), " of ", size);
}

void check_choices(const Call& call, int64_t experts) {
  const auto groups = call.attr<int64_t>(kGroupCount);
  require_within(call, kGroupCount, kMostChoices, "");
  require_within(call, kKGroup, groups, ", the number of groups");
  require_within(call, kK, kMostChoices, "");
  if (!is_known(experts)) return;

  const int64_t size = experts / groups;
  call.require(experts % groups == 0, "group_count", "must divide the ", experts, " experts, got ",
               groups);
  if (call.on(kAscend910s)) check_for_910s(call, groups, size);
  call.require(
      groups == 1 || size > 1 || call.attr<GroupRanking>(kGroupRanking) == GroupRanking::kMax,
      "group_ranking", "must be max for groups of one expert");
  require_within(call, kK, size * call.attr<int64_t>(kKGroup), ", the experts to choose from");
}

void infer(Call& call) {
  const Shape& x = call.shape(kX);
  call.require(x[1] != 0 && x[1] <= kMostExperts, "x", "must have from 1 to ", kMostExperts,
               " experts, got shape ", x);
  call.require_shape(kBias, {{x[1]}}, ", a value per expert");
  check_choices(call, x[1]);
  for (const int attr : {kEpsilon, kScale}) {
    call.require(std::isfinite(call.attr<float>(attr)), call.op.attrs[attr].name,
                 "must be finite in float32, got ", call.attr<double>(attr));
  }

  const Shape chosen = call.checked_shape("k", std::array{x[0], call.attr<int64_t>(kK)});
  call.yield(kY, chosen);
  call.yield(kExpertIdx, chosen);
  if (call.attr<bool>(kOutputScores)) call.yield(kScores, {x[0], x[1]});
}

Notes explain_cuda_plan(const Call& call) {
  const Problem problem(call);
  return {{"work", concat("a warp per token: ", text(warp_per_token(problem)))},
          {"launches", problem.drops_groups() ? "score, rank groups, choose" : "score, choose"}};
}

std::vector<DTypeRow> rows(DTypes other_biases) {
  const TypeVar T(kFloatTypes);
  return dtype_rows<Types>(
      {{.x = T, .bias = T | other_biases, .y = T, .expert_idx = kInt32, .scores = kFloat32}});
}

}  // namespace

Implementation implementation() {
  return {
      .rows = rows(kFloat32),
      .profiles = {{kAscend910s | Soc::kAscend950, rows({})}},
      .other_chips_unknown = true,
      .infer = infer,
      .explain_cpu = [](const Call& call) -> Notes {
        return {{"work", describe(split_of(call), "token")}};
      },
      .run_on_cpu = [](const Call& call) { cpu::moe_gating_top_k::run()(call); },
      .explain_cuda = explain_cuda_plan,
  };
}

}  // namespace foothill::ops::moe_gating_top_k
