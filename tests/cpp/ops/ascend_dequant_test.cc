#include "operator_tests.h"

namespace foothill::testing::ascend_dequant_test {
namespace {

void example() {
  const Tensor x = tensor_of(kInt32, {1, 2}, Words{6, 3});
  const Tensor scale = tensor_of(kFloat16, {2}, Halves{0x3800, 0xC000});  // 0.5 and -2
  EXPECT_EQ(values_of<float>(ascend_dequant(x, scale, {.relu_flag = true})), (Floats{3, 0}));
  EXPECT_EQ(values_of<float>(ascend_dequant(x, scale, {.sqrt_mode = true})), (Floats{1.5, 12}));
}

void add_samples(Samples& all) {
  for (const ChannelCase& c : channel_cases()) {
    const Tensor scale = c.flag ? uint64_scales(c.channels, 0, 0) : wild(kFloat16, c.channels);
    all.push_back(
        {c.name, call_of(moderate(kInt32, c.shape, 14), scale,
                         AscendDequantOptions{c.real, c.turn % 3 == 1, c.turn % 5 == 1})});
  }
}

const bool kRegistered =
    register_tests("ascend_dequant", {.example = example, .add_samples = add_samples});

}  // namespace
}  // namespace foothill::testing::ascend_dequant_test
