#include <cmath>

#include "operator_tests.h"

namespace foothill::testing::attention_test {
namespace {

// Scores are equal, so each query takes the mean of the values up to its own.
void example() {
  const Tensor zeros = tensor_of(kFloat32, {1, 2, 1, 1}, Floats{0, 0});
  const Tensor value = tensor_of(kFloat32, {1, 2, 1, 2}, Floats{1, -2, 3, 6});
  const auto [y, lse] = attention(zeros, zeros, value, {.causal = true});
  EXPECT_EQ(values_of<float>(y), (Floats{1, -2, 2, 2}));
  EXPECT_EQ(values_of<float>(lse), (Floats{0, std::log(2.0f)}));
}

Tensor table(const Words& entries) { return tensor_of(kInt32, {std::ssize(entries)}, entries); }

void add_samples(Samples& all) {
  for (const DType dtype : kFloatDTypes) {
    const Tensor query = moderate(dtype, {2, 5, 3, 32}, 0),
                 key = moderate(dtype, {2, 67, 1, 32}, 1);
    all.push_back({"causal", call_of(query, key, moderate(dtype, {2, 67, 1, 113}),
                                     AttentionOptions{.causal = true})});
  }
  const Tensor query = moderate(kFloat16, {9, 4, 7}, 0), key = moderate(kFloat16, {80, 2, 7}, 1);
  all.push_back(
      {"packed and masked", call_of(query, key, wild(kFloat16, {80, 2, 3}),
                                    AttentionOptions{.cu_seqlens_q = table({0, 5, 8}),
                                                     .cu_seqlens_k = table({0, 70, 80}),
                                                     .seqlens_q = table({5, 2}),
                                                     .hide_mask = moderate(kInt8, {2, 1, 5, 70}, 1),
                                                     .bias = moderate(kBFloat16, {1, 4, 1, 70}),
                                                     .sinks = moderate(kFloat32, {4}),
                                                     .window_left = 9,
                                                     .split_lse = true})});
  const Tensor cache = moderate(kInt8, {5, 6, 2, 2, 4}, 7), scale = moderate(kFloat16, {2, 8}, -4);
  all.push_back(
      {"paged int8 with rope",
       call_of(moderate(kBFloat16, {2, 1, 4, 8}, 0), cache, cache,
               AttentionOptions{.seqlens_k = table({17, 6}),
                                .block_table = tensor_of(kInt32, {2, 3}, Words{4, 0, 2, 1, -1, 9}),
                                .query_rope = moderate(kBFloat16, {2, 1, 4, 3}, 0),
                                .key_rope = moderate(kBFloat16, {5, 6, 2, 1, 3}, 0),
                                .key_scale = scale,
                                .value_scale = scale})});
  const Tensor many = moderate(kBFloat16, {1, 200, 2, 16}, 0);
  all.push_back({"for threads", call_of(many, many, many, AttentionOptions{.causal = true})});
}

const bool kRegistered =
    register_tests("attention", {.example = example, .add_samples = add_samples});

// Some interfaces cannot check a table's values first. Every row must still be written.
TEST(Attention, StaysInBoundsWhateverTheTablesHold) {
  const Tensor ones = tensor_of(kFloat32, {6, 1, 1}, Floats(6, 1));
  const Tensor cache(ones.data(), kFloat32, {3, 2, 1, 1});
  for (const int top : {2, 4, 30}) {
    const Tensor totals = moderate(kInt32, {5}, top), lengths = moderate(kInt64, {4}, 2 * top);
    const AttentionOptions packed{.cu_seqlens_q = totals,
                                  .cu_seqlens_k = totals,
                                  .bias = tensor_of(kFloat32, {1, 1, 2, 2}, Floats(4))};
    const AttentionOptions paged{
        .cu_seqlens_q = totals, .seqlens_k = lengths, .block_table = moderate(kInt32, {4, 2}, top)};
    for (Call call : {call_of(ones, ones, ones, packed), call_of(ones, cache, cache, paged)}) {
      call.checks_values = false;
      prepare(call);
      allocate_outputs(call);
      std::fill_n(call.output(0).data<float>(), 6, 7.0f);
      run(call);
      for (const float y : values_of<float>(call.output(0))) EXPECT_TRUE(y == 0 || y == 1) << y;
    }
  }
}

}  // namespace
}  // namespace foothill::testing::attention_test
