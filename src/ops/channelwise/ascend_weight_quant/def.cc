#include "ops/channelwise/ascend_weight_quant/def.h"

#include "ops/channelwise/define.h"

namespace foothill::ops::ascend_weight_quant {

using namespace channelwise;
using enum DType;

namespace {

void infer(Call& call) {
  const Shape& x = call.shape(kX);
  const Shape& offset = call.shape(kOffset);
  bool fits = !x.ranked() || offset.rank() <= x.rank();
  for (int axis = -offset.rank(); fits && axis < 0; ++axis) {
    fits = offset[axis] == 1 || agree(offset[axis], x[axis]);
  }
  call.require(fits || offset.size() == 1, "offset", "must broadcast to ", x, ", got shape ",
               offset);
  call.output_dtypes[kY] = kInt8;  // also for int4, with a code in each
  infer_like_x(call);
}

}  // namespace

const OpDef& def() {
  static const OpDef& op = immortal(define<cpu::channelwise::run_ascend_weight_quant>(
      {
          .name = "ascend_weight_quant",
          .cann_name = "AscendWeightQuant",
          .summary = "Takes the zero points off int8 weights",
          .inputs = {{"x"}, {"offset"}},
          .outputs = {{.name = "y", .dtype_attr = kDstType}},
          .attrs = {{"dst_type", kInt8}},
          .rows = {{kInt8, kInt8, {kInt8, kInt4}}},
          .infer = infer,
      },
      run_on_cuda));
  return op;
}

}  // namespace foothill::ops::ascend_weight_quant
