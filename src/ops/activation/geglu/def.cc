#include "ops/activation/geglu/plan.h"

namespace foothill::ops::geglu {
namespace {

void infer(Call& call) {
  const Shape half = activation::half_shape(call, kX, kDim);
  call.yield(kY, half);
  call.yield(kActivated, half);
}

}  // namespace

Implementation implementation() {
  const TypeVar T(kFloatTypes);
  return activation::gating_operator<gating_of>(
      dtype_rows<Types>({{.x = T, .y = T, .activated = T}}), infer);
}

}  // namespace foothill::ops::geglu
