#include "operator_tests.h"

namespace foothill::testing::ascend_dequant_s16_test {
namespace {

void example() {
  const Tensor y = ascend_dequant_s16(
      tensor_of(kInt32, {2, 2}, Words{-9, 1000, 200000, -50}),
      tensor_of<std::uint64_t>(kUInt64, {2}, {0x100000000, 0x300000000}),
      {.x1 = tensor_of<std::int16_t>(kInt16, {2}, {-100, 5}), .relu_flag = true});
  EXPECT_EQ(values_of<std::int16_t>(y), (std::vector<std::int16_t>{0, 67, 32667, 1}));
}

void add_samples(Samples& all) {
  for (const Shape& shape : {Shape{3, 5, 7001}, Shape{9001, 5, 3}}) {
    const Tensor x = moderate(kInt32, shape, 24);
    const Tensor shifts = wild(kUInt64, {5});
    const AscendDequantS16Options o{.x1 = wild(kInt16, {5}), .relu_flag = shape[0] == 3};
    all.push_back({"per channel", call_of(x, shifts, o)});
  }
}

void add_gpu_samples(Samples& all) {
  for (const Shape& shape : std::initializer_list<Shape>{
           {2, 3, 16, 16}, {3, 4, 9}, {5, 7, 2}, {50, 6}, {2, 1, 3}, {0, 3, 2}}) {
    const Tensor x = wild(kInt32, shape);
    const Tensor channels = wild(kUInt64, {shape[1]});
    const Tensor biases = wild(kInt16, {shape[1]});
    all.push_back({"per channel", call_of(x, channels, AscendDequantS16Options{.x1 = biases})});
    all.push_back({"one scale", call_of(x, wild(kUInt64, {1}),
                                        AscendDequantS16Options{.x1 = biases, .relu_flag = true})});
    all.push_back(
        {"one bias", call_of(x, channels, AscendDequantS16Options{.x1 = wild(kInt16, {1})})});
    all.push_back({"no bias", call_of(x, wild(kUInt64, {1}), AscendDequantS16Options{})});
  }
}

const bool kRegistered = register_tests(
    "ascend_dequant_s16",
    {.example = example, .add_samples = add_samples, .add_gpu_samples = add_gpu_samples});

}  // namespace
}  // namespace foothill::testing::ascend_dequant_s16_test
