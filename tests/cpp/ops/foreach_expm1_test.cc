#include "operator_tests.h"

namespace foothill::testing::foreach_expm1_test {
namespace {

void example() {
  const std::vector x = {tensor_of(kFloat32, {2}, Floats{1, 1e-8f}), Tensor(kFloat32, {0})};
  foreach_expm1(x, {.out = x});
  EXPECT_EQ(values_of<float>(x[0]), (Floats{1.7182819f, 1e-8f}));
}

void add_samples(Samples& all) {
  for (const DType dtype : kFloatDTypes) {
    const std::vector x = {wild(dtype, {70001}), moderate(dtype, {0}), moderate(dtype, {70001})};
    all.push_back({text(dtype), call_of(x, ForeachOptions{})});
  }
}

void add_gpu_samples(Samples& all) {
  const auto add_list = [&](const std::vector<Tensor>& x) {
    all.push_back({concat(x.size(), " members"), call_of(x, ForeachOptions{})});
  };
  for (const int length : {32, 33, 1100}) {
    std::vector<Tensor> x;
    x.reserve(length);
    for (int i = 0; i < length; ++i)
      x.push_back(moderate(kFloat32, {i % 500 == 3 ? 700 : i % 13, 3}));
    add_list(x);
  }
  add_list({moderate(kFloat16, {0})});
  for (const DType half : {kFloat16, kBFloat16}) {
    add_list({all_values(half, {256, 256}), moderate(half, Shape())});
  }
}

GpuPlans gpu_plans() {
  return {{"traversal", "access"}, {{{"the list in one launch", "several launches"}, kAccesses}}};
}

const bool kRegistered = register_tests("foreach_expm1", {.example = example,
                                                          .add_samples = add_samples,
                                                          .add_gpu_samples = add_gpu_samples,
                                                          .gpu_plans = gpu_plans});

}  // namespace
}  // namespace foothill::testing::foreach_expm1_test
