#include "operator_tests.h"

namespace foothill::testing::quantize_test {
namespace {

void example() {
  const Tensor x = tensor_of(kFloat32, {3}, Floats{5, 7, 300});
  const Tensor two = tensor_of(kFloat32, {1}, Floats{2});
  EXPECT_EQ(values_of<std::int8_t>(quantize(x, two)), (Bytes{2, 4, 127}));
  EXPECT_EQ(values_of<std::int32_t>(
                quantize(x, two, {.offset = two, .div_mode = false, .dst_type = kInt32})),
            (Words{12, 16, 602}));
}

void add_samples(Samples& all) {
  int turn = 0;
  for (const DType dtype : {kInt8, kUInt8, kInt32, kInt4, kFloat8E4M3FN, kHiFloat8}) {
    for (const Shape& shape : {Shape{3, 5, 16}, Shape{2, 3, 38}, Shape{0, 2, 8}}) {
      for (const int axis : {0, 1, 2}) {
        const Shape channels{axis == 0 ? 1 : shape[axis]};
        QuantizeOptions o{.axis = axis, .div_mode = ++turn % 2 == 0, .dst_type = dtype};
        const DType x = pick(turn / 2, {kFloat32, kFloat16, kBFloat16});
        const std::string name = concat("turn ", turn);
        all.push_back({name + ", wild", call_of(wild(x, shape), wild(x, channels), o)});
        o.offset = moderate(pick(turn, {kInt8, kUInt8, kInt32, kBFloat16, kFloat32}), channels, 5);
        all.push_back({name, call_of(moderate(x, shape, 6), moderate(kFloat32, channels, 2), o)});
      }
    }
  }
}

const bool kRegistered =
    register_tests("quantize", {.example = example, .add_samples = add_samples});

}  // namespace
}  // namespace foothill::testing::quantize_test
