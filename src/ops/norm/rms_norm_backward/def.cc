#include "cpu/dispatch.h"
#include "ops/norm/rms_norm_backward/plan.h"

namespace foothill {
FOOTHILL_CPU_KERNEL(rms_norm_backward, run, const Call&)
}  // namespace foothill

namespace foothill::ops::rms_norm_backward {
namespace {

void infer(Call& call) {
  call.require_shape(kX, {call.shape(kDy)}, " as dy has");
  call.require_shape(kRstd, {norm::rstd_shape(call, kX, kGamma)}, ", a value per row");
  call.yield(kDx, call.shape(kX));
  call.yield(kDgamma, call.shape(kGamma));
}

}  // namespace

Implementation implementation() {
  using enum DType;
  const TypeVar T(kFloatTypes);
  return {
      .rows = dtype_rows<Types>({{.dy = T,
                                  .x = T,
                                  .gamma = T | kFloat32,
                                  .rstd = kFloat32,
                                  .dx = T,
                                  .dgamma = kFloat32}}),
      .profiles = {{kAscend910s | Soc::kAscend950}},
      .other_chips_unknown = true,
      .infer = infer,
      .explain_cpu = [](const Call& call) -> Notes {
        return {{"traversal", concat("blocks of ", kRowsPerSum, " rows")},
                {"work", describe(Problem(call).split(*call.executor), "block")}};
      },
      .run_on_cpu = [](const Call& call) { cpu::rms_norm_backward::run()(call); },
      .explain_cuda = [](const Call& call) -> Notes {
        return {{"traversal", "a warp per row, and then a thread per vector of each block of rows"},
                {"access", cuda::describe_access(vecs_of(call).aligned)}};
      },
  };
}

}  // namespace foothill::ops::rms_norm_backward
