#pragma once

#include "cuda/cublas.h"
#include "cuda/grid.h"
#include "ops/matmul/quant_matmul/plan.h"

namespace foothill::ops::quant_matmul {

// cuBLAS multiplies operands that are dense along K, and makes int32 sums. An operand of another
// form is first copied into that one, padded with zeros, and a packed weight is such a copy:
//
//   int8 packed[matrix][padded N][padded K]
struct CudaPlan {
  static constexpr int kVecSize = 8;

  explicit CudaPlan(const Call& call);

  Problem problem;
  int64_t padded_depth;
  int64_t padded_columns;
  bool copies_x1;
  bool copies_x2;
  int64_t run;  // consecutive products through which each operand steps evenly, or stands still
  bool has_epilogue;
  bool aligned;  // the epilogue
};

Notes explain_cuda_plan(const Call& call);

Tensor pack_on_cuda(const Tensor& w, const Context& context);

}  // namespace foothill::ops::quant_matmul
