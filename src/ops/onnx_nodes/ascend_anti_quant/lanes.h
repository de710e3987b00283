#pragma once

#include "ops/onnx_nodes/ascend_anti_quant/signature.h"
#include "ops/onnx_nodes/functor.h"

FOOTHILL_BEGIN_TARGET
namespace ascend_anti_quant {

using namespace ops::onnx_nodes;
using namespace ops::ascend_anti_quant;

struct Functor {
  explicit Functor(const Call& call)
      : offset(call.attr<float>(kOffset)),
        scale(call.attr<float>(kScale)),
        again(call.attr<bool>(kSqrtMode) ? scale : 1.0f) {}

  static constexpr Params<0> params(int64_t /*channel*/) { return {}; }

  FOOTHILL_LANE F32 operator()(I32 x) const { return (to_float(x) - offset) * scale * again; }

  float offset;
  float scale;
  float again;
};

void apply(const Call& call, const auto& map) {
  visit_width(call.output(kY).dtype(),
              [&]<class Y>(Y) { map(Functor(call), usual_pass<std::int8_t, Y>(call)); });
}

}  // namespace ascend_anti_quant
FOOTHILL_END_TARGET
