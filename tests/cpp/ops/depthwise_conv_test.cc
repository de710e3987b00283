#include "operator_tests.h"

namespace foothill::testing::depthwise_conv_test {
namespace {

void example() {
  // With its padding the first channel is 1 3 9, and the second 2 4 9.
  const Tensor y = depthwise_conv(
      tensor_of(kInt8, {1, 1, 2, 2}, Bytes{1, 2, 3, 4}),
      tensor_of(kInt8, {1, 2, 2}, Bytes{1, -1, 10, 2}),
      {.bias = tensor_of(kInt32, {2}, std::vector{100, 200}), .pad_right = 1, .pad_value = 9});
  EXPECT_EQ(y.shape(), (Shape{1, 1, 2, 2}));
  EXPECT_EQ(values_of<int32_t>(y), (std::vector{131, 206, 193, 214}));
}

void add_samples(Samples& all) {
  for (const int64_t channels : {0, 3, 16, 35, 700}) {
    const Tensor x = wild(kInt8, {2, 4, 9, channels});
    all.push_back({"plain", call_of(x, wild(kInt8, {3, 3, channels}), DepthwiseConvOptions{})});
    const DepthwiseConvOptions spread{wild(kInt32, {channels}), 2, 1, 1, 2, 1, 2, 3, 0, -7};
    all.push_back({"spread", call_of(x, wild(kInt8, {3, 2, channels}), spread)});
  }
}

const bool kRegistered =
    register_tests("depthwise_conv", {.example = example, .add_samples = add_samples});

}  // namespace
}  // namespace foothill::testing::depthwise_conv_test
