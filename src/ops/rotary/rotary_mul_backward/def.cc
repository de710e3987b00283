#include "cpu/dispatch.h"
#include "ops/rotary/rotary_mul_backward/plan.h"

namespace foothill {
FOOTHILL_CPU_KERNEL(rotary_mul_backward, sum_tables, const Call&)
}  // namespace foothill

namespace foothill::ops::rotary_mul_backward {
namespace {

void infer(Call& call) {
  rotary::check_tables(call, kGrad, kCos, kSin);
  call.require_shape(kX, {call.shape(kGrad)}, " as grad has");
  call.yield(kDx, call.shape(kGrad));
  if (!call.has(kX)) return;
  call.yield(kDcos, call.shape(kCos));
  call.yield(kDsin, call.shape(kSin));
}

Notes explain_cpu_plan(const Call& call) {
  Notes notes{{"work", describe(tiles_of(rotation_of(call)).split(*call.executor), "tile")}};
  if (call.has(kX))
    notes.emplace_back("tables", describe(TableSums(call).split(*call.executor), "row"));
  return notes;
}

}  // namespace

Implementation implementation() {
  using enum DType;
  const TypeVar T(kFloatTypes);
  const TypeVar H(kHalfTypes);
  return {
      .rows =
          dtype_rows<Types>({{.grad = T, .cos = T, .sin = T, .x = T, .dx = T, .dcos = T, .dsin = T},
                             {.grad = H,
                              .cos = kFloat32,
                              .sin = kFloat32,
                              .x = H,
                              .dx = H,
                              .dcos = kFloat32,
                              .dsin = kFloat32}}),
      .profiles = {{kAscend910s | Soc::kAscend950}},
      .other_chips_unknown = true,
      .infer = infer,
      .explain_cpu = explain_cpu_plan,
      .run_on_cpu =
          [](const Call& call) {
            rotate_on_cpu(rotation_of(call), *call.executor);
            if (call.has(kX)) cpu::rotary_mul_backward::sum_tables()(call);
          },
      .explain_cuda = [](const Call& call) { return describe(vecs_of(rotation_of(call))); },
  };
}

}  // namespace foothill::ops::rotary_mul_backward
