#include "ops/channelwise/ascend_requant/def.h"

#include "ops/channelwise/define.h"

namespace foothill::ops::ascend_requant {

using namespace channelwise;
using enum DType;

const OpDef& def() {
  static const OpDef& op = immortal(define<cpu::channelwise::run_ascend_requant>(
      {
          .name = "ascend_requant",
          .cann_name = "AscendRequant",
          .summary =
              "Turns int32 sums into int8 codes by a multiplier and a zero point per channel",
          .inputs = {{"x", Arity::kRequired, 1}, per_channel("req_scale")},
          .outputs = {{"y"}},
          .attrs = {{"relu_flag", false}},
          .rows = {{kInt32, kUInt64, kInt8}},
          .infer = infer_like_x,
          .check_values = require_signed_output,
      },
      run_on_cuda));
  return op;
}

}  // namespace foothill::ops::ascend_requant
