#include "ops/channelwise/ascend_anti_quant/def.h"

#include "ops/channelwise/define.h"

namespace foothill::ops::ascend_anti_quant {

using namespace channelwise;
using enum DType;

namespace {

void infer(Call& call) {
  check_scale_and_offset(call);
  infer_like_x(call);
}

}  // namespace

const OpDef& def() {
  static const OpDef& op = immortal(define<cpu::channelwise::run_ascend_anti_quant>(
      {
          .name = "ascend_anti_quant",
          .cann_name = "AscendAntiQuant",
          .summary = "Turns int8 codes back into floats",
          .inputs = {{"x"}},
          .outputs = {{.name = "y", .dtype_attr = kDType}},
          .attrs = {{.name = "scale", .default_value = 1.0, .required = true},
                    {.name = "offset", .default_value = 0.0, .required = true},
                    {"dtype", kFloat32},
                    {"sqrt_mode", false}},
          .rows = {{kInt8, {kFloat32, kFloat16}}},
          .infer = infer,
      },
      run_on_cuda));
  return op;
}

}  // namespace foothill::ops::ascend_anti_quant
