#pragma once

#include "cuda/grid.h"
#include "ops/matmul/grouped_matmul/plan.h"

namespace foothill::ops::grouped_matmul {

// The host does not know where runs begin, so cuBLAS is of no use. Every row has a block for each
// strip of columns. Those of every kRows-th row of a run multiply a tile, and the rest end at once.
struct CudaPlan {
  static constexpr int kRows = cuda::kUsualBlock / cuda::kWarp;
  static constexpr int kVecSize = 4;
  static constexpr int kStripWidth = kVecSize * cuda::kWarp;

  // Which way four bytes of a weight can be read as one word.
  enum class Words { kAlongN, kAlongK, kNone };

  explicit CudaPlan(const Call& call);

  // Of one member of `weight`, with a packed one as the padded transpose that it is.
  static Tensor view_of(const Tensor& weight);
  static Words words_of(const Call& call, const Tensor& view);

  int64_t rows;
  int64_t depth;
  int64_t columns;
  cuda::Radix row_of;
  cuda::Grid grid;
};

Notes explain_cuda_plan(const Call& call);

}  // namespace foothill::ops::grouped_matmul
