#include "operator_tests.h"

namespace foothill::testing::ascend_requant_test {
namespace {

void example() {
  // The multiplier is 0.5, and the zero point 3.
  const Tensor scale =
      tensor_of<std::uint64_t>(kUInt64, {1}, {1ULL << 46 | 3ULL << 37 | 0x3F000000});
  const Tensor x = tensor_of(kInt32, {3}, Words{5, -20, 1000});
  EXPECT_EQ(values_of<std::int8_t>(ascend_requant(x, scale)), (Bytes{5, -7, 127}));
  EXPECT_EQ(values_of<std::int8_t>(ascend_requant(x, scale, {.relu_flag = true})),
            (Bytes{5, 3, 127}));
}

void add_samples(Samples& all) {
  for (const ChannelCase& c : channel_cases()) {
    const Tensor scale = uint64_scales(c.channels, ~std::uint64_t{0} << 32, std::uint64_t{1} << 46);
    all.push_back({c.name, call_of(moderate(kInt32, c.shape, 14), scale,
                                   AscendRequantOptions{.relu_flag = c.flag})});
  }
}

const bool kRegistered =
    register_tests("ascend_requant", {.example = example, .add_samples = add_samples});

}  // namespace
}  // namespace foothill::testing::ascend_requant_test
