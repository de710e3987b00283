#include "operator_tests.h"

namespace foothill::testing::ascend_quant_test {
namespace {

void example() {
  const Tensor x = tensor_of(kFloat32, {3}, Floats{1.25f, -1.3f, 100});
  EXPECT_EQ(values_of<std::int8_t>(ascend_quant(x, 2, 3)), (Bytes{5, 0, 127}));
  const Tensor y = ascend_quant(
      x, 2, 3, {.dst_type = kInt16, .round_mode = AscendRoundMode::kCeil, .sqrt_mode = true});
  EXPECT_EQ(values_of<std::int16_t>(y), (Shorts{8, -2, 403}));
}

void add_samples(Samples& all) {
  for (const ChannelCase& c : channel_cases()) {
    const AscendQuantOptions o{.dst_type = pick(c.turn, {kInt8, kInt16, kInt4}),
                               .round_mode = static_cast<AscendRoundMode>(c.turn % 5 % 4),
                               .sqrt_mode = c.flag};
    all.push_back({c.name, call_of(moderate(c.real, c.shape), 3.7, c.flag ? -3 : 0.25, o)});
    all.push_back({c.name + ", wild", call_of(wild(c.real, c.shape), 3.7, 2, o)});
  }
}

const bool kRegistered =
    register_tests("ascend_quant", {.example = example, .add_samples = add_samples});

}  // namespace
}  // namespace foothill::testing::ascend_quant_test
