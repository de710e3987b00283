#include "operator_tests.h"

namespace foothill::testing::geglu_test {
namespace {

void example() {
  // Gates of 20 or more pass as they are.
  const Tensor x = tensor_of(kFloat32, {2, 2}, Floats{20, 30, 40, 0});
  const auto [y, activated] = geglu(x);
  EXPECT_EQ(values_of<float>(y), (Floats{600, 0}));
  EXPECT_EQ(values_of<float>(activated), (Floats{30, 0}));
  EXPECT_EQ(values_of<float>(geglu(x, {.dim = 0, .activate_left = true}).activated),
            (Floats{20, 30}));
}

void add_samples(Samples& all) {
  int turn = 0;
  for (const DType dtype : kFloatDTypes) {
    for (const Shape& shape : {Shape{4, 2}, Shape{6, 74}, Shape{2, 4112}, Shape{0, 16}}) {
      const GegluOptions options{.dim = ++turn % 5 == 0 ? 0 : -1,
                                 .approximate = static_cast<GeluApproximation>(turn % 3),
                                 .activate_left = turn % 7 < 3};
      all.push_back({text(dtype), call_of(moderate(dtype, shape), options)});
    }
  }
}

const bool kRegistered = register_tests("geglu", {.example = example, .add_samples = add_samples});

}  // namespace
}  // namespace foothill::testing::geglu_test
