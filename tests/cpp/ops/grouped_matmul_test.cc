#include <numeric>

#include "core/views.h"
#include "operator_tests.h"

namespace foothill::testing::grouped_matmul_test {
namespace {

void example() {
  const Tensor y = grouped_matmul(tensor_of(kInt8, {4, 1}, Bytes{2, 4, 2, 4}),
                                  {tensor_of(kInt8, {3, 1, 2}, Bytes{20, 1, 99, 99, 30, -1})},
                                  tensor_of(kInt64, {3}, Longs{2, 0, 1}),
                                  {.bias = tensor_of(kInt32, {3, 2}, Words{0, 0, 0, 0, 7, 7}),
                                   .group_list_type = GroupListType::kCounts});
  EXPECT_EQ(values_of<std::int32_t>(y), (Words{40, 2, 80, 4, 67, 5, 0, 0}));
}

Tensor group_list_of(std::vector<int64_t> counts, GroupListType type) {
  const auto experts = std::ssize(counts);
  if (type == GroupListType::kTotals)
    std::partial_sum(counts.begin(), counts.end(), counts.begin());
  if (type != GroupListType::kPairs) return tensor_of(kInt64, {experts}, counts);
  std::vector<int64_t> pairs;
  for (int64_t i = 0; i < experts; ++i) pairs.insert(pairs.end(), {experts - 1 - i, counts[i]});
  return tensor_of(kInt64, {experts, 2}, pairs);
}

void add_samples(Samples& all) {
  const auto transpose = [](const Tensor& lines, const Context&) { return transposed(lines); };
  int turn = 0;
  for (const auto& [experts, k, n] : std::initializer_list<std::array<int64_t, 3>>{
           {1, 1, 1}, {3, 0, 8}, {4, 37, 13}, {5, 132, 136}, {40, 16, 8}, {2, 520, 16}}) {
    std::vector<int64_t> counts(experts);
    for (int i = 0; i < experts; ++i) counts[i] = pick(i, {3, 0, 19, 1, 0, 8, 2});
    const int64_t rows = std::reduce(counts.begin(), counts.end()) + experts % 2;
    const Tensor x = wild(kInt8, {rows, k});
    for (const DType dtype : {kInt32, kBFloat16, kFloat16, kInt8}) {
      GroupedMatmulOptions o{.group_list_type = static_cast<GroupListType>(++turn % 3),
                             .output_dtype = dtype};
      if (dtype != kInt32)
        o.scale = moderate(dtype == kBFloat16 ? dtype : kFloat32, {experts, n}, -8);
      if (bits_of(dtype) == 16) o.pertoken_scale = moderate(kFloat32, {rows});
      if (turn % 5 < 3) o.bias = moderate(kInt32, {experts, n}, 12);
      const auto by = [&](const std::vector<Tensor>& weight) {
        return call_of(x, weight, group_list_of(counts, o.group_list_type), o);
      };
      const std::string name = concat("turn ", turn);
      all.push_back({name, by({wild(kInt8, {experts, k, n})})});
      all.push_back({name + ", packed", by({wild(kInt8, {experts, k, n})}), pack_weight});
      all.push_back({name + ", transposed", by({wild(kInt8, {experts, n, k})}), transpose});
      std::vector<Tensor> list(experts, wild(kInt8, {k, n}));
      for (int i = 1; i < std::min<int64_t>(experts, 7); ++i) list[i] = moderate(kInt8, {k, n}, i);
      all.push_back({name + ", a list", by(list)});
    }
  }
}

void add_wild_tables(Samples& all, int64_t entries, int top) {
  using enum GroupListType;
  for (const GroupListType type : {kTotals, kCounts, kPairs}) {
    const Tensor table = moderate(kInt64, type == kPairs ? Shape{entries, 2} : Shape{entries}, top);
    all.push_back({"wild", call_of(moderate(kInt8, {50, 16}), {moderate(kInt8, {entries, 16, 8})},
                                   table, GroupedMatmulOptions{.group_list_type = type})});
  }
}

GpuPlans gpu_plans() {
  return {{"access"}, {{{"words along N", "words along K", "single elements"}}}};
}

const bool kRegistered = register_tests("grouped_matmul", {.example = example,
                                                           .add_samples = add_samples,
                                                           .add_wild_tables = add_wild_tables,
                                                           .gpu_plans = gpu_plans});

}  // namespace
}  // namespace foothill::testing::grouped_matmul_test
