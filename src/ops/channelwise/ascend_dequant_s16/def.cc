#include "ops/channelwise/ascend_dequant_s16/def.h"

#include "ops/channelwise/define.h"

namespace foothill::ops::ascend_dequant_s16 {

using namespace channelwise;
using enum DType;

const OpDef& def() {
  static const OpDef& op = immortal(define<cpu::channelwise::run_ascend_dequant_s16>(
      {
          .name = "ascend_dequant_s16",
          .cann_name = "AscendDequantS16",
          .summary = "Narrows int32 to int16 by a right shift per channel",
          .inputs = {{"x0", Arity::kRequired, 1},
                     per_channel("deq_scale"),
                     per_channel("x1", Arity::kOptional)},
          .outputs = {{"y"}},
          .attrs = {{"relu_flag", false}},
          .rows = {{kInt32, kUInt64, kInt16, kInt16}},
          .infer = infer_like_x,
      },
      run_on_cuda));
  return op;
}

}  // namespace foothill::ops::ascend_dequant_s16
