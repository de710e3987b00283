#include "ops/layout/la_preprocess/plan.h"

namespace foothill::ops::la_preprocess {
namespace {

// A block writes about this many consecutive elements of each head. With tens of heads, two blocks
// fit in the second-level cache.
constexpr int64_t kPiece = 2048;

Plan::Part plan_part(const Call& call, int input) {
  const Transpose t = transpose_of(call, input);
  if (call.output(input).size() == 0) return {t, 1, 0};
  const int64_t block = std::min(t.padded, ceil_div(kPiece, t.depth));
  return {t, block, t.batch * ceil_div(t.padded, block)};
}

}  // namespace

Transpose transpose_of(const Call& call, int input) {
  const Shape& in = call.shape(input);
  return {in[0], in[1], in[2], in[3], call.output(input).shape()[2]};
}

Plan make_plan(const Call& call) {
  Plan plan{{plan_part(call, kQuery), plan_part(call, kKey), plan_part(call, kValue)}, {}};
  int64_t blocks = 0;
  int64_t elements = 0;
  for (const int input : {kQuery, kKey, kValue}) {
    blocks += plan.parts[input].blocks;
    elements += call.output(input).size();
  }
  if (blocks > 0) plan.split = Split(blocks, elements / blocks, call.executor->num_threads());
  return plan;
}

Notes explain_plan(const Call& call) {
  const Plan plan = make_plan(call);
  Notes notes;
  for (const int input : {kQuery, kKey, kValue}) {
    const Plan::Part& part = plan.parts[input];
    notes.emplace_back(call.name(input),
                       concat(counted(part.blocks, "block"), ", ", part.block, " tokens each"));
  }
  notes.emplace_back("work", describe(plan.split, "block"));
  return notes;
}

}  // namespace foothill::ops::la_preprocess
