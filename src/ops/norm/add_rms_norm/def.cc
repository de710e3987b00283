#include "ops/norm/add_rms_norm/plan.h"

namespace foothill::ops::add_rms_norm {
namespace {

void infer(Call& call) {
  norm::check_epsilon(call, kEpsilon);
  norm::check_residual(call, kX1, kX2);
  call.yield(kY, call.shape(kX1));
  call.yield(kRstd, norm::rstd_shape(call, kX1, kGamma));
  call.yield(kX, call.shape(kX1));
  call.require_shape(kBeta, {call.shape(kGamma)}, " as gamma has");
}

}  // namespace

Implementation implementation() {
  using enum DType;
  const TypeVar T(kFloatTypes);
  return {
      .rows = dtype_rows<Types>(
          {{.x1 = T, .x2 = T, .gamma = T, .beta = T, .y = T, .rstd = kFloat32, .x = T}}),
      .profiles = {{kAscend910s | Soc::kAscend950}},
      .other_chips_unknown = true,
      .infer = infer,
      .explain_cpu =
          [](const Call& call) { return explain_cpu_plan(rms_of(call), *call.executor); },
      .run_on_cpu = [](const Call& call) { normalize_on_cpu(rms_of(call), *call.executor); },
      .explain_cuda = [](const Call& call) { return explain_cuda_plan(rms_of(call)); },
  };
}

}  // namespace foothill::ops::add_rms_norm
