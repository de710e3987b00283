#include "ops/channelwise/ascend_requant_s16/def.h"

#include "ops/channelwise/define.h"

namespace foothill::ops::ascend_requant_s16 {

using namespace channelwise;
using enum DType;

namespace {

void infer(Call& call) {
  call.require_shape(kX1, {call.shape(kX)}, " as x0 has");
  infer_like_x(call);
  if (call.attr<bool>(kDualOutput)) call.yield(kY1, call.shape(kX));
}

}  // namespace

const OpDef& def() {
  static const OpDef& op = immortal(define<cpu::channelwise::run_ascend_requant_s16>(
      {
          .name = "ascend_requant_s16",
          .cann_name = "AscendRequantS16",
          .summary = "Adds two int16 tensors, and turns the sum into int8 codes",
          .inputs = {{"x0", Arity::kRequired, 1},
                     per_channel("req_scale"),
                     {"x1", Arity::kOptional}},
          .outputs = {{"y0"}, {"y1", Arity::kOptional}},
          .attrs = {{"dual_output", false}, {"relu_flag", false}},
          .rows = {{kInt16, kUInt64, kInt16, kInt8, kInt16}},
          .infer = infer,
          .check_values = require_signed_output,
      },
      run_on_cuda));
  return op;
}

}  // namespace foothill::ops::ascend_requant_s16
