#include "operator_tests.h"

namespace foothill::testing::glu_backward_test {
namespace {

void example() {
  // SiLU has the slope 1 at 40, and 0.5 at 0.
  const Tensor grad = tensor_of(kFloat32, {2}, Floats{2, 3});
  const Tensor x = tensor_of(kFloat32, {4}, Floats{40, 0, 5, 8});
  EXPECT_EQ(values_of<float>(glu_backward(grad, x)), (Floats{10, 12, 80, 0}));
}

void add_samples(Samples& all) {
  int turn = 0;
  for (const DType dtype : kFloatDTypes) {
    for (const Shape& half :
         {Shape{4, 1}, Shape{6, 37}, Shape{2, 2056}, Shape{0, 8}, Shape{3, 16}}) {
      const int dim = ++turn % 7 == 0 ? 0 : -1;
      const GluBackwardOptions options{.dim = dim,
                                       .activation = static_cast<GateActivation>(turn % 4),
                                       .activate_left = turn % 3 != 0};
      all.push_back(
          {text(dtype), call_of(moderate(dtype, half),
                                moderate(dtype, half.with(dim, 2 * half[dim])), options)});
    }
  }
}

const bool kRegistered =
    register_tests("glu_backward", {.example = example, .add_samples = add_samples});

}  // namespace
}  // namespace foothill::testing::glu_backward_test
