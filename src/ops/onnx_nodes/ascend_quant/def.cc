#include "ops/onnx_nodes/ascend_quant/signature.h"
#include "ops/onnx_nodes/define.h"

namespace foothill {
FOOTHILL_CPU_KERNEL(onnx_nodes, run_ascend_quant, const Call&)
}  // namespace foothill

namespace foothill::ops::ascend_quant {

using namespace onnx_nodes;
using enum DType;

namespace {

void infer(Call& call) {
  check_scale_and_offset(call);
  call.require(std::abs(call.attr<double>(kOffset)) <= 0x1p20, "offset",
               "must be within 2^20 of zero, got ", call.attr<double>(kOffset));
  if (call.attr<DType>(kDstType) == kInt4) call.output_dtypes[kY] = kInt8;  // one int4 per int8
  infer_like_x(call);
}

}  // namespace

Implementation implementation() {
  return completed<cpu::onnx_nodes::run_ascend_quant>({
      .rows = dtype_rows<Types>({{.x = {kFloat32, kFloat16}, .y = {kInt8, kInt16, kInt4}}}),
      .infer = infer,
  });
}

}  // namespace foothill::ops::ascend_quant
