#include "coded_samples.h"

namespace foothill::testing::weight_quant_matmul_test {
namespace {

Tensor bfloat16_of(const Shape& shape, const std::vector<std::uint16_t>& bits) {
  return tensor_of(kBFloat16, shape, bits);
}

void example() {
  // x is [1, -1]. (88 - 1) * 3 is 261, which rounds to 260, and (87 - 1) * 3 is 258.
  const Tensor y =
      weight_quant_matmul(bfloat16_of({1, 2}, {0x3F80, 0xBF80}),
                          {tensor_of(kInt8, {2, 1}, std::vector<std::int8_t>{88, 87})},
                          bfloat16_of({1}, {0x4040}), {.offset = bfloat16_of({1}, {0xBF80})});
  EXPECT_EQ(values_of<std::uint16_t>(y), std::vector<std::uint16_t>{0x4000});
}

void add_samples(Samples& all) {
  for (const CodedCase& c : coded_cases()) {
    for (const auto& [codes, per_element] :
         {std::pair(kInt8, 1), {kInt32, 8}, {kFloat8E4M3FN, 1}}) {
      const DType dtype = c.turn % 3 == 0 ? kBFloat16 : kFloat16;
      const int64_t group_size = per_element == 8 ? 32 : 0;
      const Shape shape = c.per_expert({group_size > 0 ? ceil_div(c.depth, 32) : 1, c.columns});
      WeightQuantMatmulOptions options{.group_list = c.group_list(),
                                       .bias = moderate(kFloat32, c.per_expert({c.columns})),
                                       .group_size = group_size,
                                       .packed_axis = c.packed_axis()};
      if (c.turn % 4 != 0) options.offset = moderate(dtype, shape);
      all.push_back(
          c.sample(call_of(moderate(dtype, {c.rows, c.depth}), c.weight(codes, per_element),
                           moderate(dtype, shape, -2), options)));
    }
  }
}

const bool kRegistered =
    register_tests("weight_quant_matmul", {.example = example, .add_samples = add_samples});

}  // namespace
}  // namespace foothill::testing::weight_quant_matmul_test
