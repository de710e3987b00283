#include "ops/matmul/common.h"

#include "gemm/packing.h"

namespace foothill::ops::matmul {

void check_depth(const Call& call, int x, int weight, const Shape& weight_shape) {
  const Shape& x_shape = call.shape(x);
  call.require(agree(weight_shape[-2], x_shape[-1]), call.name(weight), "must have ", x_shape[-1],
               " rows to go with ", x_shape, ", got shape ", weight_shape);
  const bool sums_floats = kFloatTypes.contains(call.dtype(x));
  call.require(sums_floats || std::max(x_shape[-1], weight_shape[-2]) <= gemm::kMaxDepth,
               call.name(x), "must have at most ", gemm::kMaxDepth,
               " columns for the sum to fit in int32, got shape ", x_shape);
  for (const auto& [input, shape] : {std::pair(x, x_shape), std::pair(weight, weight_shape)}) {
    call.require(!call.on(kAscend910s) || shape[-1] <= 65535, call.name(input),
                 "must have at most 65535 columns on ", call.soc, ", got shape ", shape);
  }
}

gemm::Scaling scaling_of(const Call& call, int scale, int pertoken_scale, int bias,
                         const Tensor* offset) {
  const bool integer_bias = call.has(bias) && call.dtype(bias) == DType::kInt32;
  return {call.output(0).dtype() != DType::kInt32 ? call.input_if_any(scale) : nullptr,
          call.input_if_any(pertoken_scale), integer_bias ? &call.input(bias) : nullptr,
          call.has(bias) && !integer_bias ? &call.input(bias) : offset};
}

std::string describe_weight(const Tensor& weight) {
  return weight.layout() == Tensor::Layout::kPacked ? "packed" : "read in place";
}

std::string describe_tile(int64_t height) {
  return concat(height, " rows by ", gemm::kBlockWidth, " columns");
}

}  // namespace foothill::ops::matmul
