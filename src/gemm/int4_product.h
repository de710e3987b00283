// The matrix product of int8 or int4 by int4, with a scale for each group of K:
//
//   y = (offset + sum over g of ((x_g - zero_point) @ w_g) * scale[g]) * pertoken_scale + addend
//
// Each group's sums are exact in int32, and an integer bias joins those of the first. The rest is
// float32, from left to right. Nothing here validates: that is the caller's part.
#pragma once

#include <span>

#include "gemm/coding.h"
#include "gemm/product.h"

namespace foothill::gemm {

struct Int4Product {
  const Tensor& x;  // [rows, K] of int8, or int4 codes that are packed along K in uint8 or int32
  const Tensor& y;  // [rows, N], of any float type
  int64_t depth;    // K
  int zero_point;   // from -127 to 127
  // Its scale and offset are those above. Unless there is one group, their size is a multiple of 8.
  Coding weight;
  Scaling scaling;  // without a scale
  int64_t height;   // the most rows that a row block has
  std::span<const RowBlock> row_blocks;
};

// Computes the product on the CPU. Rows of y that are in no row block are left as they were.
void multiply(const Int4Product& product, Executor& executor);

}  // namespace foothill::gemm
