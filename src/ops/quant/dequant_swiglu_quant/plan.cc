#include "ops/quant/dequant_swiglu_quant/plan.h"

namespace foothill::ops::dequant_swiglu_quant {
namespace {

constexpr int64_t kLongestResidentRow = 32768;
constexpr int64_t kCostPerOutput = 4;

Pairing pairing_of(const Call& call) {
  const Shape& x = call.shape(kX);
  const auto axis = static_cast<int>((call.attr<int64_t>(kActivateDim) + x.rank()) % x.rank());
  const bool neighbours = call.attr<int64_t>(kSwigluMode) == 1;
  const bool gate_first = neighbours || call.attr<bool>(kActivateLeft);
  const int64_t rows = x.without(-1).size();
  if (axis == x.rank() - 1) return {x[-1], rows, x[-1] / 2, neighbours, 0, gate_first};

  int64_t block = neighbours ? 1 : x[axis] / 2;
  for (int inner = axis + 1; inner < x.rank() - 1; ++inner) block *= x[inner];
  return {x[-1], rows / 2, x[-1], false, block, gate_first};
}

Activation activation_of(const Call& call) {
  using enum Activation::Kind;
  const auto mode = call.attr<int64_t>(kSwigluMode);
  return {mode == 0   ? kPlain
          : mode == 3 ? kCapped
                      : kClamped,
          call.attr<float>(kClampLimit), call.attr<float>(kGluAlpha), call.attr<float>(kGluBias)};
}

}  // namespace

std::string describe(const Pairing& pairing) {
  if (pairing.block > 0) return concat("rows apart: ", pairing.block);
  return pairing.interleaved ? "neighbouring columns" : "halves of a row";
}

GroupTable groups_of(const Call& call) {
  using enum GroupTable::Form;
  if (!call.has(kGroupIndex)) return {};
  const Tensor& table = call.input(kGroupIndex);
  return {table, table.rank() == 1 ? kCounts : call.on(kLike910B) ? kPairsUntilEmpty : kPairs};
}

Problem problem_of(const Call& call) {
  const GroupTable groups = groups_of(call);
  const bool dynamic = call.attr<QuantMode>(kQuantMode) == QuantMode::kDynamic;
  const bool per_column =
      call.has(kQuantScale) && call.input(kQuantScale).size() > std::max<int64_t>(groups.size, 1);
  return {.pairing = pairing_of(call),
          .activation = activation_of(call),
          .encoding = {call.attr<DType>(kDstType), call.attr<RoundMode>(kRoundMode),
                       /*via_bfloat16=*/true},
          .groups = groups,
          .dynamic = dynamic,
          .per_column = per_column,
          .zero_scale_is_one = call.on(kLike910B) && groups.size > 0 && !dynamic && !per_column};
}

Plan make_plan(const Call& call) {
  const Problem problem = problem_of(call);
  const int64_t width = problem.pairing.y_width;
  return {problem, width <= kLongestResidentRow ? width : kTile, batch_rows_of(2 * width),
          Split(problem.pairing.y_rows, kCostPerOutput * width, call.executor->num_threads())};
}

Notes explain_plan(const Call& call) {
  const Plan plan = make_plan(call);
  const Pairing& pairing = plan.problem.pairing;
  const bool twice = plan.problem.dynamic && plan.tile < pairing.y_width;
  return {{"traversal", twice ? "rows, each computed twice" : "rows"},
          {"pairing", describe(pairing)},
          {"gate", pairing.gate_first ? "first" : "second"},
          {"tile", describe_tile(plan.batch_rows, plan.tile)},
          {"work", describe(plan.split, "row")}};
}

}  // namespace foothill::ops::dequant_swiglu_quant
