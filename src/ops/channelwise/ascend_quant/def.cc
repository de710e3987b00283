#include "ops/channelwise/ascend_quant/def.h"

#include "foothill/ops/ascend_quant.h"
#include "ops/channelwise/define.h"

namespace foothill::ops::ascend_quant {

using namespace channelwise;
using enum DType;

namespace {

void infer(Call& call) {
  check_scale_and_offset(call);
  call.require(std::abs(call.attr<double>(kOffset)) <= 0x1p20, "offset",
               "must be within 2^20 of zero, got ", call.attr<double>(kOffset));
  if (call.attr<DType>(kDstType) == kInt4) call.output_dtypes[kY] = kInt8;  // a code in each
  infer_like_x(call);
}

}  // namespace

const OpDef& def() {
  static const OpDef& op = immortal(define<cpu::channelwise::run_ascend_quant>(
      {
          .name = "ascend_quant",
          .cann_name = "AscendQuant",
          .summary = "Quantizes by a multiplier and a zero point",
          .inputs = {{"x"}},
          .outputs = {{.name = "y", .dtype_attr = kDstType}},
          .attrs =
              {{.name = "scale", .default_value = 1.0, .required = true},
               {.name = "offset", .default_value = 0.0, .required = true},
               {"dst_type", kInt8},
               {"round_mode", Choice(AscendRoundMode::kRound), {"Round", "Floor", "Ceil", "Trunc"}},
               {"sqrt_mode", false}},
          .rows = {{{kFloat32, kFloat16}, {kInt8, kInt16, kInt4}}},
          .infer = infer,
      },
      run_on_cuda));
  return op;
}

}  // namespace foothill::ops::ascend_quant
