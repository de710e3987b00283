#include "operator_tests.h"

namespace foothill::testing::attention_backward_test {
namespace {

// Both weights are 1 / 2, so y is 3, and ds is (-1, 1).
void example() {
  const Tensor query = tensor_of(kFloat32, {1, 1, 1, 2}, Floats{4, 0});
  const Tensor key = tensor_of(kFloat32, {1, 2, 1, 2}, Floats{0, 1, 0, 6});
  const Tensor value = tensor_of(kFloat32, {1, 2, 1, 1}, Floats{2, 4});
  const auto [y, lse] = attention(query, key, value, {.scale = 1, .split_lse = true});
  const auto [dquery, dkey, dvalue] =
      attention_backward(query, key, value, y, lse, tensor_of(kFloat32, {1, 1, 1, 1}, Floats{2}),
                         {.scale = 1, .split_lse = true});
  EXPECT_EQ(values_of<float>(dquery), (Floats{0, 5}));
  EXPECT_EQ(values_of<float>(dkey), (Floats{-4, 0, 4, 0}));
  EXPECT_EQ(values_of<float>(dvalue), (Floats{1, 1}));
}

void add_samples(Samples& all) {
  for (const DType dtype : kFloatDTypes) {
    const Tensor y = moderate(dtype, {2, 7, 4, 19});
    all.push_back(
        {"causal", call_of(moderate(dtype, {2, 7, 4, 32}, 0), moderate(dtype, {2, 67, 2, 32}, 1),
                           moderate(dtype, {2, 67, 2, 19}), y, moderate(kFloat32, {2, 4, 7}), y,
                           AttentionBackwardOptions{.causal = true})});
  }
  const Tensor rows = moderate(kFloat16, {110, 2, 3}, 0), keys = moderate(kFloat16, {110, 1, 3}, 1);
  const Tensor totals = tensor_of(kInt64, {3}, Longs{0, 100, 108});
  all.push_back(
      {"packed and masked",
       call_of(rows, keys, wild(kFloat16, {110, 1, 3}), rows, moderate(kFloat32, {2, 110, 2}), rows,
               AttentionBackwardOptions{.cu_seqlens_q = totals,
                                        .cu_seqlens_k = totals,
                                        .hide_mask = moderate(kInt8, {1, 1, 100, 100}, 1),
                                        .window_left = 3,
                                        .window_right = 2,
                                        .split_lse = true})});
}

const bool kRegistered =
    register_tests("attention_backward", {.example = example, .add_samples = add_samples});

}  // namespace
}  // namespace foothill::testing::attention_backward_test
