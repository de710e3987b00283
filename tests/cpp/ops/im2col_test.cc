#include "operator_tests.h"

namespace foothill::testing::im2col_test {
namespace {

void example() {
  // With its padding the image is   9 9 9
  //                                 1 2 9
  //                                 3 4 9
  const Tensor y =
      im2col(tensor_of(kInt8, {1, 2, 2, 1}, Bytes{1, 2, 3, 4}),
             {.kernel_w = 2, .stride_h = 2, .pad_top = 1, .pad_right = 1, .pad_value = 9});
  EXPECT_EQ(y.shape(), (Shape{1, 2, 2, 2}));
  EXPECT_EQ(values_of<std::int8_t>(y), (Bytes{9, 9, 9, 9, 3, 4, 4, 9}));
}

void add_samples(Samples& all) {
  for (const int64_t channels : {0, 3, 16, 35}) {
    const Tensor x = wild(kInt8, {2, 5, 6, channels});
    all.push_back({"plain", call_of(x, Im2colOptions{.kernel_h = 2, .kernel_w = 3})});
    all.push_back({"spread", call_of(x, Im2colOptions{3, 2, 2, 1, 1, 2, 1, 2, 3, 0, -7})});
  }
}

const bool kRegistered = register_tests("im2col", {.example = example, .add_samples = add_samples});

}  // namespace
}  // namespace foothill::testing::im2col_test
