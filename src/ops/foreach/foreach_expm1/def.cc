#include "cpu/dispatch.h"
#include "ops/foreach/foreach_expm1/signature.h"
#include "ops/foreach/unary.h"

namespace foothill {
FOOTHILL_CPU_KERNEL(foreach_expm1, run, const ops::foreach::Plan&, const Call&)
}  // namespace foothill

namespace foothill::ops::foreach_expm1 {

Implementation implementation() {
  return foreach::unary_implementation(
      [](const Call& call) { cpu::foreach_expm1::run()(foreach::make_plan(call), call); });
}

}  // namespace foothill::ops::foreach_expm1
