#include "ops/onnx_nodes/ascend_anti_quant/signature.h"
#include "ops/onnx_nodes/define.h"

namespace foothill {
FOOTHILL_CPU_KERNEL(onnx_nodes, run_ascend_anti_quant, const Call&)
}  // namespace foothill

namespace foothill::ops::ascend_anti_quant {

using namespace onnx_nodes;
using enum DType;

namespace {

void infer(Call& call) {
  check_scale_and_offset(call);
  infer_like_x(call);
}

}  // namespace

Implementation implementation() {
  return completed<cpu::onnx_nodes::run_ascend_anti_quant>({
      .rows = dtype_rows<Types>({{.x = kInt8, .y = {kFloat32, kFloat16}}}),
      .infer = infer,
  });
}

}  // namespace foothill::ops::ascend_anti_quant
