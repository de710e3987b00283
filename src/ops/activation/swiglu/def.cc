#include "cpu/dispatch.h"
#include "ops/activation/swiglu/plan.h"

namespace foothill {
FOOTHILL_CPU_KERNEL(swiglu, run, const Call&)
}  // namespace foothill

namespace foothill::ops::swiglu {
namespace {

void infer(Call& call) {
  const Shape& x = call.shape(kX);
  const int axis = call.axis_attr(kDim, x);
  call.require(divisible(x[axis], 2), "x", "must be even along axis ", axis, ", got shape ", x);
  call.yield(kY, x.with(axis, call.divided(x[axis], 2)));
}

}  // namespace

Implementation implementation() {
  const TypeVar T(kFloatTypes);
  return {
      .rows = dtype_rows<Types>({{.x = T, .y = T}}),
      .profiles = {{kAscend910s | Soc::kAscend950}},
      .other_chips_unknown = true,
      .infer = infer,
      .explain_cpu = [](const Call& call) -> Notes {
        return {{"work", describe(tiles_of(call).split(*call.executor), "tile")}};
      },
      .run_on_cpu = [](const Call& call) { cpu::swiglu::run()(call); },
      .explain_cuda = [](const Call& call) { return describe(vecs_of(call)); },
  };
}

}  // namespace foothill::ops::swiglu
