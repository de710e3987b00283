#pragma once

#include "cpu/split.h"
#include "cuda/grid.h"
#include "ops/conv/im2col/signature.h"
#include "ops/conv/window.h"

namespace foothill::ops::im2col {

inline conv::Window window_of(const Call& call) {
  return {call, call.attr<int64_t>(kKernelH), call.attr<int64_t>(kKernelW)};
}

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

}  // namespace foothill::ops::im2col
