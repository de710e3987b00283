#pragma once

#include "ops/onnx_nodes/ascend_dequant/signature.h"
#include "ops/onnx_nodes/functor.h"

FOOTHILL_BEGIN_TARGET
namespace ascend_dequant {

using namespace ops::onnx_nodes;
using namespace ops::ascend_dequant;

// The multiplier is a float16, or the low half of a uint64.
template <class Scale>
struct Functor {
  explicit Functor(const Call& call)
      : scale(call, kDeqScale),
        relu(call.attr<bool>(kReluFlag)),
        twice(call.attr<bool>(kSqrtMode)) {}

  constexpr Params<1> params(int64_t channel) const {
    return {static_cast<int32_t>(scale[channel])};
  }

  FOOTHILL_LANE F32 operator()(I32 x, I32 bits) const {
    const F32 m = std::is_same_v<Scale, Float16> ? widen_float16(bits) : as_float(bits);
    const F32 y = twice ? to_float(x) * m * m : to_float(x) * m;
    return relu ? max(0.0f, y) : y;
  }

  PerChannel<Scale> scale;
  bool relu;
  bool twice;
};

void apply(const Call& call, const auto& map) {
  visit_width(call.output(kY).dtype(), [&]<class Y>(Y) {
    const auto pass = usual_pass<int32_t, Y>(call);
    if (call.dtype(kDeqScale) == DType::kFloat16) return map(Functor<Float16>(call), pass);
    map(Functor<std::uint64_t>(call), pass);
  });
}

}  // namespace ascend_dequant
FOOTHILL_END_TARGET
