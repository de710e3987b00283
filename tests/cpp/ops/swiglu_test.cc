#include "operator_tests.h"

namespace foothill::testing::swiglu_test {
namespace {

void example() {
  // Gates of 40 or more pass as they are.
  const Tensor x = tensor_of(kFloat32, {2, 2}, Floats{40, 60, 80, -4});
  EXPECT_EQ(values_of<float>(swiglu(x)), (Floats{2400, -320}));
  EXPECT_EQ(values_of<float>(swiglu(x, {.dim = 0})), (Floats{3200, -240}));
}

void add_samples(Samples& all) {
  for (const DType dtype : kFloatDTypes) {
    for (const Shape& shape : {Shape{3, 2}, Shape{5, 74}, Shape{2, 3, 256}, Shape{0, 16}}) {
      all.push_back({text(dtype), call_of(moderate(dtype, shape), SwigluOptions{})});
    }
    all.push_back({"wild", call_of(wild(dtype, {2, 20016}), SwigluOptions{})});
    all.push_back({"inner", call_of(moderate(dtype, {3, 6, 8}), SwigluOptions{.dim = 1})});
  }
}

const bool kRegistered = register_tests("swiglu", {.example = example, .add_samples = add_samples});

}  // namespace
}  // namespace foothill::testing::swiglu_test
