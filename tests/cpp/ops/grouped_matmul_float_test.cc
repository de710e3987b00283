#include "core/views.h"
#include "operator_tests.h"

namespace foothill::testing::grouped_matmul_float_test {
namespace {

void example() {
  const Tensor y =
      grouped_matmul_float(tensor_of(kFloat32, {3, 2}, Floats{1, 2, 3, 4, 5, 6}),
                           {tensor_of(kFloat32, {3, 2, 1}, Floats{0.5f, 8, 99, 99, -1, 2})},
                           tensor_of(kInt64, {3}, Longs{1, 1, 2}),
                           {.bias = tensor_of(kFloat32, {3, 1}, Floats{0, 0, 0.25f})});
  EXPECT_EQ(values_of<float>(y), (Floats{16.5f, 5.25f, 0}));
}

void add_samples(Samples& all) {
  const auto transpose = [](const Tensor& lines, const Context&) { return transposed(lines); };
  int turn = 0;
  for (const auto& [counts, k, n] :
       std::initializer_list<std::tuple<Longs, int64_t, int64_t>>{{{1}, 1, 1},
                                                                  {{2, 0, 1}, 0, 8},
                                                                  {{3, 0, 4, 5}, 37, 13},
                                                                  {{1, 8}, 160, 128},
                                                                  {{2, 6}, 101, 70},
                                                                  {{257}, 3, 64}}) {
    const auto experts = std::ssize(counts);
    int64_t rows = experts % 2;
    for (const int64_t count : counts) rows += count;
    for (const DType dtype : kFloatDTypes) {
      GroupedMatmulFloatOptions o{.group_list_type = GroupListType::kCounts,
                                  .float32_output = ++turn % 4 == 0};
      if (turn % 5 < 3) o.bias = moderate(turn % 2 == 0 ? dtype : kFloat32, {experts, n});
      const Tensor x = moderate(dtype, {rows, k});
      const Tensor groups = tensor_of(kInt64, {experts}, counts);
      const std::string name = concat("turn ", turn);
      all.push_back({name, call_of(x, {moderate(dtype, {experts, k, n})}, groups, o)});
      all.push_back({name + ", transposed",
                     call_of(x, {moderate(dtype, {experts, n, k})}, groups, o), transpose});
      all.push_back({name + ", along K",
                     call_of(moderate(dtype, {k, rows}), {moderate(dtype, {rows, n})}, groups,
                             GroupedMatmulFloatOptions{.group_list_type = GroupListType::kCounts,
                                                       .groups_along_k = true})});
    }
  }
}

const bool kRegistered =
    register_tests("grouped_matmul_float", {.example = example, .add_samples = add_samples});

}  // namespace
}  // namespace foothill::testing::grouped_matmul_float_test
