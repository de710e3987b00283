#pragma once

#include "ops/rotary/rotary_mul_backward/signature.h"
#include "ops/rotary/rotation.h"

namespace foothill::ops::rotary_mul_backward {

inline rotary::Rotation rotation_of(const Call& call) {
  rotary::Rotation rotation =
      rotary::by_tables(call.input(kGrad), call.input(kCos), call.input(kSin), call.output(kDx),
                        call.attr<RotaryMode>(kMode));
  rotation.transposes = true;
  return rotation;
}

// Describes the gradients of the tables. Each of their rows is a sum over some heads, which are
// added in row-major order.
struct TableSums {
  explicit TableSums(const Call& call)
      : mode(call.attr<RotaryMode>(kMode)),
        table(call.shape(kCos)),
        pairs(table[-1] / 2),
        rows(table.without(-1).size()),
        heads(rows > 0 ? call.shape(kGrad).without(-1).size() / rows : 0) {}

  // Views grad or x as [rows, heads, D], by moving the summed axes after the others.
  Tensor by_table_row(const Tensor& x) const {
    std::array<int64_t, kMaxRank> dims{};
    std::array<int64_t, kMaxRank> strides{};
    std::size_t rank = 0;
    for (const bool summed : {false, true}) {
      for (int axis = -x.rank(); axis < 0; ++axis) {
        if (summed != (axis == -1 || axis < -table.rank() || table[axis] == 1)) continue;
        dims[rank] = x.shape()[axis];
        strides[rank++] = x.stride(axis);
      }
    }
    return {x.data(), x.dtype(), Shape(std::span(dims).first(rank)), std::span(strides).first(rank),
            x.device()};
  }

  Split split(const Executor& executor) const {
    return {rows, 4 * pairs * (heads + 1), executor.num_threads()};
  }

  RotaryMode mode;
  Shape table;
  int64_t pairs;
  int64_t rows;
  int64_t heads;
};

}  // namespace foothill::ops::rotary_mul_backward
