#include "coded_samples.h"

namespace foothill::testing::quant_matmul_int4_test {
namespace {

void example() {
  // The weight is [[1, -2], [-8, 7]], and x - 8 is [-136, 2].
  const Tensor y = quant_matmul_int4(
      tensor_of(kInt8, {1, 2}, std::vector<std::int8_t>{-128, 10}),
      {tensor_of(kUInt8, {2, 1}, std::vector<std::uint8_t>{0xE1, 0x78})},
      tensor_of(kFloat32, {2}, Floats{0.5f, 2}), {.output_dtype = kFloat32, .zero_point = 8});
  EXPECT_EQ(values_of<float>(y), (Floats{-76, 572}));
}

void add_samples(Samples& all) {
  for (const CodedCase& c : coded_cases()) {
    for (const int64_t per_element : {1, 8}) {
      const int64_t groups = per_element == 1 && c.depth > 8 ? 2 : 1;
      const QuantMatmulInt4Options options{
          .group_list = c.group_list(),
          .offset = moderate(kFloat32, c.per_expert({c.columns})),
          .pertoken_scale = moderate(kFloat32, {c.rows}),
          .bias = moderate(groups == 1 ? kInt32 : kFloat32, c.per_expert({c.columns})),
          .output_dtype = kFloatDTypes[c.turn % 3],
          .zero_point = per_element == 1 ? 8 : 0,
          .packed_axis = c.packed_axis()};
      const Tensor x = wild(per_element == 1 ? kInt8 : kInt32, {c.rows, c.depth / per_element});
      const Tensor scale = moderate(kFloat32, c.per_expert({groups, c.columns}), -4);
      all.push_back(c.sample(call_of(x, c.weight(kInt32, 8), scale, options)));
    }
  }
}

const bool kRegistered =
    register_tests("quant_matmul_int4", {.example = example, .add_samples = add_samples});

}  // namespace
}  // namespace foothill::testing::quant_matmul_int4_test
