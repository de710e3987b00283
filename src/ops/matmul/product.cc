#include "ops/matmul/product.h"

#include "cpu/dispatch.h"
#include "cpu/flat.h"
#include "ops/matmul/packing.h"

namespace foothill {
FOOTHILL_CPU_KERNEL(matmul, multiply_tiles, const ops::matmul::Product&, int64_t, int64_t)
}  // namespace foothill

namespace foothill::ops::matmul {

void check_depth(const Call& call, int x, int weight, const Shape& weight_shape) {
  const Shape& x_shape = call.shape(x);
  call.require(agree(weight_shape[-2], x_shape[-1]), call.name(weight), "must have ", x_shape[-1],
               " rows to go with ", x_shape, ", got shape ", weight_shape);
  call.require(std::max(x_shape[-1], weight_shape[-2]) <= kMaxDepth, call.name(x),
               "must have at most ", kMaxDepth, " columns for the sum to fit in int32, got shape ",
               x_shape);
  for (const auto& [input, shape] : {std::pair(x, x_shape), std::pair(weight, weight_shape)}) {
    call.require(!call.on(kAscend910s) || shape[-1] <= 65535, call.name(input),
                 "must have at most 65535 columns on ", call.soc, ", got shape ", shape);
  }
}

Scaling Scaling::of(const Call& call, int scale, int pertoken_scale, int bias,
                    const Tensor* offset) {
  const bool integer_bias = call.has(bias) && call.dtype(bias) == DType::kInt32;
  return {call.output(0).dtype() != DType::kInt32 ? call.input_if_any(scale) : nullptr,
          call.input_if_any(pertoken_scale), integer_bias ? &call.input(bias) : nullptr,
          call.has(bias) && !integer_bias ? &call.input(bias) : offset};
}

Window window_of(const Tensor& weight, int64_t matrix) {
  const int64_t depth = weight.shape()[-2];
  const int64_t width = weight.shape()[-1];
  const std::byte* data = cpu::Flat(weight).address(matrix * depth * width);
  return {reinterpret_cast<const std::uint8_t*>(data), weight.stride(-2), weight.stride(-1), depth,
          width};
}

int64_t band_height(int64_t rows, int64_t depth) {
  // A band, widened to 16 bits, shares the second-level cache with a strip.
  constexpr int64_t kBandBytes = 256 << 10;
  constexpr int64_t kMostRows = 64;
  constexpr int64_t kRowStep = 8;
  const int64_t fit = kBandBytes / (2 * std::max<int64_t>(depth, 1)) / kRowStep * kRowStep;
  return std::clamp<int64_t>(rows, 1, std::clamp(fit, kRowStep, kMostRows));
}

Split split_tiles(const Call& call, int64_t bands, int64_t height, int64_t depth, int64_t columns) {
  // Reading a strip costs about as much as multiplying it by four rows.
  const int64_t cost = (height + 4) * (depth + 16) * kStripWidth / 16;
  return {bands * strips_of(columns), cost, call.executor->num_threads()};
}

std::string describe_weight(const Tensor& weight) {
  return weight.layout() == Tensor::Layout::kPacked ? "packed" : "read where it lies";
}

std::string describe_tile(int64_t height) {
  return concat(height, " rows by ", kStripWidth, " columns");
}

void multiply(const Product& product, const Split& tiles, Executor& executor) {
  const auto kernel = cpu::matmul::multiply_tiles();
  parallel_for(executor, tiles, [&](int64_t first, int64_t last) { kernel(product, first, last); });
}

}  // namespace foothill::ops::matmul
