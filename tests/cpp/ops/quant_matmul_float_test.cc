#include "coded_samples.h"

namespace foothill::testing::quant_matmul_float_test {
namespace {

Tensor bytes_of(const Shape& shape, const std::vector<std::uint8_t>& codes, DType dtype = kUInt8) {
  return tensor_of(dtype, shape, codes);
}

void example() {
  // x is [1.5, -4] times 2, and the weight [[0.5, 6], [-1, 3]] times [4, 0.5].
  const Tensor y = quant_matmul_float(bytes_of({1, 2}, {0x3C, 0xC8}, kFloat8E4M3FN),
                                      {bytes_of({2, 1}, {0x71, 0x5A})},
                                      {.scale = bytes_of({1, 2, 2}, {129, 255, 126, 255}),
                                       .pertoken_scale = bytes_of({1, 1, 2}, {128, 255}),
                                       .output_dtype = kFloat32,
                                       .weight_format = OperandFormat::kFloat4E2M1});
  EXPECT_EQ(values_of<float>(y), (Floats{38, -3}));
}

// Returns E8M0 scales near 1.
Tensor mx_scales(const Shape& shape) {
  Tensor scales = wild(kUInt8, shape);
  for (auto& code : std::span(scales.data<std::uint8_t>(), scales.size())) code = 124 + code % 6;
  return scales;
}

void add_samples(Samples& all) {
  for (const CodedCase& c : coded_cases()) {
    for (const auto& [dtype, format, per_element] :
         {std::tuple(kFloat8E4M3FN, OperandFormat::kAuto, 1),
          {kFloat8E5M2, OperandFormat::kAuto, 1},
          {kUInt8, OperandFormat::kHiFloat8, 1},
          {kUInt8, OperandFormat::kFloat4E2M1, 2}}) {
      const bool mx = per_element == 2 || c.turn % 3 == 0;
      const int64_t pairs = ceil_div(c.depth, 64);
      const QuantMatmulFloatOptions options{
          .group_list = c.group_list(),
          .scale = mx ? mx_scales(c.per_expert({pairs, c.columns, 2}))
                      : moderate(kFloat32, c.per_expert({c.columns})),
          .pertoken_scale = mx ? mx_scales({c.rows, pairs, 2}) : moderate(kFloat32, {c.rows}),
          .output_dtype = kFloatDTypes[c.turn % 3],
          .x_format = format,
          .weight_format = format,
          .packed_axis = c.packed_axis()};
      const Tensor x = moderate(dtype, {c.rows, c.depth / per_element}, 6);
      all.push_back(c.sample(call_of(x, c.weight(dtype, per_element), options)));
    }
  }
}

const bool kRegistered =
    register_tests("quant_matmul_float", {.example = example, .add_samples = add_samples});

}  // namespace
}  // namespace foothill::testing::quant_matmul_float_test
