#include "ops/channelwise/ascend_dequant/def.h"

#include "ops/channelwise/define.h"

namespace foothill::ops::ascend_dequant {

using namespace channelwise;
using enum DType;

namespace {

void check_values(const Call& call) {
  if (call.dtype(kScale) != kUInt64) return;
  require_bits(call, std::uint64_t{0xFF} << 40, 0, "a weight zero point of 0 in bits 40 to 47");
}

}  // namespace

const OpDef& def() {
  static const OpDef& op = immortal(define<cpu::channelwise::run_ascend_dequant>(
      {
          .name = "ascend_dequant",
          .cann_name = "AscendDequant",
          .summary = "Turns int32 sums into floats by a multiplier per channel",
          .inputs = {{"x", Arity::kRequired, 1}, per_channel("deq_scale")},
          .outputs = {{.name = "y", .dtype_attr = kDType}},
          .attrs = {{"dtype", kFloat32}, {"relu_flag", false}, {"sqrt_mode", false}},
          .rows = {{kInt32, {kUInt64, kFloat16}, {kFloat32, kFloat16}}},
          .infer = infer_like_x,
          .check_values = check_values,
      },
      run_on_cuda));
  return op;
}

}  // namespace foothill::ops::ascend_dequant
