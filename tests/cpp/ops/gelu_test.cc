#include "operator_tests.h"

namespace foothill::testing::gelu_test {
namespace {

void example() {
  const Tensor x = tensor_of(kFloat32, {4}, Floats{0, 20, -200, 1});
  for (const auto& [approximate, at_one] : {std::pair{GeluApproximation::kNone, 0.84134475f},
                                            {GeluApproximation::kTanh, 0.84119199f},
                                            {GeluApproximation::kSigmoid, 0.84579577f}}) {
    const Floats y = values_of<float>(gelu(x, {.approximate = approximate}));
    EXPECT_EQ(Floats(y.begin(), y.end() - 1), (Floats{0, 20, 0}));
    EXPECT_FLOAT_EQ(y.back(), at_one);
  }
}

void add_samples(Samples& all) {
  int turn = 0;
  for (const GeluApproximation approximate :
       {GeluApproximation::kNone, GeluApproximation::kTanh, GeluApproximation::kSigmoid}) {
    for (const Shape& shape : {Shape{}, Shape{5, 37}, Shape{2, 3, 400}, Shape{0, 16}}) {
      const DType dtype = kFloatDTypes[++turn % 3];
      all.push_back({text(dtype), call_of(moderate(dtype, shape, 4), GeluOptions{approximate})});
    }
    all.push_back({"wild", call_of(wild(kFloat32, {2, 2504}), GeluOptions{approximate})});
  }
}

const bool kRegistered = register_tests("gelu", {.example = example, .add_samples = add_samples});

}  // namespace
}  // namespace foothill::testing::gelu_test
