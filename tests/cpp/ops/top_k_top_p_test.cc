#include <limits>

#include "operator_tests.h"

namespace foothill::testing::top_k_top_p_test {
namespace {

// Top-k keeps the ties of the second largest. Top-p drops the first half of four that are equal.
void example() {
  constexpr float kOut = -std::numeric_limits<float>::infinity();
  const Tensor y = top_k_top_p(
      tensor_of(kFloat32, {2, 4}, Floats{1, 3, 0, 1, 2, 2, 2, 2}),
      {.k = tensor_of(kInt32, {2}, Words{2, 4}), .p = tensor_of(kFloat32, {2}, Floats{1, 0.5f})});
  EXPECT_EQ(values_of<float>(y), (Floats{1, 3, kOut, 1, kOut, kOut, 2, 2}));
}

void add_samples(Samples& all) {
  const Tensor k = tensor_of(kInt32, {3}, Words{1, 30, 700});
  const Tensor wide_k = tensor_of(kInt64, {3}, Longs{int64_t{1} << 40, 30, 700});
  const Tensor p = tensor_of(kFloat32, {3}, Floats{0.9f, 0, 1});
  int turn = 0;
  for (const int width : {0, 1, 37, 1301}) {
    const auto logits = [&] { return moderate(kFloatDTypes[++turn % 3], {3, width}); };
    all.push_back({"top-k", call_of(logits(), TopKTopPOptions{.k = k})});
    all.push_back({"top-p", call_of(logits(), TopKTopPOptions{.p = p})});
    all.push_back({"both", call_of(logits(), TopKTopPOptions{.k = wide_k, .p = p})});
    all.push_back(
        {"wild", call_of(wild(logits().dtype(), {3, width}), TopKTopPOptions{.k = k, .p = p})});
  }
}

// Any k and any p lead to some cut.
void add_wild_tables(Samples& all, int64_t entries, int top) {
  const int64_t rows = std::min<int64_t>(entries, 5);
  all.push_back({"wild", call_of(moderate(kFloat32, {rows, 40}),
                                 TopKTopPOptions{.k = moderate(kInt32, {rows}, top),
                                                 .p = wild(kFloat32, {rows})})});
}

GpuPlans gpu_plans() { return {{"work"}, {{{"a block per row"}}}}; }

const bool kRegistered = register_tests("top_k_top_p", {.example = example,
                                                        .add_samples = add_samples,
                                                        .add_wild_tables = add_wild_tables,
                                                        .gpu_plans = gpu_plans});

}  // namespace
}  // namespace foothill::testing::top_k_top_p_test
