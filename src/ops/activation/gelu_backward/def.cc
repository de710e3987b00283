#include "ops/activation/gelu_backward/plan.h"

namespace foothill::ops::gelu_backward {
namespace {

void infer(Call& call) {
  call.require_shape(kGrad, {call.shape(kX)}, ", that of the input");
  call.yield(kDx, call.shape(kX));
}

}  // namespace

Implementation implementation() {
  const TypeVar T(kFloatTypes);
  return activation::gating_operator<gating_of>(dtype_rows<Types>({{.grad = T, .x = T, .dx = T}}),
                                                infer);
}

}  // namespace foothill::ops::gelu_backward
