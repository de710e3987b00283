#include "operator_tests.h"

namespace foothill::testing::rms_norm_backward_test {
namespace {

void example() {
  // n is (1, -2) and u is (3, 2), so the mean of u * n is -0.5.
  const auto [dx, dgamma] = rms_norm_backward(
      tensor_of(kFloat32, {1, 2}, Floats{3, 1}), tensor_of(kFloat32, {1, 2}, Floats{2, -4}),
      tensor_of(kFloat32, {2}, Floats{1, 2}), tensor_of(kFloat32, {1, 1}, Floats{0.5}));
  EXPECT_EQ(values_of<float>(dx), (Floats{1.75, 0.5}));
  EXPECT_EQ(values_of<float>(dgamma), (Floats{3, -2}));
}

void add_samples(Samples& all) {
  std::vector<Shape> shapes = norm_shapes();
  shapes.insert(shapes.end(), {{129, 24}, {200, 301}, {2, 0}});
  int turn = 0;
  for (const Shape& shape : shapes) {
    const DType dtype = kFloatDTypes[++turn % 3];
    all.push_back(
        {text(dtype), call_of(moderate(dtype, shape, 1), moderate(dtype, shape),
                              moderate(turn % 2 == 0 ? dtype : kFloat32, {shape[-1]}),
                              moderate(kFloat32, shape.with(-1, 1), 0), RmsNormBackwardOptions{})});
  }
}

const bool kRegistered =
    register_tests("rms_norm_backward", {.example = example, .add_samples = add_samples});

}  // namespace
}  // namespace foothill::testing::rms_norm_backward_test
