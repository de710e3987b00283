#include "operator_tests.h"

namespace foothill::testing::ascend_weight_quant_test {
namespace {

void example() {
  const Tensor y = ascend_weight_quant(tensor_of(kInt8, {2, 2}, Bytes{5, 120, -128, 0}),
                                       tensor_of(kInt8, {2}, Bytes{2, -10}));
  EXPECT_EQ(values_of<std::int8_t>(y), (Bytes{3, 127, -128, 10}));
}

void add_samples(Samples& all) {
  for (const ChannelCase& c : channel_cases()) {
    const Tensor offset = wild(kInt8, c.flag ? c.shape : Shape{c.shape[-1]});
    all.push_back({c.name, call_of(wild(kInt8, c.shape), offset, AscendWeightQuantOptions{})});
  }
}

const bool kRegistered =
    register_tests("ascend_weight_quant", {.example = example, .add_samples = add_samples});

}  // namespace
}  // namespace foothill::testing::ascend_weight_quant_test
