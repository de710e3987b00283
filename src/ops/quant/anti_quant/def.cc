#include "cpu/dispatch.h"
#include "ops/quant/anti_quant/plan.h"
#include "ops/quant/checks.h"

namespace foothill {
FOOTHILL_CPU_KERNEL(anti_quant, run, const Call&)
}  // namespace foothill

namespace foothill::ops::anti_quant {
namespace {

using enum DType;

void infer(Call& call) {
  const Shape y = quant::shape_of_values(call, call.shape(kX), call.dtype(kX));
  call.require_shape(kScale, {{1}, {y[-1]}});
  call.require_shape(kOffset, {call.shape(kScale)}, " as scale has");
  call.yield(kY, y);
}

}  // namespace

Implementation implementation() {
  const DTypes integers = {kInt8, kInt32};
  const DTypes floats = {kFloat8E4M3FN, kFloat8E5M2, kUInt8};
  const TypeVar Any(kFloatTypes);
  const TypeVar S{kFloat32, kBFloat16};
  const Types of_integers{.x = integers, .scale = S, .offset = S, .y = kHalfTypes};
  const Types of_floats{.x = floats, .scale = kFloat32, .offset = kFloat32, .y = kHalfTypes};
  return {
      .rows = dtype_rows<Types>(
          {{.x = integers | floats, .scale = Any, .offset = Any, .y = kFloatTypes}}),
      .profiles = {{kAscend910s, dtype_rows({of_integers})},
                   {Soc::kAscend950, dtype_rows({of_integers, of_floats})}},
      .other_chips_unknown = true,
      .infer = infer,
      .explain_cpu = [](const Call& call) -> Notes {
        return {{"work", describe(tiles_of(call).split(*call.executor), "tile")}};
      },
      .run_on_cpu = [](const Call& call) { cpu::anti_quant::run()(call); },
      .explain_cuda = [](const Call& call) { return describe(vecs_of(call)); },
  };
}

}  // namespace foothill::ops::anti_quant
