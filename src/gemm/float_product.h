// The matrix product y = (x @ w) * scale * pertoken_scale + addend, for floats and for codes that
// stand for floats. Nothing here validates: that is the caller's part.
//
// Each element of x @ w is one chain of float32 fused multiply-adds, from +0 and in the order of K.
// So its bits depend on no blocking, layout, thread or other row.
#pragma once

#include <span>

#include "gemm/coding.h"
#include "gemm/product.h"

namespace foothill::gemm {

// A row block has at most this many rows. Its weight is decoded once for them all.
inline constexpr int64_t kFloatBlockHeight = 256;

struct FloatProduct {
  const Tensor& x;                        // [rows, K] of any float type, or its codes
  const Tensor& y;                        // [rows, N] of any float type
  Scaling scaling;                        // without an integer bias
  std::span<const RowBlock> row_blocks;   // whose weights have any strides
  const Coding* weight_coding = nullptr;  // null for weights of a float type
  // Null for x of a float type. Otherwise the weight is coded too, and this is a float format whose
  // scales, if any, are E8M0.
  const Coding* x_coding = nullptr;

  int64_t depth() const {
    return x.shape()[-1] * (x_coding != nullptr ? 8 / bits_of(x_coding->format) : 1);
  }
};

// Computes the product on the CPU. Rows of y that are in no row block are left as they were.
void multiply(const FloatProduct& product, Executor& executor);

}  // namespace foothill::gemm
