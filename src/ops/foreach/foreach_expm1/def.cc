#include "cpu/dispatch.h"
#include "ops/foreach/unary.h"
#include "ops/registry.h"

namespace foothill {
FOOTHILL_CPU_KERNEL(foreach_expm1, run, const ops::foreach::Plan&, const Call&)
}  // namespace foothill

namespace foothill::ops::foreach_expm1 {

const OpDef& def() {
  static const OpDef& op = immortal(foreach::define_unary(
      "foreach_expm1", "ForeachExpm1", "e^x - 1 on every tensor of a list",
      [](const Call& call) { cpu::foreach_expm1::run()(foreach::make_plan(call), call); },
      run_on_cuda));
  return op;
}

}  // namespace foothill::ops::foreach_expm1
