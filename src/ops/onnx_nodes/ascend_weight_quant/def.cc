#include "ops/onnx_nodes/ascend_weight_quant/signature.h"
#include "ops/onnx_nodes/define.h"

namespace foothill {
FOOTHILL_CPU_KERNEL(onnx_nodes, run_ascend_weight_quant, const Call&)
}  // namespace foothill

namespace foothill::ops::ascend_weight_quant {

using namespace onnx_nodes;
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
  call.output_dtypes[kY] = kInt8;  // int4 too is stored one per int8
  infer_like_x(call);
}

}  // namespace

Implementation implementation() {
  return completed<cpu::onnx_nodes::run_ascend_weight_quant>({
      .rows = dtype_rows<Types>({{.x = kInt8, .offset = kInt8, .y = {kInt8, kInt4}}}),
      .infer = infer,
      .chip_result = always_exact,
  });
}

}  // namespace foothill::ops::ascend_weight_quant
