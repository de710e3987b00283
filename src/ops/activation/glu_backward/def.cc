#include "ops/activation/glu_backward/plan.h"

namespace foothill::ops::glu_backward {
namespace {

void infer(Call& call) {
  call.require_shape(kGrad, {activation::half_shape(call, kX, kDim)}, ", that of a half");
  call.yield(kDx, call.shape(kX));
}

}  // namespace

Implementation implementation() {
  const TypeVar T(kFloatTypes);
  return activation::gating_operator<gating_of>(dtype_rows<Types>({{.grad = T, .x = T, .dx = T}}),
                                                infer);
}

}  // namespace foothill::ops::glu_backward
