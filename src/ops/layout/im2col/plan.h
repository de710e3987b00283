#pragma once

#include "cpu/split.h"
#include "cuda/grid.h"
#include "ops/layout/im2col/signature.h"

namespace foothill::ops::im2col {

// Holds the geometry of the height (axis 0) or the width (axis 1). Each attribute for the height is
// followed by that for the width.
struct Axis {
  Axis(const Call& call, int axis)
      : size(call.shape(kX)[1 + axis]),
        kernel(call.attr<int64_t>(kKernelH + axis)),
        stride(call.attr<int64_t>(kStrideH + axis)),
        dilation(call.attr<int64_t>(kDilationH + axis)),
        before(call.attr<int64_t>(kPadTop + axis)),
        after(call.attr<int64_t>(kPadBottom + axis)) {}

  constexpr int64_t extent() const { return (kernel - 1) * dilation + 1; }
  constexpr int64_t source(int64_t place, int64_t tap) const {
    return place * stride + tap * dilation - before;
  }
  constexpr bool has(int64_t index) const { return index >= 0 && index < size; }

  int64_t size;
  int64_t kernel;
  int64_t stride;
  int64_t dilation;
  int64_t before;
  int64_t after;
};

// Divides the N * H' rows of the result's pixels among threads.
inline Split split_of(const Call& call) {
  const Shape& y = call.output(kY).shape();
  return {y[0] * y[1], ceil_div(y[2] * y[3], 4), call.executor->num_threads()};
}

inline constexpr int kVecSize = 16;

// Divides the result among a GPU's threads. A row of this grid is the channels of one tap.
inline cuda::VecGrid vecs_of(const Call& call) {
  const int64_t channels = call.shape(kX)[3];
  return {call.output(kY).size() / std::max<int64_t>(channels, 1), channels, kVecSize,
          cuda::are_aligned(call, {kX}, kY)};
}

void run_on_cpu(const Call& call);

}  // namespace foothill::ops::im2col
