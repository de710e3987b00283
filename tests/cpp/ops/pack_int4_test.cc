#include "operator_tests.h"

namespace foothill::testing::pack_int4_test {
namespace {

void example() {
  const Tensor values = tensor_of(kFloat32, {1, 8}, Floats{0.5f, -1, 1.25f, 8, -0.0f, 6, 0.75f, 3});
  EXPECT_EQ(values_of<int32_t>(pack_int4(values)), std::vector<int32_t>{0x507802A1});
}

void add_samples(Samples& all) {
  for (const DType dtype : {kInt32, kFloat32}) {
    for (const Shape& shape : {Shape{3, 8}, Shape{2, 5, 520}, Shape{0, 16}}) {
      all.push_back({text(dtype), call_of(moderate(dtype, shape), PackInt4Options{})});
    }
  }
}

const bool kRegistered =
    register_tests("pack_int4", {.example = example, .add_samples = add_samples});

}  // namespace
}  // namespace foothill::testing::pack_int4_test
