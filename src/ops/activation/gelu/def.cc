#include "ops/activation/gelu/plan.h"

namespace foothill::ops::gelu {
namespace {

void infer(Call& call) { call.yield(kY, call.shape(kX)); }

}  // namespace

Implementation implementation() {
  const TypeVar T(kFloatTypes);
  return activation::gating_operator<gating_of>(dtype_rows<Types>({{.x = T, .y = T}}), infer);
}

}  // namespace foothill::ops::gelu
