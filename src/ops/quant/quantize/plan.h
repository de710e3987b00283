#pragma once

#include "cpu/tile_grid.h"
#include "cuda/grid.h"
#include "ops/quant/quantize/signature.h"

namespace foothill::ops::quantize {

// x is [rows, width]. Either each column has a channel, or the rows go through the channels in
// turn.
struct Problem {
  explicit Problem(const Call& call) : channels(call.input(kScale).size()) {
    const Shape& x = call.shape(kX);
    const int last = channels == 1 ? -1 : (call.axis_attr(kAxis, x) + x.rank()) % x.rank();
    for (int axis = 0; axis < x.rank(); ++axis) (axis <= last ? rows : width) *= x[axis];
    per_column = width == 1 && channels > 1;
    if (per_column) {
      rows /= channels;
      width = channels;
    }
  }

  int64_t channels;
  int64_t rows = 1;
  int64_t width = 1;
  bool per_column;
};

inline TileGrid tiles_of(const Call& call) {
  const Problem problem(call);
  return {problem.rows, problem.width, 2};
}

inline constexpr int kVecSize = 8;

inline cuda::VecGrid vecs_of(const Call& call) {
  const Problem problem(call);
  return {problem.rows, problem.width, kVecSize,
          cuda::are_aligned(call, {kX, kScale, kOffset}, kY)};
}

}  // namespace foothill::ops::quantize
