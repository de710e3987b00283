#include "operator_tests.h"

namespace foothill::testing::add_rms_norm_quant_test {
namespace {

void example() {
  // The sum is (3, -4), whose mean square is 12.5, so the norm is (0.75, -2).
  const auto floats = [](float a, float b) { return tensor_of(kFloat32, {2}, Floats{a, b}); };
  const auto [y1, y2, x] =
      add_rms_norm_quant(floats(1, -1), floats(2, -3), floats(1, 2), floats(0.25, 0.01f),
                         {.offset1 = tensor_of(kInt32, {2}, Words{10, 0}), .epsilon = 3.5});
  EXPECT_EQ(values_of<std::int8_t>(y1), (Bytes{13, -128}));
  EXPECT_FALSE(y2);
  EXPECT_EQ(values_of<float>(x), (Floats{3, -4}));
}

void add_samples(Samples& all) {
  const std::array formats{kInt8, kFloat8E4M3FN, kHiFloat8, kFloat8E5M2};
  int turn = 0;
  for (const Shape& shape : norm_shapes()) {
    const DType dtype = kFloatDTypes[++turn % 3];
    const Shape row{shape[-1]};
    AddRmsNormQuantOptions options{.div_mode = turn % 5 != 0, .dst_type = formats[turn % 4]};
    if (turn % 4 != 1) options.offset1 = moderate(turn % 2 == 0 ? kInt32 : dtype, row);
    if (turn % 2 != 0) {
      options.beta = moderate(dtype, row, 0);
      options.scale2 = moderate(kFloat32, row, 1);
      options.offset2 = moderate(kFloat32, row, 2);
    }
    all.push_back({text(dtype), call_of(moderate(dtype, shape), moderate(dtype, shape, 2),
                                        moderate(dtype, row), moderate(dtype, row, 1), options)});
  }
  all.push_back({"wild", call_of(wild(kFloat16, {30, 2, 4}), moderate(kFloat16, {30, 2, 4}),
                                 moderate(kFloat16, {2, 4}), wild(kFloat32, {2, 4}),
                                 AddRmsNormQuantOptions{})});
}

const bool kRegistered =
    register_tests("add_rms_norm_quant", {.example = example, .add_samples = add_samples});

}  // namespace
}  // namespace foothill::testing::add_rms_norm_quant_test
