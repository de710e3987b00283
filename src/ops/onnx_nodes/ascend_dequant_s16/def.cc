#include "ops/onnx_nodes/ascend_dequant_s16/signature.h"
#include "ops/onnx_nodes/define.h"

namespace foothill {
FOOTHILL_CPU_KERNEL(onnx_nodes, run_ascend_dequant_s16, const Call&)
}  // namespace foothill

namespace foothill::ops::ascend_dequant_s16 {

using namespace onnx_nodes;
using enum DType;

Implementation implementation() {
  return completed<cpu::onnx_nodes::run_ascend_dequant_s16>({
      .rows = dtype_rows<Types>({{.x0 = kInt32, .deq_scale = kUInt64, .x1 = kInt16, .y = kInt16}}),
      .infer = infer_like_x,
      .chip_result = always_exact,
  });
}

}  // namespace foothill::ops::ascend_dequant_s16
