#include "operator_tests.h"

namespace foothill::testing::la_preprocess_test {
namespace {

void example() {
  const Tensor x(kRow.data(), kFloat16, {1, 2, 2, 1});
  const LaPreprocessResult result = la_preprocess(x, x, x, {.align_len = 3});
  EXPECT_EQ(result.out_key.shape(), (Shape{1, 2, 3, 1}));
  EXPECT_EQ(values_of<std::uint16_t>(result.out_key),
            (Halves{0x3C00, 0x3800, 0, 0xC000, 0x4400, 0}));
}

void add_samples(Samples& all) {
  for (const DType dtype : {kFloat16, kBFloat16}) {
    const Tensor q = wild(dtype, {2, 150, 3, 128});
    const Tensor k = wild(dtype, {1, 7, 2, 37});
    all.push_back({text(dtype), call_of(q, k, q, LaPreprocessOptions{.align_len = 64})});
    const Tensor few = wild(dtype, {90, 3, 2, 5});
    all.push_back({"short heads", call_of(few, wild(dtype, {1, 600, 3, 4}), k,
                                          LaPreprocessOptions{.align_len = 3})});
  }
}

void add_gpu_samples(Samples& all) {
  for (const DType half : {kFloat16, kBFloat16}) {
    const Tensor q = all_values(half, {2, 128, 2, 128});
    all.push_back({"all values", call_of(q, wild(half, {1, 5, 3, 8}), wild(half, {3, 1, 1, 24}),
                                         {.align_len = 3})});
  }
}

const bool kRegistered = register_tests(
    "la_preprocess",
    {.example = example, .add_samples = add_samples, .add_gpu_samples = add_gpu_samples});

}  // namespace
}  // namespace foothill::testing::la_preprocess_test
