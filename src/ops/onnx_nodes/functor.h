// An operator of this family is a functor: a struct that is made from the call on the host, with
//
//   Params<N> params(channel)       the N int32 parameters that it needs for a channel;
//   y operator()(x..., param...)    the lane arithmetic. Integers are saturated as they are stored.
//
// Each has a function `apply(call, map)` beside it, which calls map(functor, pass) with the
// element types at hand. A back end supplies `map`.
#pragma once

#include <array>

#include "numerics/half.h"
#include "ops/onnx_nodes/channels.h"

namespace foothill::ops::onnx_nodes {

template <std::size_t N>
using Params = std::array<int32_t, N>;

// Holds the tensors of one pass. The sources have one shape, and elements of type X.
template <class X, class Y, std::size_t kSources = 1>
struct Pass {
  std::array<Tensor, kSources> x;
  Tensor y;
};

template <class X, class Y>
Pass<X, Y> usual_pass(const Call& call) {
  return {{call.input(kFirstInput)}, call.output(kFirstOutput)};
}

// Calls visit(T()), with T the element type of float32 or float16.
template <class Visitor>
void visit_width(DType dtype, const Visitor& visit) {
  if (dtype == DType::kFloat16) return visit(Float16());
  visit(float());
}

}  // namespace foothill::ops::onnx_nodes

FOOTHILL_BEGIN_TARGET

// Makes t safe to convert to an integer. NaN becomes zero, and the rest is clamped to +-2^22, which
// still saturates every code, whatever the zero point.
FOOTHILL_LANE F32 countable(F32 t) { return select(is_nan(t), 0.0f, clamp(t, -0x1p22f, 0x1p22f)); }

FOOTHILL_END_TARGET
