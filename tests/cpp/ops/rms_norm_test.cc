#include "operator_tests.h"

namespace foothill::testing::rms_norm_test {
namespace {

void example() {
  // The mean square is 12.5.
  const auto [y, rstd] = rms_norm(tensor_of(kFloat32, {1, 2}, Floats{3, -4}),
                                  tensor_of(kFloat32, {2}, Floats{1, 2}), {.epsilon = 3.5});
  EXPECT_EQ(values_of<float>(y), (Floats{0.75, -2}));
  EXPECT_EQ(values_of<float>(rstd), Floats{0.25});
}

void add_samples(Samples& all) {
  int turn = 0;
  for (const Shape& shape : norm_shapes()) {
    const DType dtype = kFloatDTypes[++turn % 3];
    all.push_back({text(dtype), call_of(moderate(dtype, shape),
                                        moderate(turn % 2 == 0 ? dtype : kFloat32, {shape[-1]}),
                                        RmsNormOptions{})});
    all.push_back({"Gemma", call_of(moderate(dtype, shape), moderate(dtype, {shape[-1]}),
                                    RmsNormOptions{.unit_offset = true})});
  }
  all.push_back(
      {"no columns", call_of(wild(kFloat16, {2, 0}), wild(kFloat16, {0}), RmsNormOptions{})});
  for (const DType dtype : kFloatDTypes) {
    all.push_back({"two axes", call_of(moderate(dtype, {3, 6, 50}), moderate(dtype, {6, 50}),
                                       RmsNormOptions{.epsilon = 0})});
    all.push_back({"wild", call_of(wild(dtype, {300, 3}), wild(dtype, {3}), RmsNormOptions{})});
  }
}

const bool kRegistered =
    register_tests("rms_norm", {.example = example, .add_samples = add_samples});

}  // namespace
}  // namespace foothill::testing::rms_norm_test
