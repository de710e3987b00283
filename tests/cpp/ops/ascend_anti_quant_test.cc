#include "operator_tests.h"

namespace foothill::testing::ascend_anti_quant_test {
namespace {

void example() {
  const Tensor x = tensor_of(kInt8, {2}, Bytes{7, -1});
  EXPECT_EQ(values_of<float>(ascend_anti_quant(x, 0.5, 3)), (Floats{2, -2}));
  EXPECT_EQ(values_of<float>(ascend_anti_quant(x, 0.5, 3, {.sqrt_mode = true})), (Floats{1, -1}));
}

void add_samples(Samples& all) {
  for (const ChannelCase& c : channel_cases()) {
    all.push_back({c.name, call_of(wild(kInt8, c.shape), 0.37, -2.5,
                                   AscendAntiQuantOptions{c.real, c.flag})});
  }
}

const bool kRegistered =
    register_tests("ascend_anti_quant", {.example = example, .add_samples = add_samples});

}  // namespace
}  // namespace foothill::testing::ascend_anti_quant_test
