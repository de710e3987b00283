#include "operator_tests.h"

namespace foothill::testing::moe_gating_top_k_test {
namespace {

// Every score is 1/2. The first group has the best expert, but the second has the better pair.
void example() {
  const auto routed = moe_gating_top_k(tensor_of(kFloat32, {1, 6}, Floats(6, 0)),
                                       {.bias = tensor_of(kFloat32, {6}, Floats{4, 0, 0, 1, 2, 3}),
                                        .k = 2,
                                        .scoring = Scoring::kSigmoid,
                                        .group_count = 2,
                                        .group_ranking = GroupRanking::kTop2Sum,
                                        .renormalize = true,
                                        .scale = 3});
  EXPECT_EQ(values_of<std::int32_t>(routed.expert_idx), (Words{5, 4}));
  EXPECT_EQ(values_of<float>(routed.y), (Floats{1.5f, 1.5f}));
}

void add_samples(Samples& all) {
  int turn = 0;
  for (const auto& [tokens, experts, groups, kept, k] :
       std::initializer_list<std::array<int, 5>>{{1, 1, 1, 1, 1},
                                                 {0, 8, 2, 1, 2},
                                                 {9, 37, 1, 1, 37},
                                                 {3, 256, 8, 4, 8},
                                                 {2, 70, 35, 3, 5},
                                                 {2, 600, 3, 2, 3}}) {
    for (const Scoring scoring : {Scoring::kSoftmax, Scoring::kSigmoid}) {
      for (const bool is_wild : {false, true}) {
        const DType dtype = kFloatDTypes[++turn % 3];
        MoeGatingTopKOptions o{.k = k,
                               .scoring = scoring,
                               .group_count = groups,
                               .k_group = kept,
                               .group_ranking = static_cast<GroupRanking>(turn / 3 % 2),
                               .renormalize = turn % 5 < 3,
                               .scale = 2.5,
                               .output_scores = turn % 7 < 4};
        if (turn % 5 % 2 == 0)
          o.bias = is_wild ? wild(dtype, {experts}) : moderate(kFloat32, {experts}, -2);
        const Shape shape{tokens, experts};
        all.push_back({concat("turn ", turn),
                       call_of(is_wild ? wild(dtype, shape) : moderate(dtype, shape), o)});
      }
    }
  }
}

GpuPlans gpu_plans() { return {{"launches"}, {{{"score, choose", "score, rank groups, choose"}}}}; }

const bool kRegistered = register_tests(
    "moe_gating_top_k", {.example = example, .add_samples = add_samples, .gpu_plans = gpu_plans});

}  // namespace
}  // namespace foothill::testing::moe_gating_top_k_test
