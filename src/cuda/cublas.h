// Exact int8 products on tensor cores. cuBLASLt is loaded when the first one is asked for.
#pragma once

#include "cuda/layout.h"

namespace foothill::cuda {

class Queue;

// The tensor cores' kernels need aligned rows, and a depth and a number of columns that are
// multiples of these.
inline constexpr int64_t kDepthStep = 16;
inline constexpr int64_t kColumnStep = 8;

// Describes sums[i] = x[i] * transpose(w[i]) for `count` products of [rows, depth] by [columns,
// depth].
struct Products {
  struct Matrices {
    const std::byte* data;
    int64_t pitch;  // from row to row, in elements
    int64_t step;   // from matrix to matrix; 0 repeats one
  };

  int64_t count;
  int64_t rows;
  int64_t depth;
  int64_t columns;
  Matrices x;
  Matrices w;
  int32_t* sums;  // dense [count, rows, columns]
};

inline constexpr int64_t kMostProducts = 65535;
inline constexpr int64_t kWorkspaceBytes = 1 << 20;

// Queues the products, which may use `workspace`, an array of bytes. Returns false, with nothing
// queued, if cuBLASLt has no kernel for their shapes.
bool multiply(const Queue& queue, const Products& products, const Tensor& workspace);

}  // namespace foothill::cuda
