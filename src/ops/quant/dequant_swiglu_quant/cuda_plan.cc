#include "ops/quant/dequant_swiglu_quant/cuda_plan.h"

namespace foothill::ops::dequant_swiglu_quant {

using namespace cuda;

CudaPlan::CudaPlan(const Call& call)
    : problem(problem_of(call)),
      aligned(problem.pairing.y_width % kVecSize == 0 &&
              are_aligned(call, {kX, kWeightScale, kBias}, kY) &&
              (!problem.per_column || are_aligned(call, {kQuantScale, kQuantOffset}, kY))),
      usual(aligned && call.dtype(kX) == DType::kInt32 && !call.has(kBias) &&
            !problem.pairing.interleaved && problem.pairing.block == 0 &&
            problem.activation.kind == Activation::Kind::kPlain && problem.dynamic &&
            problem.encoding.dtype == DType::kInt8),
      teams(problem.pairing.y_rows, problem.pairing.y_width, kVecSize,
            usual ? kLargestBlock : kLargestGeneralTeam),
      twice(problem.dynamic && teams.pieces > 1) {}

Notes explain_cuda_plan(const Call& call) {
  const CudaPlan plan(call);
  return {{"traversal", describe(plan.teams)},
          {"pairing", describe(plan.problem.pairing)},
          {"kernel", plan.usual ? "specialised" : "general"},
          {"passes", describe_passes(plan.twice)},
          {"access", describe_access(plan.aligned)},
          {"grid", text(plan.teams.grid)}};
}

}  // namespace foothill::ops::dequant_swiglu_quant
