#include "ops/norm/rms_norm/plan.h"

namespace foothill::ops::rms_norm {
namespace {

void infer(Call& call) {
  norm::check_epsilon(call, kEpsilon);
  call.yield(kY, call.shape(kX));
  call.yield(kRstd, norm::rstd_shape(call, kX, kGamma));
}

}  // namespace

Implementation implementation() {
  using enum DType;
  const TypeVar T(kFloatTypes);
  return {
      .rows = dtype_rows<Types>({{.x = T, .gamma = T | kFloat32, .y = T, .rstd = kFloat32}}),
      .profiles = {{kAscend910s | Soc::kAscend950}},
      .other_chips_unknown = true,
      .infer = infer,
      .explain_cpu =
          [](const Call& call) { return explain_cpu_plan(rms_of(call), *call.executor); },
      .run_on_cpu = [](const Call& call) { normalize_on_cpu(rms_of(call), *call.executor); },
      .explain_cuda = [](const Call& call) { return explain_cuda_plan(rms_of(call)); },
  };
}

}  // namespace foothill::ops::rms_norm
