#pragma once

#include "cuda/grid.h"
#include "ops/quant/dynamic_quant/plan.h"

namespace foothill::ops::dynamic_quant {

// Per token and per tensor.
struct RowsPlan {
  static constexpr int kVecSize = 16;

  explicit RowsPlan(const Call& call);

  bool one_slice;
  cuda::Teams teams;
  bool twice;
  bool aligned;
};

// Per channel. A warp walks down a row block of rows of one column block of columns; if the column
// block is narrow, its lanes cover several rows at a step.
struct ColumnsPlan {
  static constexpr int kVecSize = 8;

  explicit ColumnsPlan(const Call& call);

  int across;          // lanes side by side, a power of two
  int64_t block_rows;  // rows
  cuda::Radix column_block_of;
  cuda::Radix row_block_of;
  cuda::Grid grid;
  bool aligned;
};

Notes explain_cuda_plan(const Call& call);

}  // namespace foothill::ops::dynamic_quant
