#include "ops/onnx_nodes/ascend_requant/signature.h"
#include "ops/onnx_nodes/define.h"

namespace foothill {
FOOTHILL_CPU_KERNEL(onnx_nodes, run_ascend_requant, const Call&)
}  // namespace foothill

namespace foothill::ops::ascend_requant {

using namespace onnx_nodes;
using enum DType;

Implementation implementation() {
  return completed<cpu::onnx_nodes::run_ascend_requant>({
      .rows = dtype_rows<Types>({{.x = kInt32, .req_scale = kUInt64, .y = kInt8}}),
      .infer = infer_like_x,
      .check_values = require_signed_output,
  });
}

}  // namespace foothill::ops::ascend_requant
