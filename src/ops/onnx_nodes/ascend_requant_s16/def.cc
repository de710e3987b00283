#include "ops/onnx_nodes/ascend_requant_s16/signature.h"
#include "ops/onnx_nodes/define.h"

namespace foothill {
FOOTHILL_CPU_KERNEL(onnx_nodes, run_ascend_requant_s16, const Call&)
}  // namespace foothill

namespace foothill::ops::ascend_requant_s16 {

using namespace onnx_nodes;
using enum DType;

namespace {

void infer(Call& call) {
  call.require_shape(kX1, {call.shape(kX0)}, " as x0 has");
  infer_like_x(call);
  if (call.attr<bool>(kDualOutput)) call.yield(kY1, call.shape(kX0));
}

}  // namespace

Implementation implementation() {
  return completed<cpu::onnx_nodes::run_ascend_requant_s16>({
      .rows = dtype_rows<Types>(
          {{.x0 = kInt16, .req_scale = kUInt64, .x1 = kInt16, .y0 = kInt8, .y1 = kInt16}}),
      .infer = infer,
      .check_values = require_signed_output,
  });
}

}  // namespace foothill::ops::ascend_requant_s16
