#pragma once

#include "cpu/tile_grid.h"
#include "cuda/grid.h"
#include "ops/activation/swiglu/signature.h"

namespace foothill::ops::swiglu {

// Whatever the axis, x is [rows, 2, width] and y is [rows, width].
struct Problem {
  explicit Problem(const Call& call) {
    const Shape& y = call.output(kY).shape();
    const int first = (call.axis_attr(kDim, y) + y.rank()) % y.rank();
    for (int axis = 0; axis < y.rank(); ++axis) (axis < first ? rows : width) *= y[axis];
  }

  int64_t rows = 1;
  int64_t width = 1;
};

inline TileGrid tiles_of(const Call& call) {
  const Problem problem(call);
  return {problem.rows, problem.width, /*cost=*/4};
}

inline constexpr int kVecSize = 8;

inline cuda::VecGrid vecs_of(const Call& call) {
  const Problem problem(call);
  return {problem.rows, problem.width, kVecSize, cuda::are_aligned(call, {kX}, kY)};
}

}  // namespace foothill::ops::swiglu
