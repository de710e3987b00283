#include "ops/rotary/rotary_mul/plan.h"

namespace foothill::ops::rotary_mul {
namespace {

void infer(Call& call) {
  rotary::check_tables(call, kX, kCos, kSin);
  call.yield(kY, call.shape(kX));
}

}  // namespace

Implementation implementation() {
  using enum DType;
  const TypeVar T(kFloatTypes);
  const TypeVar H(kHalfTypes);
  return {
      .rows = dtype_rows<Types>({{.x = T, .cos = T, .sin = T, .y = T},
                                 {.x = H, .cos = kFloat32, .sin = kFloat32, .y = H}}),
      .profiles = {{kAscend910s | Soc::kAscend950}},
      .other_chips_unknown = true,
      .infer = infer,
      .explain_cpu = [](const Call& call) -> Notes {
        return {{"work", describe(tiles_of(rotation_of(call)).split(*call.executor), "tile")}};
      },
      .run_on_cpu = [](const Call& call) { rotate_on_cpu(rotation_of(call), *call.executor); },
      .explain_cuda = [](const Call& call) { return describe(vecs_of(rotation_of(call))); },
  };
}

}  // namespace foothill::ops::rotary_mul
