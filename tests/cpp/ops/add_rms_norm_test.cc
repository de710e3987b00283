#include "operator_tests.h"

namespace foothill::testing::add_rms_norm_test {
namespace {

void example() {
  const Tensor gamma = tensor_of(kFloat32, {2}, Floats{1, 2});
  const auto [y, rstd, x] = add_rms_norm(
      tensor_of(kFloat32, {1, 2}, Floats{1, -5}), tensor_of(kFloat32, {1, 2}, Floats{2, 1}), gamma,
      {.beta = tensor_of(kFloat32, {2}, Floats{10, 20}), .epsilon = 3.5});
  EXPECT_EQ(values_of<float>(y), (Floats{10.75, 18}));
  EXPECT_EQ(values_of<float>(rstd), Floats{0.25});
  EXPECT_EQ(values_of<float>(x), (Floats{3, -4}));
}

void add_samples(Samples& all) {
  int turn = 0;
  for (const Shape& shape : norm_shapes()) {
    const DType dtype = kFloatDTypes[turn++ % 3];
    AddRmsNormOptions o;
    if (turn % 2 == 0) o.beta = moderate(dtype, {shape[-1]}, 0);
    all.push_back({text(dtype), call_of(moderate(dtype, shape), moderate(dtype, shape, 1),
                                        moderate(dtype, {shape[-1]}), o)});
  }
  for (const DType dtype : kFloatDTypes) {
    all.push_back({"wild", call_of(wild(dtype, {150, 2, 4}), moderate(dtype, {150, 2, 4}, 15),
                                   wild(dtype, {2, 4}), AddRmsNormOptions{})});
  }
}

const bool kRegistered =
    register_tests("add_rms_norm", {.example = example, .add_samples = add_samples});

}  // namespace
}  // namespace foothill::testing::add_rms_norm_test
