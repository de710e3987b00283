#include "operator_tests.h"

namespace foothill::testing::dynamic_block_quant_test {
namespace {

void example() {
  const Tensor x = tensor_of(kFloat32, {3, 2}, Floats{254, 3, -100, 1, 0, 63.5});
  const auto [y, scale] = dynamic_block_quant(x, {.row_block_size = 2});
  EXPECT_EQ(values_of<std::int8_t>(y), (Bytes{127, 2, -50, 0, 0, 127}));
  EXPECT_EQ(values_of<float>(scale), (Floats{2, 0.5}));
}

void add_samples(Samples& all) {
  int turn = 0;
  for (const Shape& shape : {Shape{0, 8}, Shape{3, 256}, Shape{2, 5, 37}, Shape{35, 136}}) {
    for (const int rows : {1, 3, 32}) {
      const DynamicBlockQuantOptions o{
          .dst_type = pick(++turn, {kInt8, kFloat8E4M3FN, kFloat8E5M2, kHiFloat8}),
          .row_block_size = rows,
          .col_block_size = pick(turn, {32, 96, 128, 64, 128})};
      const DType x = kFloatDTypes[turn / 2 % 3];
      all.push_back({concat("turn ", turn), call_of(moderate(x, shape), o)});
      all.push_back({concat("turn ", turn, ", wild"), call_of(wild(x, shape), o)});
    }
  }
}

const bool kRegistered =
    register_tests("dynamic_block_quant", {.example = example, .add_samples = add_samples});

}  // namespace
}  // namespace foothill::testing::dynamic_block_quant_test
