#pragma once

#include "core/patches.h"
#include "cuda/grid.h"

namespace foothill::ops::swiglu {

// Positions in the OpDef.
enum Input { kX };
enum Output { kY };
enum Attribute { kDim };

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

inline Patches patches_of(const Call& call) {
  const Problem problem(call);
  return {problem.rows, problem.width, 4};
}

inline constexpr int kPack = 8;

inline cuda::Packs packs_of(const Call& call) {
  const Problem problem(call);
  return {problem.rows, problem.width, kPack, cuda::are_aligned(call, {kX}, kY)};
}

}  // namespace foothill::ops::swiglu
