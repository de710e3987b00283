#include "operator_tests.h"

namespace foothill::testing::anti_quant_test {
namespace {

void example() {
  const Tensor y =
      anti_quant(tensor_of(kInt8, {2}, Bytes{3, -5}), tensor_of(kFloat32, {2}, Floats{0.5, 2}),
                 {.offset = tensor_of(kFloat32, {2}, Floats{1, 2}), .dst_type = kFloat32});
  EXPECT_EQ(values_of<float>(y), (Floats{2, -6}));
}

void add_samples(Samples& all) {
  int turn = 0;
  for (const DType x : {kInt8, kInt32, kUInt8, kFloat8E4M3FN, kFloat8E5M2}) {
    for (const Shape& shape : {Shape{0, 8}, Shape{3, 16}, Shape{2, 3, 37}, Shape{2, 304}}) {
      const DType real = kFloatDTypes[++turn / 2 % 3];
      const Shape columns{turn % 3 == 0 ? 1 : shape[-1] * (x == kInt32 ? 8 : 1)};
      AntiQuantOptions o{.dst_type = kFloatDTypes[turn % 3]};
      if (turn % 5 < 3) o.offset = moderate(real, columns);
      all.push_back({concat("turn ", turn), call_of(wild(x, shape), moderate(real, columns), o)});
    }
  }
}

const bool kRegistered =
    register_tests("anti_quant", {.example = example, .add_samples = add_samples});

}  // namespace
}  // namespace foothill::testing::anti_quant_test
