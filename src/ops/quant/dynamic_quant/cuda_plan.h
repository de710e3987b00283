#pragma once

#include "cuda/grid.h"
#include "ops/quant/dynamic_quant/plan.h"

namespace foothill::ops::dynamic_quant {

// Plans a scale per token or per tensor.
struct RowsPlan {
  static constexpr int kVecSize = 16;

  explicit RowsPlan(const Call& call);

  bool one_slice;
  cuda::Teams teams;
  bool twice;
  bool aligned;
};

// Plans a scale per channel. A warp walks down one row block of one column block. If the column
// block is narrow, its lanes cover several rows at a step.
struct ColumnsPlan {
  static constexpr int kVecSize = 8;

  explicit ColumnsPlan(const Call& call);

  int across;          // lanes side by side, a power of two
  int64_t block_rows;  // the rows in a row block
  cuda::Radix column_block_of;
  cuda::Radix row_block_of;
  cuda::Grid grid;
  bool aligned;
};

Notes explain_cuda_plan(const Call& call);

}  // namespace foothill::ops::dynamic_quant
