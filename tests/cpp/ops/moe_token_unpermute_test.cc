#include "operator_tests.h"

namespace foothill::testing::moe_token_unpermute_test {
namespace {

void example() {
  const Tensor y =
      moe_token_unpermute(tensor_of(kFloat32, {4, 1}, Floats{80, 320, -120, -480}),
                          tensor_of(kInt32, {4}, Words{2, 0, 1, -1}),
                          {.probs = tensor_of(kFloat32, {2, 2}, Floats{0.5f, 1, 2, 1})});
  EXPECT_EQ(values_of<float>(y), (Floats{20, 640}));
}

void add_samples(Samples& all) {
  int turn = 0;
  for (const DType dtype : kFloatDTypes) {
    for (const auto& [tokens, slots, width] : std::initializer_list<std::array<int, 3>>{
             {1, 1, 1}, {0, 2, 8}, {3, 0, 8}, {7, 3, 37}, {5, 8, 64}, {2, 2, 9000}}) {
      const Tensor x = moderate(dtype, {11, width});
      const Tensor rows = ids_below(11, {int64_t{tokens} * slots});
      all.push_back({"gathered", call_of(x, rows, MoeTokenUnpermuteOptions{})});
      all.push_back(
          {"weighted",
           call_of(x, rows, {.probs = moderate(kFloatDTypes[++turn / 2 % 3], {tokens, slots})})});
    }
  }
}

void add_wild_tables(Samples& all, int64_t entries, int top) {
  all.push_back({"wild", call_of(moderate(kFloat32, {20, 8}), moderate(kInt32, {entries}, top),
                                 MoeTokenUnpermuteOptions{})});
}

const bool kRegistered = register_tests(
    "moe_token_unpermute",
    {.example = example, .add_samples = add_samples, .add_wild_tables = add_wild_tables});

}  // namespace
}  // namespace foothill::testing::moe_token_unpermute_test
