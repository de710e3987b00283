#include "operator_tests.h"

namespace foothill::testing::ascend_requant_s16_test {
namespace {

void example() {
  // The multiplier is 0.5, and the zero point 3.
  const Tensor scale =
      tensor_of<std::uint64_t>(kUInt64, {1}, {1ULL << 46 | 3ULL << 37 | 0x3F000000});
  const auto [y0, y1] =
      ascend_requant_s16(tensor_of(kInt16, {3}, Shorts{1, -30, 30000}), scale,
                         {.x1 = tensor_of(kInt16, {3}, Shorts{4, 10, 30000}), .dual_output = true});
  EXPECT_EQ(values_of<std::int8_t>(y0), (Bytes{5, -7, 127}));
  EXPECT_EQ(values_of<std::int16_t>(y1.value()), (Shorts{5, -20, 32767}));
}

void add_samples(Samples& all) {
  for (const ChannelCase& c : channel_cases()) {
    const Tensor scale = uint64_scales(c.channels, ~std::uint64_t{0} << 32, std::uint64_t{1} << 46);
    AscendRequantS16Options o{.dual_output = c.turn % 3 != 1, .relu_flag = c.turn % 4 == 0};
    if (c.flag) o.x1 = wild(kInt16, c.shape);
    all.push_back({c.name, call_of(wild(kInt16, c.shape), scale, o)});
  }
}

const bool kRegistered =
    register_tests("ascend_requant_s16", {.example = example, .add_samples = add_samples});

}  // namespace
}  // namespace foothill::testing::ascend_requant_s16_test
