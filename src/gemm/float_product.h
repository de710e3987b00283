// The matrix product y = x @ w + bias, for floats. Nothing here validates: that is the caller's
// part.
//
// Each element of y is one chain of float32 fused multiply-adds, from +0 and in the order of K. The
// bias is added last. So its bits depend on no blocking, layout, thread or other row.
#pragma once

#include <span>

#include "gemm/product.h"

namespace foothill::gemm {

// A row block has at most this many rows. Its weight is decoded once for them all.
inline constexpr int64_t kFloatBlockHeight = 256;

struct FloatProduct {
  const Tensor& x;     // [..., K], of any float type
  const Tensor& y;     // [..., N], of any float type
  const Tensor* bias;  // [groups, N] of any float type, or null
  // Their weights are [..., K, N], with any strides and in a format of cpu_float_formats.h.
  std::span<const RowBlock> row_blocks;
};

// Computes the product on the CPU. Rows of y that are in no row block are left as they were.
void multiply(const FloatProduct& product, Executor& executor);

}  // namespace foothill::gemm
