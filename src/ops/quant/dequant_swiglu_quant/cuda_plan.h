#pragma once

#include "cuda/grid.h"
#include "ops/quant/dequant_swiglu_quant/plan.h"

namespace foothill::ops::dequant_swiglu_quant {

struct CudaPlan {
  // A vector holds this many outputs. Twice as many would spread a warp's loads of int32 over four
  // times their cache lines.
  static constexpr int kVecSize = 8;
  // The general kernel needs more registers than the largest block would leave it.
  static constexpr int kLargestGeneralTeam = 768;

  explicit CudaPlan(const Call& call);

  Problem problem;
  bool aligned;
  bool usual;  // aligned int32 halves without bias, the plain SwiGLU, and dynamic int8
  cuda::Teams teams;
  bool twice;
};

Notes explain_cuda_plan(const Call& call);

}  // namespace foothill::ops::dequant_swiglu_quant
