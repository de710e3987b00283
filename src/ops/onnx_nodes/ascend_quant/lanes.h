#pragma once

#include <cmath>

#include "foothill/ops/ascend_quant.h"
#include "ops/onnx_nodes/ascend_quant/signature.h"
#include "ops/onnx_nodes/functor.h"

FOOTHILL_BEGIN_TARGET
namespace ascend_quant {

using namespace ops::onnx_nodes;
using namespace ops::ascend_quant;

// A whole offset is added after rounding to nearest, as in AMCT's simulation, and any other before.
struct Functor {
  explicit Functor(const Call& call)
      : scale(call.attr<float>(kScale)),
        again(call.attr<bool>(kSqrtMode) ? scale : 1.0f),
        mode(call.attr<AscendRoundMode>(kRoundMode)),
        top(call.attr<DType>(kDstType) == DType::kInt4 ? 7 : 32767) {
    const auto offset = call.attr<float>(kOffset);
    const bool late = mode == AscendRoundMode::kRound && offset == std::trunc(offset);
    before = late ? 0.0f : offset;
    after = late ? static_cast<int32_t>(offset) : 0;
  }

  static constexpr Params<0> params(int64_t /*channel*/) { return {}; }

  FOOTHILL_LANE I32 operator()(F32 x) const {
    const F32 t = countable(x * scale * again) + before;
    return clamp(round(t) + after, -top - 1, top);
  }

  FOOTHILL_LANE I32 round(F32 t) const {
    if (mode == AscendRoundMode::kTrunc) return truncate_to_int(t);
    const I32 n = nearest_int(t);
    if (mode == AscendRoundMode::kFloor) return select(to_float(n) > t, n - 1, n);
    return mode == AscendRoundMode::kCeil ? select(to_float(n) < t, n + 1, n) : n;
  }

  float scale;
  float again;
  AscendRoundMode mode;
  int32_t top;
  float before;
  int32_t after;
};

void apply(const Call& call, const auto& map) {
  visit_width(call.dtype(kX), [&]<class X>(X) {
    if (call.output(kY).dtype() == DType::kInt16) {
      return map(Functor(call), usual_pass<X, std::int16_t>(call));
    }
    map(Functor(call), usual_pass<X, std::int8_t>(call));
  });
}

}  // namespace ascend_quant
FOOTHILL_END_TARGET
