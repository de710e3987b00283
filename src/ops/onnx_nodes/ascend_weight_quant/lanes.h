#pragma once

#include "core/views.h"
#include "ops/onnx_nodes/ascend_weight_quant/signature.h"
#include "ops/onnx_nodes/functor.h"

FOOTHILL_BEGIN_TARGET
namespace ascend_weight_quant {

using namespace ops::onnx_nodes;
using namespace ops::ascend_weight_quant;

struct Functor {
  static constexpr Params<0> params(int64_t /*channel*/) { return {}; }

  FOOTHILL_LANE I32 operator()(I32 x, I32 offset) const { return x - offset; }
};

void apply(const Call& call, const auto& map) {
  const Tensor offset = broadcast(call.input(kOffset), call.shape(kX));
  map(Functor(), Pass<std::int8_t, std::int8_t, 2>{{call.input(kX), offset}, call.output(kY)});
}

}  // namespace ascend_weight_quant
FOOTHILL_END_TARGET
