#pragma once

#include "cpu/split.h"
#include "ops/conv/depthwise_conv/signature.h"
#include "ops/conv/window.h"

namespace foothill::ops::depthwise_conv {

inline conv::Window window_of(const Call& call) {
  return {call, call.shape(kWeight)[0], call.shape(kWeight)[1]};
}

// Divides the N * H' rows of the result's pixels among threads.
inline Split split_of(const Call& call) {
  const Shape& y = call.output(kY).shape();
  return {y[0] * y[1], y[2] * y[3] * 4, call.executor->num_threads()};
}

}  // namespace foothill::ops::depthwise_conv
