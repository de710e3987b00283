#pragma once

#include "core/views.h"
#include "ops/channelwise/ascend_weight_quant/def.h"
#include "ops/channelwise/formula.h"

FOOTHILL_BEGIN_TARGET
namespace ascend_weight_quant {

using namespace ops::channelwise;
using namespace ops::ascend_weight_quant;

struct Formula {
  static constexpr Words<0> words(int64_t /*channel*/) { return {}; }

  FOOTHILL_LANE I32 operator()(I32 x, I32 offset) const { return x - offset; }
};

void apply(const Call& call, const auto& map) {
  const Tensor offset = broadcast(call.input(kOffset), call.shape(kX));
  map(Formula(), Pass<std::int8_t, std::int8_t, 2>{{call.input(kX), offset}, call.output(kY)});
}

}  // namespace ascend_weight_quant
FOOTHILL_END_TARGET
