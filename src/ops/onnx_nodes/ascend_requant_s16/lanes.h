// AscendRequantS16's arithmetic. Its rounding and saturation are inferred.
#pragma once

#include "ops/onnx_nodes/ascend_requant/lanes.h"
#include "ops/onnx_nodes/ascend_requant_s16/signature.h"
#include "ops/onnx_nodes/functor.h"

FOOTHILL_BEGIN_TARGET
namespace ascend_requant_s16 {

using namespace ops::onnx_nodes;
using namespace ops::ascend_requant_s16;

struct Sum {
  static constexpr Params<0> params(int64_t /*channel*/) { return {}; }

  FOOTHILL_LANE I32 operator()(I32 x0, I32 x1) const {
    return clamp(x0 + (x1 & keep), lowest, 32767);
  }

  int32_t keep;  // a mask for x1: 0 if it is absent, and x0 is read in its place
  int32_t lowest;
};

struct Functor {
  constexpr Params<3> params(int64_t channel) const { return requant.params(channel); }

  FOOTHILL_LANE I32 operator()(I32 x0, I32 x1, I32 multiplier, I32 shift, I32 zero_point) const {
    return requant(sum(x0, x1), multiplier, shift, zero_point);
  }

  Sum sum;
  ascend_requant::Functor requant;
};

void apply(const Call& call, const auto& map) {
  const std::array x{call.input(kX0), call.input(call.has(kX1) ? kX1 : kX0)};
  const Sum sum{call.has(kX1) ? -1 : 0, call.attr<bool>(kReluFlag) ? 0 : -32768};
  map(Functor{sum, {{call, kReqScale}, false}},
      Pass<std::int16_t, std::int8_t, 2>{x, call.output(kY0)});
  if (call.attr<bool>(kDualOutput))
    map(sum, Pass<std::int16_t, std::int16_t, 2>{x, call.output(kY1)});
}

}  // namespace ascend_requant_s16
FOOTHILL_END_TARGET
