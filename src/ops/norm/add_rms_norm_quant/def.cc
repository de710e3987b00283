#include "cpu/dispatch.h"
#include "ops/norm/add_rms_norm_quant/plan.h"

namespace foothill {
FOOTHILL_CPU_KERNEL(add_rms_norm_quant, run, const Call&)
}  // namespace foothill

namespace foothill::ops::add_rms_norm_quant {
namespace {

void infer(Call& call) {
  norm::check_epsilon(call, kEpsilon);
  norm::check_residual(call, kX1, kX2);
  norm::rstd_shape(call, kX1, kGamma);
  for (const int input : {kScale1, kOffset1, kBeta, kScale2, kOffset2})
    call.require_shape(input, {call.shape(kGamma)}, " as gamma has");
  call.require(call.has(kScale2) || !call.has(kOffset2), "offset2",
               "must be absent without scale2");
  for (const Target& target : kTargets) {
    if (call.has(target.scale)) call.yield(target.y, call.shape(kX1));
  }
  call.yield(kX, call.shape(kX1));
}

Types row_of(TypeSpec x, TypeSpec scale, TypeSpec offset, TypeSpec y) {
  return {.x1 = x,
          .x2 = x,
          .gamma = x,
          .scale1 = scale,
          .offset1 = offset,
          .beta = x,
          .scale2 = scale,
          .offset2 = offset,
          .y1 = y,
          .y2 = y,
          .x = x};
}

}  // namespace

Implementation implementation() {
  using enum DType;
  const TypeVar T(kFloatTypes);
  const TypeVar Y{kInt8, kFloat8E4M3FN, kFloat8E5M2, kHiFloat8};
  return {
      .rows = dtype_rows<Types>({row_of(T, T | kFloat32, T | DTypes{kFloat32, kInt32}, Y)}),
      .profiles = {{kAscend910s,
                    dtype_rows<Types>({row_of(kFloat16, kFloat32, kInt32, kInt8),
                                       row_of(kBFloat16, kBFloat16, kBFloat16, kInt8)})},
                   {Soc::kAscend950}},
      .other_chips_unknown = true,
      .infer = infer,
      .explain_cpu =
          [](const Call& call) { return explain_cpu_plan(rms_of(call), *call.executor); },
      .run_on_cpu = [](const Call& call) { cpu::add_rms_norm_quant::run()(call); },
      .explain_cuda = [](const Call& call) { return explain_cuda_plan(rms_of(call)); },
  };
}

}  // namespace foothill::ops::add_rms_norm_quant
