#include "cpu/dispatch.h"
#include "ops/attention/attention_backward/plan.h"

namespace foothill {
FOOTHILL_CPU_KERNEL(attention_backward, run, const Call&)
}  // namespace foothill

namespace foothill::ops::attention_backward {
namespace {

void infer(Call& call) {
  attention::check_shapes(call, kInputs);
  const Shape y = attention::result_shape_of(call, call.shape(kValue)[-1]);
  call.require_shape(kY, {y}, ", as attention gives it");
  call.require_shape(kLse, {attention::lse_shape_of(call)}, ", as attention gives it");
  call.require_shape(kDy, {y}, ", that of attention's result");
  call.yield(kDquery, call.shape(kQuery));
  call.yield(kDkey, call.shape(kKey));
  call.yield(kDvalue, call.shape(kValue));
}

}  // namespace

Implementation implementation() {
  using attention::kTableTypes;
  const TypeVar T(kFloatTypes);
  return {
      .rows = dtype_rows<Types>({{.query = T,
                                  .key = T,
                                  .value = T,
                                  .y = T,
                                  .lse = DType::kFloat32,
                                  .dy = T,
                                  .cu_seqlens_q = kTableTypes,
                                  .cu_seqlens_k = kTableTypes,
                                  .seqlens_q = kTableTypes,
                                  .seqlens_k = kTableTypes,
                                  .hide_mask = attention::kMaskTypes,
                                  .bias = kFloatTypes,
                                  .dquery = T,
                                  .dkey = T,
                                  .dvalue = T}}),
      .profiles = {{kAscend910s | Soc::kAscend950}},
      .other_chips_unknown = true,
      .infer = infer,
      .check_values = [](const Call& call) { attention::check_tables(call, kInputs); },
      .explain_cpu =
          [](const Call& call) {
            return attention::explain_tiles(call, "a key head of a sequence");
          },
      .run_on_cpu = [](const Call& call) { cpu::attention_backward::run()(call); },
  };
}

}  // namespace foothill::ops::attention_backward
