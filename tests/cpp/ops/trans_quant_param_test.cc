#include "operator_tests.h"

namespace foothill::testing::trans_quant_param_test {
namespace {

void example() {
  const Tensor y = trans_quant_param(tensor_of(kFloat32, {1}, Floats{0.1f}),
                                     {.offset = tensor_of(kFloat32, {1}, Floats{-3})});
  EXPECT_EQ(values_of<std::int64_t>(y), Longs{0x7FA03DCCC000});
}

void add_samples(Samples& all) {
  all.push_back({"matrix", call_of(wild(kFloat32, {3, 37}), TransQuantParamOptions{})});
  int turn = 0;
  for (const auto& [scales, offsets] : {std::pair(0, 0), {1, 37}, {37, 1}, {300, 300}}) {
    const TransQuantParamOptions o{.offset = moderate(kFloat32, {offsets}, 9),
                                   .round_mode = ++turn % 2};
    all.push_back({concat("turn ", turn), call_of(wild(kFloat32, {scales}), o)});
  }
}

GpuPlans gpu_plans() { return {{"traversal"}, {{{"a thread per word"}}}}; }

const bool kRegistered = register_tests(
    "trans_quant_param", {.example = example, .add_samples = add_samples, .gpu_plans = gpu_plans});

}  // namespace
}  // namespace foothill::testing::trans_quant_param_test
