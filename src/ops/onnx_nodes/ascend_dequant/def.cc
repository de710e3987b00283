#include "ops/onnx_nodes/ascend_dequant/signature.h"
#include "ops/onnx_nodes/define.h"

namespace foothill {
FOOTHILL_CPU_KERNEL(onnx_nodes, run_ascend_dequant, const Call&)
}  // namespace foothill

namespace foothill::ops::ascend_dequant {

using namespace onnx_nodes;
using enum DType;

namespace {

void check_values(const Call& call) {
  if (call.dtype(kDeqScale) != kUInt64) return;
  require_bits(call, std::uint64_t{0xFF} << 40, 0, "a weight zero point of 0 in bits 40 to 47");
}

}  // namespace

Implementation implementation() {
  return completed<cpu::onnx_nodes::run_ascend_dequant>({
      .rows = dtype_rows<Types>(
          {{.x = kInt32, .deq_scale = {kUInt64, kFloat16}, .y = {kFloat32, kFloat16}}}),
      .infer = infer_like_x,
      .check_values = check_values,
  });
}

}  // namespace foothill::ops::ascend_dequant
