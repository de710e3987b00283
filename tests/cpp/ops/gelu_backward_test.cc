#include "operator_tests.h"

namespace foothill::testing::gelu_backward_test {
namespace {

void example() {
  const Tensor grad = tensor_of(kFloat32, {3}, Floats{6, 5, 4});
  const Tensor x = tensor_of(kFloat32, {3}, Floats{0, 20, -200});
  EXPECT_EQ(values_of<float>(gelu_backward(grad, x, {.approximate = GeluApproximation::kTanh})),
            (Floats{3, 5, 0}));
}

void add_samples(Samples& all) {
  int turn = 0;
  for (const GeluApproximation approximate :
       {GeluApproximation::kNone, GeluApproximation::kTanh, GeluApproximation::kSigmoid}) {
    for (const Shape& shape : {Shape{5, 37}, Shape{2, 3, 400}}) {
      const DType dtype = kFloatDTypes[++turn % 3];
      all.push_back({text(dtype), call_of(moderate(dtype, shape), moderate(dtype, shape, 4),
                                          GeluBackwardOptions{approximate})});
    }
    all.push_back({"wild", call_of(moderate(kFloat32, {2504}), wild(kFloat32, {2504}),
                                   GeluBackwardOptions{approximate})});
  }
}

const bool kRegistered =
    register_tests("gelu_backward", {.example = example, .add_samples = add_samples});

}  // namespace
}  // namespace foothill::testing::gelu_backward_test
