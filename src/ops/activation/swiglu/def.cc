#include "cpu/dispatch.h"
#include "ops/activation/swiglu/plan.h"
#include "ops/registry.h"

namespace foothill {
FOOTHILL_CPU_KERNEL(swiglu, run, const Call&)
}  // namespace foothill

namespace foothill::ops::swiglu {
namespace {

using enum DType;

void infer(Call& call) {
  const Shape& x = call.shape(kX);
  const int axis = call.axis_attr(kDim, x);
  call.require(divisible(x[axis], 2), "x", "must be even along axis ", axis, ", got shape ", x);
  call.yield(kY, x.with(axis, call.divided(x[axis], 2)));
}

OpDef define() {
  return {
      .name = "swiglu",
      .cann_name = "SwiGlu",
      .summary = "Multiplies the SiLU of the first half of an axis by the second half",
      .inputs = {{"x", Arity::kRequired, 1}},
      .outputs = {{"y"}},
      .attrs = {{"dim", int64_t{-1}}},
      .rows = {{kFloat16, kFloat16}, {kBFloat16, kBFloat16}, {kFloat32, kFloat32}},
      .profiles = {{kAscend910s | Soc::kAscend950}},
      .other_chips_unknown = true,
      .infer = infer,
      .cpu = {[](const Call& call) -> Notes {
                return {{"work", describe(patches_of(call).split(*call.executor), "tile")}};
              },
              [](const Call& call) { cpu::swiglu::run()(call); }},
      .cuda = {[](const Call& call) { return describe(packs_of(call)); }, run_on_cuda},
  };
}

}  // namespace

const OpDef& def() {
  static const OpDef& op = immortal(define());
  return op;
}

}  // namespace foothill::ops::swiglu
